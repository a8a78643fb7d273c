"""Kernels that look at each cell by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from multimode.backends import CACHE_BYTES, Backend, Kernel, Transform
from multimode.support.types import Array, Block, Ranges, Shape

_ODD = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio, whose multiples spread evenly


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


class Checksum(Kernel):
    """A whole number that, modulo 2⁶⁴, depends on each cell's bits and place but not on blocks."""

    block_bytes = CACHE_BYTES

    def __init__(self, shape: Shape) -> None:
        self.strides = [prod(shape[mode + 1 :]) for mode in range(len(shape))]

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> int:
        values = np.ascontiguousarray(ops.to_numpy(block))[..., None]
        words = values.view(f"u{values.real.itemsize}").astype(np.uint64)
        steps = [
            np.arange(span.start, span.stop, dtype=np.uint64) * np.uint64(stride * _ODD % 2**64)
            for span, stride in zip(ranges, self.strides, strict=True)
        ]
        words += reduce(np.add.outer, [*steps, np.arange(words.shape[-1], dtype=np.uint64) << 40])
        for _ in range(2):  # mix, so that changes in several cells do not cancel
            words ^= words >> 32
            words *= _ODD
        return int(words.sum())

    def workspace(self, extents: Shape) -> int:
        return 7 * prod(extents)
