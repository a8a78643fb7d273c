"""Kernels that contract the tensor with the columns of CP factors, on a dimension tree.

A *partial* contraction has shape (R, *sizes of the kept modes): its slice r is the tensor summed
against column r of each other mode's factor. With one mode kept it is that mode's MTTKRP,
transposed. Nothing here conjugates the factors; callers do.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from math import prod

from multimode.backends import Axes, Backend, Kernel, Part
from multimode.kernels.blocks import contract_blocks, inverse
from multimode.support.types import Array, Block, Ranges, Shape

Factors = Sequence[Array] | Mapping[int, Array]


def khatri_rao_rows(transposed: Sequence[Block]) -> Block:
    """The outer product of each row of the (R, Iₙ) `transposed` factors, with shape (R, *Iₙ)."""
    product = transposed[0]
    for rows in transposed[1:]:
        product = product[..., None] * rows[(slice(None), *[None] * (product.ndim - 1), ...)]
    return product


def partial_contraction(ops: Backend, block: Block, factors: Factors, keep: Axes) -> Block:
    """The partial contraction of `block` that keeps the modes in `keep`, ascending."""
    layout = ops.layout(block)
    first = _first_summed(tuple(block.shape), layout, keep)
    partial, modes = _begin(ops, block, factors, first, layout)
    partial = narrow(ops, partial, modes, factors, keep)
    kept = [mode for mode in modes if mode in keep]
    return ops.transpose(partial, [0, *(1 + place for place in inverse(kept))])


def narrow(
    ops: Backend, partial: Block, modes: Sequence[int], factors: Factors, keep: Sequence[int]
) -> Block:
    """From a `partial` contraction over `modes`, the one that keeps only those in `keep`."""
    rank, sizes = partial.shape[0], dict(zip(modes, partial.shape[1:], strict=True))
    runs = [list(run) for kept, run in groupby(modes, keep.__contains__) if not kept]
    for run in sorted(runs, key=lambda run: -prod(sizes[mode] for mode in run)):
        at, lengths = list(sizes).index(run[0]), list(sizes.values())
        left, right = prod(lengths[:at]), prod(lengths[at + len(run) :])
        middle = prod(sizes.pop(mode) for mode in run)
        rows = khatri_rao_rows([ops.like(factors[mode].T, partial) for mode in run])
        if right == 1:
            stack = ops.reshape(partial, (rank, left, middle))
            partial = ops.matmul(stack, ops.reshape(rows, (rank, middle, 1)))
        else:
            stack = ops.reshape(partial, (rank, left, middle, right))
            partial = ops.matmul(ops.reshape(rows, (rank, 1, 1, middle)), stack)
    return ops.reshape(partial, (rank, *sizes.values()))


def all_mttkrps(ops: Backend, block: Block, factors: Factors) -> dict[int, Block]:
    """Each mode's MTTKRP, as (R, Iₙ), from two products with `block`."""
    layout = ops.layout(block)
    first = _first_summed(tuple(block.shape), layout, ())
    results: dict[int, Block] = {}
    for summed in (first, tuple(mode for mode in layout if mode not in first)):
        partial, modes = _begin(ops, block, factors, summed, layout)
        results |= _leaves(ops, partial, modes, factors)
    return results


class PartialContraction(Kernel):
    """The partial contraction that keeps the modes in `keep`, ascending."""

    def __init__(self, factors: Factors, keep: Axes, shape: Shape) -> None:
        self.factors = {m: factors[m] for m in range(len(shape)) if m not in keep}
        self.keep, self.rank = keep, len(next(iter(self.factors.values())).T)
        self.shape = (self.rank, *(shape[mode] for mode in keep))

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Part:
        factors = {mode: factor[ranges[mode]] for mode, factor in self.factors.items()}
        place = (slice(0, self.rank), *(ranges[mode] for mode in self.keep))
        return Part(partial_contraction(ops, block, factors, self.keep), place, self.shape)

    def workspace(self, extents: Shape) -> int:
        return tree_workspace(extents, self.rank)

    def result_size(self, extents: Shape) -> int:
        return self.rank * prod(extents[mode] for mode in self.keep)


class AllMttkrps(Kernel):
    """The list of every mode's MTTKRP, each as (R, Iₙ), at the same `factors`."""

    def __init__(self, factors: Sequence[Array]) -> None:
        self.factors, self.rank = factors, len(factors[0].T)

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> list[Part]:
        rows = [factor[span] for factor, span in zip(self.factors, ranges, strict=True)]
        results = all_mttkrps(ops, block, rows)
        return [
            Part(results[mode], (slice(0, self.rank), span), self.factors[mode].shape[::-1])
            for mode, span in enumerate(ranges)
        ]

    def workspace(self, extents: Shape) -> int:
        return tree_workspace(extents, self.rank)

    def result_size(self, extents: Shape) -> int:
        return self.rank * sum(extents)


def tree_workspace(extents: Shape, rank: int) -> int:
    """A copy of the block, a Khatri-Rao product, and the partial contraction that it gives."""
    size = prod(extents)
    cuts = [prod(extents[:at]) for at in range(1, len(extents))] or [1]
    return size + 2 * rank * min(rows + size // rows for rows in cuts)


def _begin(
    ops: Backend, block: Block, factors: Factors, summed: Axes, layout: Axes
) -> tuple[Block, list[int]]:
    """The one large product, and the modes that it leaves, in storage order."""
    rows = khatri_rao_rows([ops.like(factors[mode].T, block) for mode in summed])
    partial = contract_blocks(ops, block, rows, summed)
    modes = [mode for mode in layout if mode not in summed]
    ascending = sorted(modes)
    return ops.transpose(partial, [0, *(1 + ascending.index(mode) for mode in modes)]), modes


def _leaves(ops: Backend, partial: Block, modes: list[int], factors: Factors) -> dict[int, Block]:
    if len(modes) == 1:
        return {modes[0]: partial}
    results: dict[int, Block] = {}
    for half in (modes[: len(modes) // 2], modes[len(modes) // 2 :]):
        results |= _leaves(ops, narrow(ops, partial, modes, factors, half), half, factors)
    return results


@lru_cache(maxsize=1024)
def _first_summed(shape: Shape, layout: Axes, keep: Axes) -> Axes:
    """The neighbouring modes to sum first: those that leave the least to write and read back."""
    count = len(layout)
    runs = [layout[a:b] for a in range(count) for b in range(a + 1, count + 1) if b - a < count]
    runs = [run for run in runs if not set(run) & set(keep)]
    at_ends = [run for run in runs if run[0] == layout[0] or run[-1] == layout[-1]]

    def cost(run: Axes) -> int:
        rows = prod(shape[mode] for mode in run)
        return rows + prod(shape) // rows

    return min(at_ends or runs, key=cost)
