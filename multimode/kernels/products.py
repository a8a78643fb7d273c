"""Kernels for products that sum over nothing or over everything, and for permuting modes."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from multimode.backends import CACHE_BYTES, Axes, Backend, Kernel, Transform
from multimode.backends.tensor import SMALL
from multimode.kernels.mttkrp import Factors, partial_contraction, tree_workspace
from multimode.support.types import Array, Block, Ranges, Shape

RUN = 2048
"""A length at which a loop has paid for its start, and a sum is still accurate."""


class Outer(Transform):
    """The product of operands whose modes run along `terms`, each ascending, in C order."""

    def __init__(self, terms: Sequence[Axes], whole: Axes = ()) -> None:
        self.terms, self.whole = terms, whole

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> Block:
        product = None
        # From the right, so that the innermost loop of each product is as long as it can be.
        for block, axes in zip(blocks[::-1], self.terms[::-1], strict=True):
            shape = [1] * len(ranges)
            for axis, size in zip(axes, block.shape, strict=True):
                shape[axis] = size
            in_c_order = ops.reshape(block, (-1,))  # the product takes its operands' order
            spread = ops.reshape(in_c_order, tuple(shape))
            product = spread if product is None else _times(ops, spread, product)
        return product

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.terms


class Mttkrp(Transform):
    """The unfolding along `mode` times the Khatri-Rao product of the other modes' `factors`."""

    def __init__(self, factors: dict[int, Block], mode: int) -> None:
        self.factors, self.mode = factors, mode
        self.new_axes = {-1: next(iter(factors.values())).shape[1]}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        rows: Factors = {mode: factor[ranges[mode]] for mode, factor in self.factors.items()}
        return ops.transpose(partial_contraction(ops, block, rows, (self.mode,)), (1, 0))

    def output(self, n_axes: int) -> Axes:
        return self.mode, -1

    def workspace(self, extents: Shape) -> int:
        return tree_workspace(extents, self.new_axes[-1])


class Inner(Kernel):
    """The sum of conj(X) Y."""

    block_bytes = 8 * CACHE_BYTES

    def __call__(self, ops: Backend, ranges: Ranges, left: Block, right: Block) -> complex:
        layout = ops.layout(left)
        left = ops.reshape(ops.transpose(ops.conj(left), layout), (-1,))
        right = ops.reshape(ops.transpose(right, layout), (-1,))
        # Short sums added in double precision keep a single-precision result accurate.
        rest = left.shape[0] % RUN
        total: complex = ops.to_numpy(ops.matmul(left[:rest], right[:rest])).item()
        if left.shape[0] > rest:
            rows = ops.reshape(left[rest:], (-1, 1, RUN))
            sums = ops.to_numpy(ops.matmul(rows, ops.reshape(right[rest:], (-1, RUN, 1))))
            total += sums.sum(dtype=np.promote_types(sums.dtype, np.float64)).item()
        return total

    def workspace(self, extents: Shape) -> int:
        return 3 * prod(extents)


class InnerWith(Inner):
    """The sum of conj(M) X, for a model M whose blocks `decode` gives."""

    def __init__(self, decode: Callable[[Ranges], Array]) -> None:
        self.decode = decode

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> complex:  # type: ignore[override]
        return super().__call__(ops, ranges, ops.like(self.decode(ranges), block), block)

    def workspace(self, extents: Shape) -> int:
        return 6 * prod(extents)


class InnerWithItself(Inner):
    """The sum of the squared magnitudes, for a caller that deals with overflow."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> float:  # type: ignore[override]
        with np.errstate(all="ignore"):
            return super().__call__(ops, ranges, block, block).real


class Conjugate(Transform):
    """The complex conjugate."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        return ops.conj(block)


class Permute(Transform):
    """The tensor with its modes in `order`."""

    def __init__(self, order: Axes, whole: Axes = ()) -> None:
        self.order, self.whole = order, whole

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        return ops.transpose(block, self.order)

    def output(self, n_axes: int) -> Axes:
        return self.order


class SwapSum(Transform):
    """`scale` × (X + `sign` × X with each pair of modes swapped); each operand is X."""

    def __init__(
        self, ndim: int, pairs: Sequence[tuple[int, int]], sign: int, scale: float
    ) -> None:
        self.orders = [tuple(range(ndim))]
        self.orders += [tuple({a: b, b: a}.get(m, m) for m in range(ndim)) for a, b in pairs]
        self.sign, self.scale = sign, scale

    def __call__(self, ops: Backend, ranges: Ranges, first: Block, *others: Block) -> Block:
        for block, order in zip(others, self.orders[1:], strict=True):
            swapped = ops.transpose(block, order)
            first = first + swapped if self.sign > 0 else first - swapped
        return first * self.scale

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.orders

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)


class SwapSums(Transform):
    """One `SwapSum` after another, on blocks that span the `modes` that they swap."""

    def __init__(self, stages: Sequence[SwapSum], modes: Axes) -> None:
        self.stages, self.whole = stages, modes

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        for stage in self.stages:
            block = stage(ops, ranges, *[block] * len(stage.orders))
        return block

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)


def _times(ops: Backend, left: Block, right: Block) -> Block:
    """The broadcast product. A large one first repeats both along its last axes, if that is cheap.

    Its innermost loop then runs over all those axes, not over the last alone.
    """
    if prod(left.shape) * prod(right.shape) > SMALL:
        shape = tuple(map(max, left.shape, right.shape))
        at = max((at for at in range(len(shape)) if prod(shape[at:]) >= RUN), default=0)
        if 8 * max(prod(left.shape[:at]), prod(right.shape[:at])) <= prod(shape[:at]):
            return _repeated(ops, left, shape[at:]) * _repeated(ops, right, shape[at:])
    return left * right


def _repeated(ops: Backend, block: Block, tail: Shape) -> Block:
    return block * ops.like(np.ones(tail), block)
