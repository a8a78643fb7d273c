"""All that least squares needs from rows of [X Y], in a form that merges without losing digits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol

import numpy as np

from multimode.backends import NUMPY, Axes, Backend, Kernel
from multimode.kernels.triangular import compress, r_factor
from multimode.support.types import Array, Block, Ranges, Shape

TILE_ENTRIES = 2**22
"""How much of a block is factored at a time."""


@dataclass(frozen=True)
class Moments:
    """The weighted first and second moments of some rows z, as a square root.

    Attributes
    ----------
    count
        How many rows there were.
    origin : (columns,)
        A point among the rows. Measuring from it keeps a large offset from costing digits, and
        makes a constant column exactly zero.
    factor : (m, 1 + columns)
        A few rows with the same Gram matrix as all the rows √w·[1, z − origin].
    """

    count: int
    origin: Array
    factor: Array

    @staticmethod
    def merge(parts: Sequence[Moments]) -> Moments:
        """The moments of all the parts' rows together."""
        if len(parts) == 1:
            return parts[0]
        origin = parts[0].origin
        stack = np.vstack([part.about(origin) for part in parts])
        return Moments(sum(part.count for part in parts), origin, compress(NUMPY, stack))

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""
        return float(self.factor[:, 0] @ self.factor[:, 0])

    @property
    def offset(self) -> Array:
        """The mean, less `origin`."""
        mean: Array = (self.factor[:, 0] / self.weight) @ self.factor[:, 1:]
        return mean

    def about(self, origin: Array) -> Array:
        """`factor` for another origin."""
        moved: Array = self.factor + np.outer(self.factor[:, 0], np.r_[0, self.origin - origin])
        return moved

    def deviations(self, origin: Array, offset: Array) -> Array:
        """Rows whose Gram matrix is the mean of ddᵀ, with d = z − origin − offset."""
        moved = self.about(origin)
        rows: Array = (moved[:, 1:] - np.outer(moved[:, 0], offset)) / np.sqrt(self.weight)
        return rows


class GroupedMoments(dict[int, Moments]):
    """The `Moments` of each group that has any rows."""

    def __add__(self, other: GroupedMoments) -> GroupedMoments:
        shared = {key: Moments.merge([self[key], other[key]]) for key in self.keys() & other.keys()}
        return GroupedMoments({**self, **other, **shared})


class Grouping(Protocol):
    """An assignment of rows to groups."""

    @property
    def n_groups(self) -> int: ...

    def labels(self, rows: slice) -> Array:
        """The group of each of these rows."""


class GroupMoments(Kernel):
    """The `GroupedMoments` of the rows of X and Y, given as operands with perhaps their weights.

    Samples lie along the first mode of each; the other modes are flattened.
    """

    def __init__(self, x_shape: Shape, y_shape: Shape, grouping: Grouping) -> None:
        self.grouping, self.shapes = grouping, (x_shape[1:], y_shape[1:])
        self.whole = tuple(range(1, len(x_shape) + len(y_shape) - 1))
        self.width = 1 + prod(x_shape[1:]) + prod(y_shape[1:])
        self.tile = max(TILE_ENTRIES // self.width, 8 * self.width)  # or merging would dominate
        self.block_bytes = 8 * self.tile * max(prod(x_shape[1:]), prod(y_shape[1:]))

    def __call__(
        self, ops: Backend, ranges: Ranges, x: Block, y: Block, weights: Block = None
    ) -> GroupedMoments:
        total = GroupedMoments()
        n_tiles = -(-x.shape[0] // self.tile)
        for index in range(n_tiles):
            start, stop = (x.shape[0] * at // n_tiles for at in (index, index + 1))
            rows = slice(ranges[0].start + start, ranges[0].start + stop)
            sides = [
                ops.reshape(block[start:stop, ...], (stop - start, prod(shape)))
                for block, shape in zip((x, y), self.shapes, strict=True)
            ]
            given = np.ones(stop - start) if weights is None else ops.to_numpy(weights[start:stop])
            with np.errstate(all="ignore"):
                total += GroupedMoments(self._groups(ops, rows, sides, given))
        return total

    def _groups(
        self, ops: Backend, rows: slice, sides: list[Block], weights: Array
    ) -> Iterator[tuple[int, Moments]]:
        _check_weights(weights, rows.start)
        labels = np.where(weights > 0, self.grouping.labels(rows), -1)
        for label in np.flatnonzero(np.bincount(labels + 1)[1:]):
            members = np.flatnonzero(labels == label)
            if members[-1] - members[0] < len(members):
                run = slice(int(members[0]), int(members[-1]) + 1)
                moments = _moments(ops, [side[run, ...] for side in sides], weights[run])
            else:
                scattered = [ops.to_numpy(side)[members] for side in sides]
                moments = _moments(NUMPY, scattered, weights[members])
            if not np.isfinite(moments.factor).all():
                for name, side in zip("Xy", sides, strict=True):
                    check_finite(name, ops.to_numpy(side)[members], rows.start + members)
                raise ValueError("X and y are too large for double precision; rescale them.")
            yield int(label), moments

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        split = len(self.shapes[0])
        return [(0, *self.whole[:split]), (0, *self.whole[split:]), (0,)][: len(ndims)]

    def workspace(self, extents: Shape) -> int:
        # Gathered, shifted, joined, and LAPACK's two copies; then a merge, which stacks two.
        return (5 * min(extents[0], self.tile) + 6 * min(extents[0], self.width)) * self.width

    def result_size(self, extents: Shape) -> int:
        return min(2 * extents[0], self.grouping.n_groups * (self.width + 1)) * self.width


def check_finite(name: str, matrix: Array, samples: Any) -> None:
    """Refuse NaN or infinity in `matrix`, whose rows are the numbered `samples`."""
    bad = ~np.isfinite(matrix)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        kind = "NaN (a missing value)" if np.isnan(matrix[row, column]) else "infinity"
        raise ValueError(
            f"{name} contains {kind} in sample {samples[row]}, counting from 0. "
            "Values must be finite: drop such samples, or impute them."
        )


def _check_weights(weights: Array, first: int) -> None:
    bad = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if len(bad):
        raise ValueError(
            f"sample_weight[{first + bad[0]}] is {weights[bad[0]]}: "
            "give finite weights that are not negative."
        )


def _moments(ops: Backend, sides: list[Block], weights: Array) -> Moments:
    count = len(weights)
    samples = [np.sort(ops.to_numpy(side[:: -(-count // 9), ...]), axis=0) for side in sides]
    medians = [sample[len(sample) // 2] for sample in samples]
    origins = [ops.like(median, sides[0]) for median in medians]
    roots, weighted = ops.like(np.sqrt(weights)[:, None], sides[0]), (weights != 1).any()

    def rows(at: slice) -> list[Block]:
        shifted = [side[at, ...] - origin for side, origin in zip(sides, origins, strict=True)]
        return [roots[at, ...], *(side * roots[at, ...] if weighted else side for side in shifted)]

    origin = np.concatenate(medians)
    return Moments(count, origin, r_factor(ops, (count, 1 + len(origin)), rows))
