"""What PARAFAC2 asks of the data. Each block holds whole slices."""

from math import prod
from typing import Any

import numpy as np

import multimode as mm
from multimode_parafac2.model import Array

Ranges = tuple[slice, ...]


class OnSlices(mm.Kernel):
    """A kernel that multiplies each slice by a matrix (J, `width`), and works on the products."""

    whole = (1, 2)

    def __init__(self, count: int, matrix: Array) -> None:
        self.count, self.matrix = count, matrix
        self.width: int = matrix.shape[1]

    def products(self, ops: mm.Backend, block: Any) -> Array:
        product = mm.kernels.multiply(ops, block, self.matrix.T, 2)
        return mm.solvers.double(ops.to_numpy(product))

    def part(self, values: Any, ranges: Ranges) -> mm.Part:
        sizes = values.shape[1:]
        return mm.Part(values, (ranges[0], *(slice(0, n) for n in sizes)), (self.count, *sizes))

    def workspace(self, extents: tuple[int, ...]) -> int:
        return prod(extents) + 8 * extents[0] * extents[1] * self.width

    def result_size(self, extents: tuple[int, ...]) -> int:
        return 2 * extents[0] * (extents[1] + extents[2]) * self.width


class Shorten(OnSlices):
    """The R factor of each product. A fit to these is a fit to the products, however long."""

    def __call__(self, ops: mm.Backend, ranges: Ranges, block: Any) -> mm.Part:
        return self.part(np.linalg.qr(self.products(ops, block), mode="r"), ranges)

    def result_size(self, extents: tuple[int, ...]) -> int:
        return 2 * extents[0] * self.width**2


class Align(OnSlices):
    """For each slice X, the orthonormal P that best fits it as P H diag(a) Cᵀ; and PᴴX."""

    def __init__(self, scores: Array, mixing: Array, loadings: Array) -> None:
        super().__init__(len(scores), loadings.conj())
        self.scores, self.mixing = scores, mixing

    def __call__(self, ops: mm.Backend, ranges: Ranges, block: Any) -> tuple[mm.Part, mm.Part]:
        turned = (self.scores[ranges[0], :, None] * self.mixing.T).conj()
        left, _, right = mm.solvers.svd(self.products(ops, block) @ turned)
        bases = left @ right
        aligned = ops.matmul(ops.like(bases.conj().mT, block), block)
        return self.part(bases, ranges), self.part(aligned, ranges)


class RowWeights(mm.Kernel):
    """Given the weights of the cells, the least and the greatest in each row of each slice."""

    whole = (2,)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape[:2]

    def __call__(self, ops: mm.Backend, ranges: Ranges, block: Any) -> list[mm.Part]:
        weights = ops.to_numpy(block).real
        return [mm.Part(ends, ranges[:2], self.shape) for ends in (weights.min(2), weights.max(2))]

    def result_size(self, extents: tuple[int, ...]) -> int:
        return 2 * extents[0] * extents[1]
