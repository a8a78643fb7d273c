"""Kernels that hold a finished model against data."""

from math import prod

import numpy as np

from multimode.backends import CACHE_BYTES, NUMPY, Backend, Kernel, Transform
from multimode.kernels.cells import Census, Survey
from multimode.kernels.coverage import all_but
from multimode.kernels.weighted import Decode
from multimode.support.types import Array, Block, Ranges, Shape


class Imputed(Transform):
    """X where its weight is positive, and the model's values elsewhere."""

    block_bytes, in_blocks = 2 * CACHE_BYTES, True

    def __init__(self, values: Decode) -> None:
        self.values = values

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, weights: Block) -> Block:
        return ops.where(weights > 0, block, ops.like(self.values(ranges), block))

    def workspace(self, extents: Shape) -> int:
        return 5 * prod(extents)


class Extremes(Kernel):
    """From the weights, the `Census` of a model's values in the observed cells, and in all."""

    block_bytes = CACHE_BYTES

    def __init__(self, values: Decode) -> None:
        self.values = values

    def __call__(self, ops: Backend, ranges: Ranges, weights: Block) -> list[Census]:
        values = self.values(ranges)
        return [Survey()(NUMPY, ranges, v) for v in (values * (ops.to_numpy(weights) > 0), values)]

    def workspace(self, extents: Shape) -> int:
        return 12 * prod(extents)


class Misfits(dict[int, Array]):
    """By the first of a range of slices: the norms of their errors and data, and the largest error.

    The largest error of a slice that has no cell to compare is NaN.
    """

    def __add__(self, other: "Misfits") -> "Misfits":
        total = Misfits(self | other)
        for start in self.keys() & other.keys():
            a, b = self[start], other[start]
            total[start] = np.vstack([np.hypot(a[:2], b[:2]), np.fmax(a[2], b[2])])
        return total

    def joined(self) -> Array:
        """All three for every slice, as (3, I)."""
        return np.hstack([self[start] for start in sorted(self)])


class SliceMisfits(Kernel):
    """The `Misfits` along `mode`, over the cells that are observed and that the model knows."""

    block_bytes = CACHE_BYTES

    def __init__(self, values: Decode, mode: int) -> None:
        self.values, self.mode = values, mode

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, weights: Block) -> Misfits:
        data, model = ops.to_numpy(block), self.values(ranges)
        compared, across = (
            (ops.to_numpy(weights) > 0) & ~np.isnan(model),
            all_but(self.mode, data.ndim),
        )
        data, model = np.where(compared, data, 0), np.where(compared, model, 0)
        if np.isinf(data).any():
            raise ValueError("X holds infinite values. Replace them, with NaN if unknown.")
        rows = []
        for sizes in (np.abs(data), np.abs(data - model)):
            largest = sizes.max(across, keepdims=True)
            shares = sizes / np.where(largest > 0, largest, 1)  # so that no square overflows
            rows.append(largest.ravel() * np.sqrt(np.square(shares).sum(across, np.float64)))
        worst = np.where(compared.any(across), largest.ravel(), np.nan)
        return Misfits({ranges[self.mode].start: np.array([rows[1], rows[0], worst])})

    def workspace(self, extents: Shape) -> int:
        return 10 * prod(extents)

    def result_size(self, extents: Shape) -> int:
        return 6 * extents[self.mode]
