"""The kernel that samples a tensor on a coarser grid."""

from math import prod

from multimode.backends import Backend, Kernel, Part
from multimode.support.types import Block, Ranges, Shape, extents, full_ranges


class Thinned(Kernel):
    """Every `steps`[n]-th slice along each mode n, as one array."""

    def __init__(self, steps: Shape, shape: Shape) -> None:
        self.steps = steps
        self.shape = extents(self._place(full_ranges(shape)))

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Part:
        within = tuple(
            slice(min(-span.start % step, size), size, step)
            for span, step, size in zip(ranges, self.steps, block.shape, strict=True)
        )
        # A copy, since a view would keep the whole block alive.
        return Part(block[within] * 1, self._place(ranges), self.shape)

    def workspace(self, extents: Shape) -> int:
        return 0

    def result_size(self, extents: Shape) -> int:
        return prod(-(-size // step) for size, step in zip(extents, self.steps, strict=True))

    def _place(self, ranges: Ranges) -> Ranges:
        return tuple(
            slice(-(-span.start // step), -(-span.stop // step))
            for span, step in zip(ranges, self.steps, strict=True)
        )
