"""Holding a model against data: filling gaps, each slice's error, and scores for new samples."""

from typing import Any, NamedTuple

import numpy as np

from multimode.backends import BackendLike, Tensor
from multimode.kernels.scores import Imputed, SliceMisfits
from multimode.models.base import Model
from multimode.models.new_rows import best_rows
from multimode.solvers.weighting import cell_weights, check_coordinates, check_order, with_operands
from multimode.sources import Labels
from multimode.sources.arrays import library_of
from multimode.support.blas import serial_blas
from multimode.support.types import Array


class SliceErrors(NamedTuple):
    """For each slice, ‖X − M‖ / ‖X‖ and the largest |x − m|; NaN if it has no cell to compare."""

    relative: Array
    largest: Array


def impute(model: Model, X: Any, mask: Any, backend: BackendLike) -> Any:
    """`X` with its gaps filled, as the backend's own array; a DataArray stays one."""
    tensor, operands = with_operands(X, backend, mask=mask)
    check_suits(model, tensor)
    filled = tensor.map(Imputed(model.values), cell_weights(tensor, operands))
    values = tensor.backend.collect(filled)
    return X.copy(data=values) if library_of(X) == "xarray" and hasattr(X, "shape") else values


def errors(model: Model, X: Any, mode: int | str, mask: Any, backend: BackendLike) -> SliceErrors:
    """The errors of each slice along `mode`, in the data's own units, in one read."""
    tensor, operands = with_operands(X, backend, mask=mask)
    check_suits(model, tensor)
    kernel = SliceMisfits(model.values, mode_of(model, tensor.labels, mode))
    missed, norms, largest = tensor.reduce(kernel, cell_weights(tensor, operands)).joined()
    of_zeros = np.where(largest > 0, np.inf, largest)
    return SliceErrors(np.divide(missed, norms, out=of_zeros, where=norms > 0), largest)


def transform(model: Model, X: Any, mode: int | str, mask: Any, backend: BackendLike) -> Array:
    """A row for each slice of `X` along `mode`; NaN where too few of its cells are observed."""
    tensor, operands = with_operands(X, backend, mask=mask)
    free = mode_of(model, tensor.labels, mode)
    check_suits(model, tensor, free)
    with serial_blas:
        return best_rows(model, tensor, operands, free)


def mode_of(model: Model, data: Labels, mode: int | str) -> int:
    """The number of `mode`, which the model names, or else its `data`."""
    return (model.labels if model.dims else data).mode(mode, model.ndim)


def check_suits(model: Model, tensor: Tensor, free: int | None = None) -> None:
    """Refuse a `tensor` whose shape or labels are not the model's, but along the `free` mode."""
    if tensor.ndim == model.ndim:
        check_order("X and the model", tensor.labels, model.labels)
    sizes = enumerate(zip(tensor.shape, model.shape, strict=False))
    if (
        tensor.ndim != model.ndim
        or not tensor.size
        or any(a != b for m, (a, b) in sizes if m != free)
    ):
        wanted = ", ".join("n" if m == free else str(size) for m, size in enumerate(model.shape))
        raise ValueError(f"X has shape {tensor.shape}, but this model needs ({wanted}).")
    new = [dim for mode, dim in enumerate(model.dims or ()) if mode == free]
    check_coordinates("X and the model", tensor.labels, model.labels, new)
    if model.dtype.kind == "c" and tensor.dtype.kind != "c":
        raise TypeError("The model is complex but X is real; make X complex.")
