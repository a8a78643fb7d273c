"""Matrix views of a block, and its products with small matrices, in any memory layout.

Each function works in the block's own storage order, so that BLAS gets a view, not a copy.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from multimode.backends import Axes, Backend
from multimode.support.types import Array, Block, Shape


def inverse(order: Sequence[int]) -> list[int]:
    """The permutation that undoes `order`."""
    return sorted(range(len(order)), key=order.__getitem__)


def adjoint(ops: Backend, matrix: Block) -> Block:
    """The conjugate transpose of a matrix."""
    return ops.transpose(ops.conj(matrix), (1, 0))


def unfolding(ops: Backend, block: Block, modes: Sequence[int]) -> Block:
    """`block` as a matrix with `modes` on the rows, and its columns in the cheapest order."""
    layout = ops.layout(block)
    others = [mode for mode in layout if mode not in modes]
    rows = prod(block.shape[mode] for mode in modes)
    columns = prod(block.shape[mode] for mode in others)
    if layout[-1] in modes and others:  # the rows are the fast side: keep them so
        flipped = ops.reshape(ops.transpose(block, [*others, *modes]), (columns, rows))
        return ops.transpose(flipped, (1, 0))
    return ops.reshape(ops.transpose(block, [*modes, *others]), (rows, columns))


def contract(ops: Backend, block: Block, small: Array, modes: Sequence[int]) -> Block:
    """Sum `modes` of `block` against `small`, of shape (r, *sizes of modes).

    Returns an array of shape (r, *sizes of the other modes), perhaps as a transposed view.
    """
    return contract_blocks(ops, block, ops.like(small, block), modes)


def contract_blocks(ops: Backend, block: Block, small: Block, modes: Sequence[int]) -> Block:
    """`contract`, for a `small` that is the backend's own array already."""
    plan = _plan(tuple(block.shape), ops.layout(block), tuple(modes), small.shape[0])
    matrix = ops.reshape(ops.transpose(small, plan.small_order), plan.small_shape)
    stack = ops.reshape(ops.transpose(block, plan.order), plan.stack)
    # The small matrix goes on the left in every case: BLAS is half as fast the other way.
    product = ops.matmul(matrix, ops.transpose(stack, (1, 0)) if plan.flipped else stack)
    return ops.transpose(ops.reshape(product, plan.result_shape), plan.result_order)


class _Plan(NamedTuple):
    """How to view the operands of a contraction as matrices, and their product as its result."""

    small_order: Sequence[int]
    small_shape: Shape
    order: Sequence[int]
    stack: Shape
    flipped: bool
    result_shape: Shape
    result_order: Sequence[int]


@lru_cache(maxsize=1024)  # it takes longer than a small product does
def _plan(shape: Shape, layout: Axes, modes: Axes, rank: int) -> _Plan:
    summed = [mode for mode in layout if mode in modes]
    start = layout.index(summed[0])
    before, after = list(layout[:start]), [mode for mode in layout[start:] if mode not in modes]
    left, middle, right = (prod(shape[m] for m in side) for side in (before, summed, after))
    if left > 1 and 1 < right < 8:  # a stack of such thin products is slower than a copy
        before, after, left, right = before + after, [], left * right, 1
    flipped = right == 1
    held = [-1, *before, *after] if flipped else [*before, -1, *after]
    return _Plan(
        small_order=(0, *(1 + modes.index(mode) for mode in summed)),
        small_shape=(rank, middle),
        order=(*before, *summed, *after),
        stack=(left, middle) if flipped else (left, middle, right) if left > 1 else (middle, right),
        flipped=flipped,
        result_shape=tuple(rank if mode < 0 else shape[mode] for mode in held),
        result_order=tuple(inverse(held)),
    )


def multiply(ops: Backend, block: Block, matrix: Array, mode: int) -> Block:
    """The mode product of `block` with `matrix`, of shape (r, size of the mode)."""
    product = contract(ops, block, matrix, (mode,))
    return ops.transpose(product, [*range(1, mode + 1), 0, *range(mode + 1, block.ndim)])


def multiply_all(ops: Backend, block: Block, matrices: dict[int, Array]) -> Block:
    """The product of `block` with a matrix for each of several modes, the most shrinking first."""
    for mode in cheapest_order({mode: matrix.shape for mode, matrix in matrices.items()}):
        block = multiply(ops, block, matrices[mode], mode)
    return block


def cheapest_order(shapes: dict[int, tuple[int, ...]]) -> list[int]:
    """The order of mode products with matrices of these shapes that takes the fewest flops."""
    # Swapping two neighbours shows that 1/columns − 1/rows must not decrease along the order.
    return sorted(shapes, key=lambda m: 1 / max(shapes[m][1], 1) - 1 / max(shapes[m][0], 1))
