"""Checking the arrays that a model is built from, and handing them to TensorLy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from multimode.backends import as_tensors
from multimode.backends.views import working_dtype
from multimode.models.base import Model
from multimode.support.types import Array


def as_array(name: str, values: Any, ndim: int | None = None) -> Array:
    """`values`, which may be an engine's tensor, as a NumPy array of floats with `ndim` modes."""
    if not isinstance(values, np.ndarray):
        values = as_tensors(values)[0].to_numpy()
    if values.dtype.kind not in "biufc":
        raise TypeError(f"{name} holds {values.dtype} values; give numbers.")
    if ndim is not None and values.ndim != ndim:
        raise ValueError(f"{name} has shape {values.shape}; give an array with {ndim} modes.")
    return np.asarray(values, working_dtype(values.dtype))


def for_tensorly(model: Model, arrays: Sequence[Array]) -> list[Any]:
    """Copies of `arrays` as tensors of TensorLy's current backend."""
    import tensorly

    if model.adjustments:
        raise ValueError(
            "TensorLy's models cannot hold centring, scaling or unknown cells. For the model of "
            "the preprocessed data, use m.replace(adjustments=()).to_tensorly()."
        )
    return [tensorly.tensor(np.array(array, model.dtype)) for array in arrays]
