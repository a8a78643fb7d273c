"""What a backend needs to know about a kernel in order to run it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

from multimode.backends.results import Part
from multimode.support.types import Block, Ranges, Shape

if TYPE_CHECKING:
    from multimode.backends.base import Backend

Axes = tuple[int, ...]

CACHE_BYTES = 2**20
"""A good `Kernel.block_bytes` for element-wise work, whose temporaries should stay in the cache."""


class Kernel(ABC):
    """A pure function of one block of each operand, whose results add up over the blocks.

    A kernel runs over numbered *axes*. By default these are the modes that all operands share;
    `axes` can pair them up as einsum does. An operand of size 1 along an axis broadcasts.

    A result is a number, an array, a `Part` of a larger array, an object with ``+``, or a tuple,
    list or dict of these. Arrays reach the caller as NumPy arrays. Kernels are pickled for a
    cluster, and run in several threads at once.

    Attributes
    ----------
    whole
        The axes that each block must span. Leave it empty if you can: any chunking then serves.
    block_bytes
        The size of block that suits the kernel best, if memory allows.
    """

    whole: Axes = ()
    block_bytes: int = 2**24

    @abstractmethod
    def __call__(self, ops: Backend, ranges: Ranges, /, *blocks: Any, **_: Any) -> Any:
        """The result for the operands' `blocks`, which lie at `ranges` (one per axis)."""

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        """For operands with these numbers of modes, the axis that each mode runs along."""
        return [tuple(range(ndim)) for ndim in ndims]

    def workspace(self, extents: Shape) -> int:
        """A bound on the entries of the temporaries, for a block with these extents."""
        return prod(extents)

    def result_size(self, extents: Shape) -> int:
        """A bound on the entries of the result, for a block with these extents."""
        return 0


class Transform(Kernel):
    """A kernel that returns one block of a new tensor; `Backend.map` makes that tensor, lazily.

    Axes that the output lacks are summed over, so along those the transform must be additive
    unless they are `whole`.

    Attributes
    ----------
    new_axes
        The sizes of the axes that only the output has, by their negative numbers. Each block of
        the result spans them.
    in_blocks
        Whether even an array in memory is best cut into blocks, as temporaries of its size would
        otherwise be made.
    """

    new_axes: Mapping[int, int] = {}
    in_blocks: bool = False

    def output(self, n_axes: int) -> Axes:
        """The axis that each mode of the result runs along."""
        return tuple(range(n_axes))

    def output_shape(self, extents: Shape) -> Shape:
        """The shape of the result for a block with these extents."""
        return tuple(
            self.new_axes[axis] if axis < 0 else extents[axis] for axis in self.output(len(extents))
        )

    def output_ranges(self, ranges: Ranges) -> Ranges:
        """Where the result for the block at `ranges` lies."""
        return tuple(
            slice(0, self.new_axes[axis]) if axis < 0 else ranges[axis]
            for axis in self.output(len(ranges))
        )

    def result_size(self, extents: Shape) -> int:
        return prod(self.output_shape(extents))


class Identity(Transform):
    """The block itself."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        return block

    def workspace(self, extents: Shape) -> int:
        return 0


class Assemble(Kernel):
    """Runs a transform and puts its blocks together into one array."""

    def __init__(self, transform: Transform, shape: Shape) -> None:
        self.transform, self.shape = transform, shape
        self.whole, self.block_bytes = transform.whole, transform.block_bytes

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> Part:
        values = self.transform(ops, ranges, *blocks)
        return Part(values, self.transform.output_ranges(ranges), self.shape)

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.transform.axes(ndims)

    def workspace(self, extents: Shape) -> int:
        return self.transform.workspace(extents)

    def result_size(self, extents: Shape) -> int:
        return self.transform.result_size(extents)


class Together(Kernel):
    """Several kernels over the same operands in one read; the result is the list of theirs."""

    def __init__(self, *kernels: Kernel) -> None:
        self.kernels = kernels
        self.whole = tuple({axis for kernel in kernels for axis in kernel.whole})
        self.block_bytes = max(kernel.block_bytes for kernel in kernels)

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> list[Any]:
        return [kernel(ops, ranges, *blocks) for kernel in self.kernels]

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.kernels[0].axes(ndims)

    def workspace(self, extents: Shape) -> int:
        return max(kernel.workspace(extents) for kernel in self.kernels)

    def result_size(self, extents: Shape) -> int:
        return sum(kernel.result_size(extents) for kernel in self.kernels)


class SquaredNorm(Kernel):
    """The sum of the squared magnitudes."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> float:
        return ops.squared_norm(block)
