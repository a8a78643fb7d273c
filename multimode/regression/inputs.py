"""What users pass as X, y and weights, checked and made into sources."""

import os
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from multimode.backends import BackendLike, Tensor, as_tensors
from multimode.backends.views import working_dtype
from multimode.sources import ArraySource, Source, as_source
from multimode.sources.adapting import is_paths
from multimode.sources.arrays import library_of
from multimode.support.optional import require
from multimode.support.types import Array


@dataclass(frozen=True)
class Data:
    """Samples on one backend, in double precision."""

    x: Tensor
    y: Tensor
    weights: Tensor | None
    dtype: np.dtype[Any]


def as_samples(data: Any, name: str) -> Source:
    """`data` as a source of real numbers with samples first, without reading it."""
    if _is_plain(data):  # scikit-learn's users know its conversions and its messages
        data = check_array(
            data, ensure_all_finite=False, ensure_2d=name == "X", allow_nd=True, input_name=name
        )
    source = as_source(data)
    if source.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: give the two parts of {name} as columns.")
    if source.ndim < (2 if name == "X" else 1) or not prod(source.shape):
        raise ValueError(
            f"{name} has shape {source.shape}. Reshape your data to have samples along the first "
            "mode and at least one value for each."
        )
    return source


def require_target(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def gather(x: Source, y: Source, weights: Any, backend: BackendLike, progress: bool | None) -> Data:
    """The operands of a fit, whose lengths must agree."""
    n, sources = x.shape[0], [x, y]
    if y.shape[0] != n:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n} and {y.shape[0]}. "
            "Samples lie along the first mode of both."
        )
    if weights is not None:
        weights = np.broadcast_to(float(weights), n) if isinstance(weights, Real) else weights
        sources.append(as_samples(weights, "sample_weight"))
        if sources[2].shape != (n,):
            raise ValueError(f"sample_weight has shape {sources[2].shape}: give one of {(n,)}.")
    tensors = as_tensors(*sources, backend=backend, dtype=np.float64, progress=progress)
    tensors[0].monitor.title = "regression"
    return Data(tensors[0], tensors[1], (*tensors, None)[2], working_dtype(x.dtype))


def column_names(data: Any, source: Source) -> Array | None:
    """The names of the columns of a data frame, a table or a labelled matrix, if they are text."""
    dims, coords = source.labels.dims, source.labels.coords
    if hasattr(data, "columns"):
        names = list(data.columns)
    else:
        names = list(coords.get(dims[1], [])) if dims and source.ndim == 2 else []
    named = names and all(isinstance(name, str) for name in names)
    return np.array([str(name) for name in names], dtype=object) if named else None


def name_carrier(data: Any, source: Source) -> Any:
    """Something in which scikit-learn finds the feature names of `data`."""
    names = column_names(data, source)
    if names is None or _is_plain(data):
        return data
    return require("pandas", "Keeping feature names").DataFrame(columns=names)


def for_splitter(data: Any, source: Source) -> Any:
    """`data` for a splitter, which reads it only if it needs more than the length."""
    if _is_plain(data):
        return data
    return source.array if isinstance(source, ArraySource) else _OnDemand(source)


class _OnDemand:
    """A source as scikit-learn's idea of an array: without `__getitem__` it would be read."""

    def __init__(self, source: Source) -> None:
        self.source, self.shape = source, source.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(as_tensors(self.source)[0].to_numpy(), dtype)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]


def _is_plain(data: Any) -> bool:
    """Whether `data` is in memory, and converting it with NumPy loses nothing."""
    if isinstance(data, np.ndarray):
        return not isinstance(data, np.memmap | np.ma.MaskedArray)
    if isinstance(data, list | tuple):
        return not is_paths(data) and not any(map(np.ma.isMaskedArray, data))
    if isinstance(data, str | os.PathLike):
        return False
    return library_of(data) in ("pandas", "polars", "pyarrow")
