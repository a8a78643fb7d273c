"""Kernels that look at each cell by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from multimode.backends import CACHE_BYTES, Backend, Kernel, Transform
from multimode.support.types import Array, Block, Ranges, Shape


class Residual(Kernel):
    """‖X − M‖², cell by cell, for a model whose blocks `decode` gives."""

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, decode: Callable[[Ranges], Array]) -> None:
        self.decode = decode

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> float:
        return ops.squared_norm(block - ops.like(self.decode(ranges), block))

    def workspace(self, extents: Shape) -> int:
        return 4 * prod(extents)


class Scale(Transform):
    """X times 2 to the power `exponent`, which rounds nothing."""

    def __init__(self, exponent: int) -> None:
        self.exponent = exponent

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        half = self.exponent // 2  # the whole factor may not be representable
        return block * 2.0**half * 2.0 ** (self.exponent - half)


@dataclass(frozen=True)
class Census:
    """How many cells are NaN and infinite, and the largest magnitude of the others."""

    missing: int
    infinite: int
    largest: float

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.missing + other.missing,
            self.infinite + other.infinite,
            max(self.largest, other.largest),
        )


class Survey(Kernel):
    """The tensor's `Census`."""

    block_bytes = CACHE_BYTES

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Census:
        magnitudes = np.abs(ops.to_numpy(block))
        missing = int(np.count_nonzero(np.isnan(magnitudes)))
        largest = float(np.fmax.reduce(magnitudes, axis=None, initial=0))
        if largest < np.inf:
            return Census(missing, 0, largest)
        finite = magnitudes[np.isfinite(magnitudes)]
        return Census(missing, magnitudes.size - finite.size - missing, finite.max(initial=0))

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)
