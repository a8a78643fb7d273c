"""Zarr arrays."""

from typing import Any

import numpy as np

from multimode.sources.base import Source, regular_chunks
from multimode.support.files import StrPath
from multimode.support.types import Array, Ranges


class ZarrSource(Source):
    """A Zarr array, which pickles as the address of its store."""

    def __init__(self, array: Any, name: str) -> None:
        self.array = array
        chunks = regular_chunks(array.shape, array.chunks)
        super().__init__(array.shape, array.dtype, name=name, chunks=chunks)

    def read(self, ranges: Ranges) -> Array:
        return np.asarray(self.array[ranges])


def open_zarr(path: StrPath) -> ZarrSource:
    """Open a Zarr array without reading its values."""
    import zarr

    return ZarrSource(zarr.open_array(str(path), mode="r"), str(path))
