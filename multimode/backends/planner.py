"""Cutting a pass into blocks that suit the kernel, follow the chunks and fit in memory."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import ceil, prod

from multimode.backends.views import Call, Grid
from multimode.support.memory import TooLargeError
from multimode.support.text import format_bytes, format_shape
from multimode.support.types import Ranges, Shape, extents, full_ranges

PASS_SHARE = 0.6
"""The share of a budget that one pass may use. The rest is for what is kept between passes."""

KEPT_SHARE = 0.15
"""The share of a budget that one intermediate may take; two can be alive at once."""

READ_BYTES = 2**25
"""A block worth fetching from a store: enough to hide the cost of a task and of a seek."""

SHRINKAGE = 16
"""How many times smaller than its block a result should be, for adding it up to cost little."""


class BudgetError(TooLargeError):
    """A memory budget is too small for the work; `needed` bytes would do."""

    def __init__(self, memory: int, needed: float, reason: str) -> None:
        self.memory, self.reason = memory, reason
        self.needed = ceil(needed * 1.01)  # so that the figure still suffices once it is rounded
        super().__init__(
            f"memory={format_bytes(memory)} is too small: {reason}. "
            f"The smallest budget that would do is {format_bytes(self.needed)}."
        )


@dataclass(frozen=True)
class Blocking:
    """How one pass visits its operands.

    Attributes
    ----------
    cuts
        For each axis, the ranges that it is cut into.
    order
        The axes from slowest to fastest in the order of the visit.
    workers
        How many blocks are worked on at once, in each process.
    per_task
        How many blocks one task adds up before it hands its result back.
    waiting
        How many tasks' results may be held before they are added to the total.
    peak_bytes
        A bound on the memory that the pass takes, in each process.
    """

    cuts: Sequence[Sequence[slice]]
    order: Sequence[int]
    workers: int
    per_task: int
    waiting: int
    peak_bytes: int

    @property
    def block_shape(self) -> Shape:
        return tuple(max(extents(tuple(spans))) for spans in self.cuts)

    @property
    def n_blocks(self) -> int:
        return prod(map(len, self.cuts))

    def tasks(self) -> list[list[Ranges]]:
        place = [self.order.index(axis) for axis in range(len(self.cuts))]
        visits = product(*(self.cuts[axis] for axis in self.order))
        blocks = [tuple(spans[index] for index in place) for spans in visits]
        return [blocks[at : at + self.per_task] for at in range(0, len(blocks), self.per_task)]


@dataclass
class Planner:
    """Sizes the blocks of `call` for `workers` threads that share `memory` bytes.

    Attributes
    ----------
    keeps_result
        False if the results are consumed block by block, never held together.
    fewest_workers
        Workers are given up, down to this many, if memory is short.
    fewest_blocks, least_bytes
        A cluster needs many blocks to keep busy, and an accelerator large ones.
    results_held
        How many results each worker may hold, besides the one that it is making.
    follows_chunks
        False to plan for a copy that can be cut anywhere.
    """

    call: Call
    memory: int
    workers: int
    keeps_result: bool = True
    fewest_workers: int = 1
    fewest_blocks: int = 1
    least_bytes: int = 0
    results_held: int = 1
    follows_chunks: bool = True

    def __post_init__(self) -> None:
        call = self.call
        self.resident = all(leaf.source.resident for leaf in call.leaves)
        self.total_bytes = self.result_bytes(call.shape) if self.keeps_result else 0
        self.grids = call.grids if self.follows_chunks else [None] * len(call.shape)
        self.smallest = tuple(
            size if axis in call.kernel.whole else max(1, *grid or [1])
            for axis, (size, grid) in enumerate(zip(call.shape, self.grids, strict=True))
        )

    def least_memory(self, workers: int | None = None) -> float:
        """The smallest budget in which `workers`, or the fewest, can run the pass."""
        return self.peak_bytes(self.smallest, workers or self.fewest_workers) / PASS_SHARE

    def blocking(self) -> Blocking:
        """The blocks to use."""
        counts = range(self.workers, self.fewest_workers - 1, -1)
        workers = next((n for n in counts if self.least_memory(n) <= self.memory), None)
        if workers is None:
            reason = f"the smallest block that this step can use is {format_shape(self.smallest)}"
            raise BudgetError(self.memory, self.least_memory(), reason)
        least = max(self.least_bytes, 0 if self.resident else READ_BYTES)
        share = ceil(self.input_bytes(self.call.shape) / max(workers, self.fewest_blocks))
        shape = self.block_shape(min(max(self.call.kernel.block_bytes, least), share), workers)
        cuts = [
            cut(size, extent, grid, workers)
            for size, extent, grid in zip(self.call.shape, shape, self.grids, strict=True)
        ]
        peak, result = self.peak_bytes(shape, workers), max(self.result_bytes(shape), 1)
        # Spare memory holds more results, so that workers need not wait for each other.
        n_blocks = prod(map(len, cuts))
        spare = int(min(self.memory * PASS_SHARE - peak, READ_BYTES) // result)
        spare = min(spare, n_blocks)
        per_task = 1
        if self.resident:  # small blocks are grouped, since a task costs more than a block
            per_task = max(1, min(n_blocks // (4 * workers), spare // (2 * workers)))
        waiting = workers + spare // per_task
        return Blocking(cuts, self.call.layout, workers, per_task, waiting, peak + spare * result)

    def block_shape(self, wanted: int, workers: int) -> Shape:
        """A block of about `wanted` bytes, contiguous unless its result would then be too large.

        Each block writes a whole result, so a thin slab along an axis that is summed over would
        write more than it reads. Such an axis is lengthened first.
        """
        shape = self.grow(self.smallest, wanted, workers)
        excess = SHRINKAGE * self.result_bytes(shape) / self.input_bytes(shape)
        start = list(self.smallest)
        for axis in reversed(self.call.layout):
            size = self.call.shape[axis]
            thin, long = ((*shape[:axis], extent, *shape[axis + 1 :]) for extent in (1, size))
            if excess > 1 and self.result_bytes(thin) == self.result_bytes(long):
                start[axis] = min(size, ceil(shape[axis] * excess))
                excess *= shape[axis] / start[axis]
        for fastest in self.call.layout[-1:]:
            start[fastest] = shape[fastest]
        if all(now <= before for now, before in zip(start, shape, strict=True)):
            return shape
        if not self.has_room(tuple(start), workers):
            return shape
        return self.grow(tuple(start), wanted, workers)

    def grow(self, start: Shape, wanted: int, workers: int) -> Shape:
        """A block, extended along the fastest axes up to `wanted` bytes if they fit."""
        wanted = max(wanted, self.input_bytes(self.smallest))  # some axes add nothing to it
        shape, least_result = list(start), self.result_bytes(start)
        for axis in reversed(self.call.layout):

            def too_large(extent: int, axis: int = axis) -> bool:
                trial = (*shape[:axis], extent, *shape[axis + 1 :])
                return (
                    self.input_bytes(trial) > wanted
                    or self.result_bytes(trial) > max(4 * READ_BYTES, wanted, least_result)
                    or not self.has_room(trial, workers)
                )

            size = self.call.shape[axis]
            if not too_large(size):
                shape[axis] = size
                continue
            shape[axis] += bisect_right(range(shape[axis] + 1, size), False, key=too_large)
        return tuple(shape)

    def has_room(self, shape: Shape, workers: int) -> bool:
        return self.ample or self.peak_bytes(shape, workers) <= self.memory * PASS_SHARE

    @cached_property
    def ample(self) -> bool:
        """Whether blocks of any size fit, which saves working out each trial's footprint."""
        return self.peak_bytes(self.call.shape, self.workers) <= self.memory * PASS_SHARE

    def peak_bytes(self, shape: Shape, workers: int) -> int:
        waiting = self.results_held * self.result_bytes(shape)
        each = self.call.footprint(full_ranges(shape)) + waiting
        return workers * each + self.total_bytes

    def input_bytes(self, shape: Shape) -> int:
        reads = self.call.reads(full_ranges(shape))
        return max(prod(extents(ranges)) * leaf.dtype.itemsize for leaf, ranges in reads)

    def result_bytes(self, shape: Shape) -> int:
        return self.call.kernel.result_size(shape) * self.call.itemsize


def cut(size: int, extent: int, grid: Grid, workers: int = 1) -> list[slice]:
    """Ranges of at most `extent` that cover `size`, and end on the edges of any chunks."""
    if grid is None:
        count = ceil(size / extent)
        if count > 1:  # the same number for each worker
            count = min(ceil(count / workers) * workers, size)
        edges = [size * index // count for index in range(count + 1)]
    else:
        edges = [0]
        for start, stop in pairwise(accumulate(grid, initial=0)):
            if stop - edges[-1] > extent:
                edges.append(start)
        edges.append(size)
    return [slice(start, stop) for start, stop in pairwise(edges)]
