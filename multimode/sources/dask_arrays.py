"""Dask arrays as sources."""

from math import prod
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource, unmasked
from multimode.sources.base import Source
from multimode.sources.labels import Labels
from multimode.support.types import Array, Ranges, Shape

INSPECTED_BYTES = 2**25
"""The size from which it pays to find out whether a Dask array's chunks are in memory."""


class DaskSource(Source):
    """A Dask array. `DaskBackend` joins its graph; any other backend computes each block."""

    def __init__(self, array: Any, labels: Labels | None = None) -> None:
        if np.isnan(array.shape).any():
            array = array[...].map_blocks(np.asanyarray, meta=array._meta).compute_chunk_sizes()
        self.array, self.resident = array, bool(_held_chunks(array))
        maskable = isinstance(array._meta, np.ma.MaskedArray)
        dtype = np.result_type(array.dtype, 1.0) if maskable else array.dtype
        super().__init__(
            array.shape, dtype, name="the Dask array", chunks=array.chunks, labels=labels
        )

    def read(self, ranges: Ranges) -> Array:
        return unmasked(self.array[ranges].compute()).astype(self.dtype, copy=False)

    def read_bytes(self, extents: Shape) -> int:
        # Several chunks are held while they are copied into one block.
        return super().read_bytes(extents) + prod(extents) * self.dtype.itemsize


class TiledSource(ArraySource):
    """The NumPy array that a Dask array's chunks are views of. Its blocks need no copy."""


def from_dask(data: Any, labels: Labels | None = None) -> Source:
    """A Dask array, or a Dask frame as a matrix."""
    if not hasattr(data, "chunks"):
        if not hasattr(data, "to_dask_array"):
            raise TypeError(f"A Dask {type(data).__name__} is no tensor; give a Dask array.")
        data = data.to_dask_array(lengths=True)
    whole = _tiled_array(data)
    if whole is None:
        return DaskSource(data, labels)
    return TiledSource(whole, labels, "the Dask array")


def _held_chunks(array: Any) -> list[Array]:
    """The chunks in C order if the graph holds their values, as after `from_array` or `persist`."""
    if not array.nbytes > INSPECTED_BYTES or len(array.dask.layers) > 1:
        return []
    chunks = [array.dask[array.name, *index] for index in np.ndindex(array.numblocks)]
    return chunks if all(type(chunk) is np.ndarray for chunk in chunks) else []


def _tiled_array(array: Any) -> Array | None:
    """The one array that holds every chunk in its own place, if there is one."""
    from dask.array.core import slices_from_chunks

    chunks = _held_chunks(array)
    whole = chunks[0].base if chunks else None
    if type(whole) is not np.ndarray or whole.shape != array.shape:
        return None
    pairs = zip(chunks, slices_from_chunks(array.chunks), strict=True)
    same = (chunk.__array_interface__ == whole[at].__array_interface__ for chunk, at in pairs)
    return whole if all(same) else None
