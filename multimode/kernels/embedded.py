"""Kernels that work sample by sample: the embedding, and the handling of targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import Any

import numpy as np

from multimode.backends import Axes, Backend, Kernel, Transform
from multimode.kernels.moments import check_finite
from multimode.support.types import Array, Block, Ranges, Shape


class OverSamples(Kernel):
    """A kernel whose operands have these `ndims`, and are cut along their first mode only."""

    def __init__(self, *ndims: int) -> None:
        fresh = count(1)
        self.terms = [(0, *(next(fresh) for _ in range(ndim - 1))) for ndim in ndims]
        self.whole = tuple(range(1, next(fresh)))

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.terms


@dataclass
class Spread:
    """Each column's least and greatest value, its mean, and its standard deviation."""

    count: int
    low: Array
    high: Array
    mean: Array
    deviation: Array

    def __add__(self, other: "Spread") -> "Spread":
        total, gap = self.count + other.count, other.mean - self.mean
        own, added = self.count / total, other.count / total
        within = np.hypot(own**0.5 * self.deviation, added**0.5 * other.deviation)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        deviation = np.hypot(within, (own * added) ** 0.5 * gap)
        return Spread(total, low, high, self.mean + added * gap, deviation)


class ColumnSpread(OverSamples):
    """The `Spread` of samples with `ndim` modes, which messages call `name`."""

    def __init__(self, ndim: int, name: str) -> None:
        super().__init__(ndim)
        self.name = name

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Spread:
        rows = _finite_rows(ops, ranges, block, self.name)
        low, high = rows.min(axis=0), rows.max(axis=0)
        width = np.where(high > low, high - low, 1)
        unit = (rows - low) / width  # so that no square overflows
        return Spread(len(rows), low, high, low + width * unit.mean(0), width * unit.std(0))

    def workspace(self, extents: Shape) -> int:
        return 4 * prod(extents)


class Embed(OverSamples, Transform):
    """The features (cos a, sin a) of a = `theta` (x − `center`), with x clipped to `bounds`."""

    def __init__(self, shape: Shape, theta: Any, center: Any = 0, bounds: Any = None) -> None:
        super().__init__(len(shape))
        self.theta, self.center, self.bounds = theta, center, bounds
        self.new_axes = {-1: prod(shape[1:]), -2: 2}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        rows = _finite_rows(ops, ranges, block, "X")
        rows = rows if self.bounds is None else np.clip(rows, *self.bounds)
        angles = ((rows - self.center) * self.theta).T
        features = np.empty((len(angles), 2, len(rows)), rows.dtype)
        np.cos(angles, out=features[:, 0])
        np.sin(angles, out=features[:, 1])
        return ops.like(features.transpose(2, 0, 1), block)

    def output(self, n_axes: int) -> Axes:
        return 0, -1, -2

    def workspace(self, extents: Shape) -> int:
        return 4 * prod(extents)


class Expand(OverSamples, Transform):
    """The tensor product of each sample's `n_features` features."""

    def __init__(self, n_features: int) -> None:
        super().__init__(3)
        self.new_axes = {-1 - feature: 2 for feature in range(n_features)}

    def __call__(self, ops: Backend, ranges: Ranges, features: Block) -> Block:
        n, product = features.shape[0], features[:, -1, :]
        for at in reversed(range(len(self.new_axes) - 1)):
            pair = ops.reshape(features[:, at, :], (n, 2, 1))
            product = pair * ops.reshape(product, (n, 1, -1))
        return ops.reshape(product, (n, *self.new_axes.values()))

    def output(self, n_axes: int) -> Axes:
        return 0, *self.new_axes

    def workspace(self, extents: Shape) -> int:
        return self.result_size(extents)


class Distinct(OverSamples):
    """The values in a vector of labels."""

    class Values(frozenset[float]):
        def __add__(self, other: frozenset[float]) -> "Distinct.Values":
            return Distinct.Values(self | other)

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> "Distinct.Values":
        values = np.unique(_finite_rows(ops, ranges, block, "y"))
        if (values % 1).any():
            raise ValueError("Unknown label type: y is continuous. Use TTRegressor for it.")
        return Distinct.Values(values.tolist())


class Signs(OverSamples, Transform):
    """For a vector of labels, a column for each of `classes`: 1 for its members, else −1."""

    def __init__(self, ndim: int, classes: Array) -> None:
        super().__init__(ndim)
        self.classes, self.new_axes = classes, {-1: len(classes)}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        members = self.classes[:, None] == ops.to_numpy(block).ravel()
        return ops.like(np.where(members, 1.0, -1.0).T, block)

    def output(self, n_axes: int) -> Axes:
        return 0, -1


class Winner(OverSamples, Transform):
    """From scores for `Signs`, the index of each sample's class; one column stands for two."""

    def __init__(self) -> None:
        super().__init__(2)

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        rows = ops.to_numpy(block)
        return ops.like(rows.argmax(axis=1) if rows.shape[1] > 1 else rows[:, 0] > 0, block)

    def output(self, n_axes: int) -> Axes:
        return (0,)


class Columns(OverSamples, Transform):
    """Samples with `ndim` modes, each rearranged in `shape` and divided by `units`."""

    def __init__(self, ndim: int, shape: Shape, units: Array | None = None) -> None:
        super().__init__(ndim)
        self.units = units
        self.new_axes = {-1 - mode: size for mode, size in enumerate(shape)}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        block = ops.reshape(block, (block.shape[0], *self.new_axes.values()))
        return block if self.units is None else block / ops.like(self.units, block)

    def workspace(self, extents: Shape) -> int:
        return prod(extents)

    def output(self, n_axes: int) -> Axes:
        return 0, *self.new_axes


def _finite_rows(ops: Backend, ranges: Ranges, block: Block, name: str) -> Array:
    """`block` as a NumPy matrix with a row for each sample."""
    rows = ops.to_numpy(block).reshape(block.shape[0], -1)
    check_finite(name, rows, range(ranges[0].start, ranges[0].stop))
    return rows
