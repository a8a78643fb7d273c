"""Kernels that make the weight of each cell, and that use it."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.backends import CACHE_BYTES, Axes, Backend, Kernel, Transform
from multimode.kernels.blocks import inverse
from multimode.support.types import Array, Block, Ranges, Shape

Decode = Callable[[Ranges], Array]


class CellWeights(Transform):
    """0 where X is NaN, and elsewhere the product of the other operands, each over its `largest`.

    Those run along the modes in `places`, and are broadcast along the rest. Signs are dropped.
    """

    def __init__(self, places: Sequence[Axes], largest: Sequence[float], dtype: Any) -> None:
        self.places, self.largest, self.dtype = places, largest, np.dtype(dtype)

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, *others: Block) -> Block:
        weights = ops.asarray(block == block, self.dtype)
        for other, place, largest in zip(others, self.places, self.largest, strict=True):
            sizes = dict(zip(place, other.shape, strict=True))
            shape = tuple(sizes.get(mode, 1) for mode in range(block.ndim))
            ascending = ops.transpose(other, inverse(place))
            spread = ops.reshape(ascending if largest == 1 else ascending / largest, shape)
            weights = weights * ops.asarray(abs(spread), self.dtype)
        return weights

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return [tuple(range(ndims[0])), *self.places]

    def workspace(self, extents: Shape) -> int:
        return (1 + 2 * bool(self.places)) * prod(extents)


class Observed(Transform):
    """X where its weight is positive, and 0 elsewhere."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, weights: Block) -> Block:
        return ops.where(weights > 0, block, ops.like(np.zeros(1), block))


class Product(Transform):
    """The product of two tensors, cell by cell."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, weights: Block) -> Block:
        return block * weights


class Total(Kernel):
    """The sum of the weights."""

    def __call__(self, ops: Backend, ranges: Ranges, weights: Block) -> float:
        return ops.squared_norm(weights**0.5)

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)


class Paired(Kernel):
    """Each kernel on its own operand, cast to `dtype`, in one read; gives the list of results."""

    def __init__(self, kernels: Sequence[Kernel], dtype: np.dtype[Any]) -> None:
        self.kernels, self.dtype = kernels, dtype
        self.block_bytes = min(kernel.block_bytes for kernel in kernels)

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> list[Any]:
        pairs = zip(self.kernels, blocks, strict=True)
        return [kernel(ops, ranges, ops.asarray(block, self.dtype)) for kernel, block in pairs]

    def workspace(self, extents: Shape) -> int:
        return prod(extents) + max(kernel.workspace(extents) for kernel in self.kernels)

    def result_size(self, extents: Shape) -> int:
        return sum(kernel.result_size(extents) for kernel in self.kernels)


class WeightedResidual(Kernel):
    """Σ w |x − m|², for a model whose blocks `decode` gives; without one, Σ w |x|²."""

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, decode: Decode | None = None) -> None:
        self.decode = decode

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, weights: Block) -> float:
        if self.decode:
            block = block - ops.like(self.decode(ranges), block)
        return ops.squared_norm(block * weights**0.5)

    def workspace(self, extents: Shape) -> int:
        return 5 * prod(extents)


class Blended(Transform):
    """M + `step` · W ∘ (X − M). With a step of 1 the model fills the gaps in X."""

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, decode: Decode, step: float = 1.0) -> None:
        self.decode, self.step = decode, step

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, weights: Block) -> Block:
        model = ops.like(self.decode(ranges), block)
        return model + (block - model) * weights * self.step

    def workspace(self, extents: Shape) -> int:
        return 4 * prod(extents)
