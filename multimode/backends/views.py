"""Lazy tensors: a source read as floats, or a transform of other views."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from multimode.backends.kernel import Axes, Kernel, Transform
from multimode.sources import Source
from multimode.support.types import Ranges, Shape, extents, full_ranges

Grid = tuple[int, ...] | None
"""The chunk lengths along one axis, or None if it can be cut anywhere."""


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that values of `dtype` are computed in: single or double precision, native."""
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


class View(ABC):
    """A picklable recipe for the blocks of a tensor."""

    shape: Shape
    dtype: np.dtype[Any]
    squared_norm: float | None = None  # once it is known

    @property
    @abstractmethod
    def leaves(self) -> tuple[Stored, ...]:
        """The stored tensors that this one is made from."""

    @property
    @abstractmethod
    def grids(self) -> Sequence[Grid]:
        """Where each mode can be cut without decoding a chunk twice."""

    @property
    @abstractmethod
    def layout(self) -> Axes:
        """The modes from slowest to fastest in storage."""

    @abstractmethod
    def reads(self, ranges: Ranges) -> Iterator[tuple[Stored, Ranges]]:
        """The stored blocks that the block at `ranges` is made from."""

    @abstractmethod
    def footprint(self, ranges: Ranges) -> int:
        """A bound on the bytes that making the block at `ranges` takes."""


class Stored(View):
    """A source, cast to `dtype` one block at a time."""

    def __init__(self, source: Source, dtype: Any = None) -> None:
        self.source, self.shape = source, source.shape
        self.dtype = working_dtype(source.dtype) if dtype is None else np.dtype(dtype)

    @property
    def leaves(self) -> tuple[Stored, ...]:
        return (self,)

    @property
    def grids(self) -> Sequence[Grid]:
        return self.source.chunks or [None] * len(self.shape)

    @property
    def layout(self) -> Axes:
        return self.source.layout

    def reads(self, ranges: Ranges) -> Iterator[tuple[Stored, Ranges]]:
        yield self, ranges

    def footprint(self, ranges: Ranges) -> int:
        shape = extents(ranges)
        cast = prod(shape) * self.dtype.itemsize if self.dtype != self.source.dtype else 0
        return self.source.read_bytes(shape) + cast


class Call:
    """A kernel with its operands, whose modes are lined up along the kernel's axes."""

    def __init__(self, kernel: Kernel, operands: Sequence[View]) -> None:
        self.kernel, self.operands = kernel, operands
        self.axes = kernel.axes([len(view.shape) for view in operands])
        self.leaves = tuple(leaf for view in operands for leaf in view.leaves)
        sizes: dict[int, int] = {}
        for view, axes in zip(operands, self.axes, strict=True):
            for axis, size in zip(axes, view.shape, strict=True):
                if sizes.setdefault(axis, size) == 1:
                    sizes[axis] = size
                elif size not in (1, sizes[axis]):
                    shapes = " and ".join(str(operand.shape) for operand in operands)
                    raise ValueError(f"Shapes {shapes} do not match along axis {axis}.")
        self.shape = tuple(sizes[axis] for axis in range(len(sizes)))

    def split(self, ranges: Ranges) -> Iterator[tuple[View, Ranges]]:
        """Each operand, with its own ranges for the block at `ranges`."""
        for view, axes in zip(self.operands, self.axes, strict=True):
            modes = zip(axes, view.shape, strict=True)
            yield view, tuple(slice(0, 1) if size == 1 else ranges[axis] for axis, size in modes)

    def reads(self, ranges: Ranges) -> Iterator[tuple[Stored, Ranges]]:
        for view, own in self.split(ranges):
            yield from view.reads(own)

    def footprint(self, ranges: Ranges) -> int:
        """A bound on the bytes that running the kernel on the block at `ranges` takes."""
        shape = extents(ranges)
        entries = self.kernel.workspace(shape) + self.kernel.result_size(shape)
        inputs = sum(view.footprint(own) for view, own in self.split(ranges))
        return inputs + entries * self.itemsize

    @cached_property
    def itemsize(self) -> int:
        return max(view.dtype.itemsize for view in self.operands)

    @property
    def grids(self) -> list[Grid]:
        """Each axis follows the chunks of the largest operand that has any along it."""
        grids: list[Grid] = [None] * len(self.shape)
        for view, axes in self._largest_first():
            for axis, size, grid in zip(axes, view.shape, view.grids, strict=True):
                if grids[axis] is None and size == self.shape[axis]:
                    grids[axis] = grid
        return grids

    @cached_property
    def layout(self) -> Axes:
        """The largest operand's order in storage; the axes that it lacks count as fastest."""
        ordered = (axes[mode] for view, axes in self._largest_first() for mode in view.layout)
        return tuple(dict.fromkeys(ordered))

    def _largest_first(self) -> list[tuple[View, Axes]]:
        pairs = zip(self.operands, self.axes, strict=True)
        return sorted(pairs, key=lambda pair: -prod(pair[0].shape))


class Mapped(View):
    """The tensor that a transform makes from other views."""

    def __init__(self, transform: Transform, operands: Sequence[View], dtype: Any = None) -> None:
        self.transform, self.call = transform, Call(transform, operands)
        self.output = transform.output(len(self.call.shape))
        self.shape = transform.output_shape(self.call.shape)
        self.dtype = np.dtype(dtype or np.result_type(*(view.dtype for view in operands)))

    @property
    def leaves(self) -> tuple[Stored, ...]:
        return self.call.leaves

    def widen(self, ranges: Ranges) -> tuple[Ranges, Ranges]:
        """The block of the operands that covers `ranges`, and what to cut from its result."""
        needed, cut = list(full_ranges(self.call.shape)), list(ranges)
        for mode, axis in enumerate(self.output):
            if not self._is_whole(axis):
                needed[axis], cut[mode] = ranges[mode], slice(None)
        return tuple(needed), tuple(cut)

    @property
    def grids(self) -> Sequence[Grid]:
        return [
            (size,) if self._is_whole(axis) else self.call.grids[axis]
            for axis, size in zip(self.output, self.shape, strict=True)
        ]

    @property
    def layout(self) -> Axes:
        speed = {axis: place for place, axis in enumerate(self.call.layout)}
        return tuple(sorted(range(len(self.shape)), key=lambda m: speed.get(self.output[m], -1)))

    def reads(self, ranges: Ranges) -> Iterator[tuple[Stored, Ranges]]:
        return self.call.reads(self.widen(ranges)[0])

    def footprint(self, ranges: Ranges) -> int:
        return self.call.footprint(self.widen(ranges)[0])

    def _is_whole(self, axis: int) -> bool:
        return axis < 0 or axis in self.transform.whole
