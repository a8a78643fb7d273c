"""Kernels for sums over slices and fibres of weighted data, in double precision."""

from collections.abc import Sequence
from math import prod

import numpy as np

from multimode.backends import CACHE_BYTES, NUMPY, Axes, Backend, Kernel, Part, Transform
from multimode.kernels.cells import Census, Survey
from multimode.support.types import Array, Block, Ranges, Shape


def summed(values: Array, across: Axes, ranges: Ranges, shape: Shape) -> Part:
    """A block's share of the sum `across` some modes, which stay as modes of size 1."""
    return Part(
        values.sum(across, np.result_type(values, float), keepdims=True),
        tuple(slice(0, 1) if mode in across else span for mode, span in enumerate(ranges)),
        tuple(1 if mode in across else size for mode, size in enumerate(shape)),
    )


def all_but(mode: int, ndim: int) -> Axes:
    """The modes that a slice along `mode` spans."""
    return tuple(other for other in range(ndim) if other != mode)


def cut(array: Array, ranges: Ranges) -> Array:
    """The part at `ranges` of an `array` that broadcasts to the tensor."""
    spans = zip(ranges, array.shape, strict=True)
    return array[tuple(span if size > 1 else slice(None) for span, size in spans)]


class _Sums(Kernel):
    """A kernel whose result holds two sums across each group of modes, at the most."""

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, groups: Sequence[Axes], shape: Shape) -> None:
        self.groups, self.shape = groups, shape

    def workspace(self, extents: Shape) -> int:
        return 6 * prod(extents)

    def result_size(self, extents: Shape) -> int:
        return sum(4 * prod(extents) // prod(extents[m] for m in group) for group in self.groups)


class Counts(_Sums):
    """X's `Census`, and the number of observed cells across each of the `groups` of modes."""

    def __call__(
        self, ops: Backend, ranges: Ranges, block: Block, weights: Block
    ) -> tuple[Census, list[Part]]:
        seen = (ops.to_numpy(weights) > 0).astype(float)
        counts = [summed(seen, group, ranges, self.shape) for group in self.groups]
        return Survey()(ops, ranges, block), counts


class Totals(_Sums):
    """Σ w x, or Σ w |x|² if `squared`, and Σ w, across each of the `groups` of modes."""

    def __init__(self, groups: Sequence[Axes], shape: Shape, squared: bool = False) -> None:
        super().__init__(groups, shape)
        self.squared = squared

    def __call__(
        self, ops: Backend, ranges: Ranges, block: Block, weights: Block
    ) -> list[list[Part]]:
        values, shares = ops.to_numpy(block), ops.to_numpy(weights)
        values = (np.abs(values) ** 2 if self.squared else values) * shares
        return [
            [summed(term, group, ranges, self.shape) for term in (values, shares)]
            for group in self.groups
        ]


class Standardized(Transform):
    """(X − `offset`) / `scale`, for arrays that broadcast to X."""

    def __init__(self, scale: Array, offset: Array) -> None:
        self.scale, self.offset = scale, offset

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        scale, offset = (ops.like(cut(array, ranges), block) for array in (self.scale, self.offset))
        return (block - offset) / scale

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)


class Distinct(Kernel):
    """The `Census` of a mask or weights and of their negative part; how many are not 0 or 1."""

    block_bytes = CACHE_BYTES

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> tuple[Census, Census, int]:
        values = ops.to_numpy(block)
        negative, other = np.minimum(values, 0), (values != 0) & (values != 1)
        return Survey()(ops, ranges, block), Survey()(NUMPY, ranges, negative), int(other.sum())

    def workspace(self, extents: Shape) -> int:
        return 3 * prod(extents)
