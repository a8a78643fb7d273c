"""Data for the kits."""

from collections.abc import Sequence

import numpy as np

from multimode.models import CP
from multimode.sources import Source
from multimode.support.types import Array, Ranges, Shape, extents


def planted(shape: Shape) -> Array:
    """Two positive components and a little noise, as whole numbers that uint8 can hold."""
    rng = np.random.default_rng(0)
    clean = CP(np.ones(2), [0.05 + rng.random((size, 2)) ** 2 for size in shape]).to_dense()
    return np.asarray(np.round(240 * clean / clean.max() + 2 * rng.random(shape)))


class Stream(Source):
    """An array, or its broadcast to `shape`, as a file in so many `pieces` along each mode.

    Unless it is `loadable`, reading it whole is an error.
    """

    def __init__(
        self, array: Array, pieces: Sequence[int], shape: Shape = (), loadable: bool = False
    ) -> None:
        shape = shape or array.shape
        edges = (
            np.unique(np.linspace(0, size, count + 1).astype(int))
            for size, count in zip(shape, pieces, strict=True)
        )
        chunks = tuple(tuple(np.diff(edge).tolist()) for edge in edges)
        super().__init__(shape, array.dtype, name="the kit's data", chunks=chunks)
        self.array, self.loadable = array, loadable

    def read(self, ranges: Ranges) -> Array:
        if extents(ranges) == self.shape and not self.loadable:
            raise AssertionError("The whole tensor was read as one block.")
        return np.broadcast_to(self.array, self.shape)[ranges].copy()
