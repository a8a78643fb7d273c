"""Kernels for a wide X, whose blocks span all the samples and some of the features.

They work on D, the samples measured from the first one if `shifted`, and X itself otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from multimode.backends import NUMPY, Backend, Kernel, Part
from multimode.kernels.moments import check_finite
from multimode.kernels.triangular import compress
from multimode.support.types import Array, Block, Ranges, Shape

BLOCK_ENTRIES = 2**19


@dataclass(frozen=True)
class Root:
    """A factor R that stands for RᵀR, and adds as that does."""

    factor: Array

    def __add__(self, other: Root) -> Root:
        return Root(compress(NUMPY, np.vstack([self.factor, other.factor])))


class _OverFeatures(Kernel):
    whole = (0,)

    def __init__(self, shape: Shape, shifted: bool) -> None:
        self.shape, self.shifted = shape, shifted
        self.block_bytes = 8 * max(BLOCK_ENTRIES, 4 * shape[0] ** 2)

    def matrix(self, ops: Backend, block: Block) -> Block:
        block = block - block[:1, ...] if self.shifted else block
        return ops.reshape(block, (block.shape[0], prod(block.shape[1:])))


class SampleRoot(_OverFeatures):
    """The `Root` of D Dᵀ."""

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Root:
        with np.errstate(all="ignore"):
            factor = compress(ops, ops.transpose(self.matrix(ops, block), (1, 0)))
        if not np.isfinite(factor).all():
            check_finite("X", ops.to_numpy(block).reshape(self.shape[0], -1), range(self.shape[0]))
            raise ValueError("X is too large for double precision; rescale it.")
        return Root(factor)

    def workspace(self, extents: Shape) -> int:
        return 4 * prod(extents) + 6 * extents[0] ** 2

    def result_size(self, extents: Shape) -> int:
        return extents[0] ** 2


class CombineSamples(_OverFeatures):
    """For `mixtures` M of shape (samples, k): the first sample, W = DᵀM / `divisor`, and D W."""

    def __init__(self, shape: Shape, shifted: bool, mixtures: Array, divisor: float) -> None:
        super().__init__(shape, shifted)
        self.mixtures, self.divisor = mixtures, divisor

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> tuple[Part, Part, Block]:
        matrix, k = self.matrix(ops, block), self.mixtures.shape[1]
        mixed = ops.matmul(ops.transpose(matrix, (1, 0)), ops.like(self.mixtures, block))
        mixed = mixed / self.divisor
        shaped = ops.reshape(mixed, (*block.shape[1:], k))
        return (
            Part(block[0, ...] * 1, ranges[1:], self.shape[1:]),  # a view would keep the block
            Part(shaped, (*ranges[1:], slice(0, k)), (*self.shape[1:], k)),
            ops.matmul(matrix, mixed),
        )

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents) + self.result_size(extents)

    def result_size(self, extents: Shape) -> int:
        return (prod(extents[1:]) + extents[0]) * (len(self.mixtures.T) + 1)
