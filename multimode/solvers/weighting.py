"""Attaching a weight to each cell, from NaN, `mask=` and `weights=`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from multimode.backends import Axes, BackendLike, Tensor, as_tensors
from multimode.kernels.coverage import Distinct
from multimode.kernels.weighted import CellWeights, Observed, WeightedResidual
from multimode.sources import Labels
from multimode.support.types import Array

HELD_BYTES = 2**27
"""The size up to which data and weights are kept, since masking a block costs more than a pass."""

ROUNDING = 2e-7
"""How far below 0 a weight may be, beside the largest: in single precision cos 90° is −4e-8."""


def with_operands(
    X: Any, backend: BackendLike, progress: bool | None = None, **given: Any
) -> tuple[Tensor, dict[str, Tensor]]:
    """`X` on a backend, with those of its `mask` and `weights` that are given. Nothing is read."""
    given = {name: value for name, value in given.items() if value is not None}
    tensor, *others = as_tensors(X, *given.values(), backend=backend, progress=progress)
    operands = dict(zip(given, others, strict=True))
    for name, operand in operands.items():
        _place(name, operand, tensor)
    return tensor, operands


def cell_weights(tensor: Tensor, operands: Mapping[str, Tensor]) -> Tensor:
    """The lazy weights of `tensor`'s cells: 0 where missing or masked, and at most 1."""
    places = [_place(name, operand, tensor) for name, operand in operands.items()]
    largest = [_checked_largest(name, operand) for name, operand in operands.items()]
    real = np.finfo(tensor.dtype).dtype
    return tensor.map(CellWeights(places, largest, real), *operands.values(), dtype=real)


def weighted(tensor: Tensor) -> Tensor:
    """`tensor` ready to be fitted under its `weights`, if it has any; they must be at most 1.

    The result holds 0 where the weight is 0, and its `squared_norm` is Σ w |x|². Finding that
    takes one read, unless `tensor` is such a result already.
    """
    if (weights := tensor.weights) is None:
        return tensor
    step, operands = tensor.recipe()
    if isinstance(step, Observed) and operands[1].view is weights.view:
        return tensor
    ready = tensor.replace(view=tensor.map(Observed(), weights).view)
    ready.view.squared_norm = ready.reduce(WeightedResidual(), weights)
    return ready


def held(tensor: Tensor) -> Tensor:
    """A lazy `tensor` that many passes will read, kept if it is small beside the budget."""
    return tensor.persist() if tensor.nbytes <= HELD_BYTES else tensor


def check_coordinates(subject: str, one: Labels, other: Labels, skip: Collection[str] = ()) -> None:
    """Refuse to pair positions that `one` and `other` label differently, but in the dims `skip`."""
    for dim in one.coords:
        if (
            dim in other.coords
            and dim not in skip
            and not _same(one.coords[dim], other.coords[dim])
        ):
            raise ValueError(
                f"{subject} have different coordinates for {dim!r}. Align them, or give plain "
                "arrays to pair them by position."
            )


def check_order(subject: str, one: Labels, other: Labels) -> None:
    """Refuse to pair modes, counted from the last, where a name is at two different places."""
    own, dims = (one.dims or ())[::-1], (other.dims or ())[::-1]
    if any(dim in dims and dims.index(dim) != mode for mode, dim in enumerate(own)):
        raise ValueError(
            f"{subject} have the modes {one.dims} and {other.dims}; transpose or rename them."
        )


def _same(one: Array, other: Array) -> bool:
    if one.shape != other.shape or {one.dtype.kind, other.dtype.kind} != {"f"}:
        return np.array_equal(one, other)
    # Files keep one grid in either precision.
    eps = float(max(np.finfo(one.dtype).eps, np.finfo(other.dtype).eps))
    return np.allclose(one, other, 0, 4 * eps * np.nanmax(np.abs(one)), equal_nan=True)


def _place(name: str, operand: Tensor, tensor: Tensor) -> Axes:
    """The mode of `tensor` that each of `operand`'s runs along: by name, or as NumPy broadcasts."""
    own, dims = operand.labels.dims, tensor.labels.dims
    if operand.dtype.kind == "c":
        raise TypeError(f"{name} holds complex values; give real ones.")
    if own and dims and set(own) <= set(dims):
        place = tuple(map(dims.index, own))
    else:
        check_order(f"{name} and X", operand.labels, tensor.labels)
        place = tuple(range(tensor.ndim - operand.ndim, tensor.ndim))
    check_coordinates(f"{name} and X", operand.labels, tensor.labels)
    if operand.ndim > tensor.ndim or any(
        size not in (1, tensor.shape[mode]) for size, mode in zip(operand.shape, place, strict=True)
    ):
        raise ValueError(
            f"{name} has shape {operand.shape}, which does not broadcast to X's, {tensor.shape}. "
            "Give it a mode of size 1 for each mode that it does not vary along."
        )
    return place


def _checked_largest(name: str, operand: Tensor) -> float:
    census, negative, fractional = operand.reduce(Distinct())
    if name == "mask" and fractional:
        raise ValueError(
            f"mask holds {fractional} values that are neither True nor False. Give True where a "
            "cell is observed, or use weights=."
        )
    if wrong := census.missing + census.infinite:
        raise ValueError(
            f"weights holds {wrong} infinite or NaN values; give 0 to leave a cell out."
        )
    if negative.largest > ROUNDING * census.largest:
        raise ValueError(
            f"weights holds negative values, down to {-negative.largest:.3g}; give 0 to leave a "
            "cell out."
        )
    return float(census.largest) or 1.0
