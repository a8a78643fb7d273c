"""Blocks as views of NumPy arrays, visited by threads."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from multimode.backends.base import Backend
from multimode.backends.tensor import Tensor
from multimode.support.memory import available_cores
from multimode.support.types import Array, Shape

_cores = cache(available_cores)


class NumPyBackend(Backend):
    """Computes in this process, with one thread for each core, or with `workers` threads."""

    name = "numpy"

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or _cores()

    @cached_property
    def local(self) -> Backend:
        return self if self.name == NumPyBackend.name else NumPyBackend(self.workers)

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Array:
        return np.asarray(array, dtype)

    def like(self, array: Array, block: Array) -> Array:
        return np.asarray(array, block.dtype)

    def to_numpy(self, block: Array) -> Array:
        return np.asarray(block)

    def reshape(self, block: Array, shape: Shape) -> Array:
        return block.reshape(shape)

    def transpose(self, block: Array, axes: Sequence[int]) -> Array:
        return block.transpose(axes)

    def matmul(self, left: Array, right: Array) -> Any:
        return left @ right

    def conj(self, block: Array) -> Array:
        return block.conj()  # unlike the function, the method does not copy real values

    def where(self, condition: Array, chosen: Array, other: Array) -> Array:
        return np.where(condition, chosen, other)

    def sum(self, block: Array, axes: tuple[int, ...]) -> Any:
        return block.sum(axes)

    def layout(self, block: Array) -> tuple[int, ...]:
        if block.flags.c_contiguous:
            return tuple(range(block.ndim))
        return layout_of(block.strides)

    def diagonal(self, block: Array, first: int, second: int) -> Array:
        return block.diagonal(0, first, second)

    def row_squares(self, rows: Array) -> Array:
        return np.asarray(np.vecdot(rows, rows).real)

    def _collects_whole(self, tensor: Tensor) -> bool:
        return super()._collects_whole(tensor) and not tensor.recipe()[0].in_blocks


def layout_of(strides: Sequence[int]) -> tuple[int, ...]:
    """The axes of an array with these strides, from slowest to fastest."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


NUMPY = NumPyBackend()
"""The operations for applying a kernel's mathematics to an array that is already small."""
