"""From whatever a user passes to a `Source`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource, DaskSource, ForeignSource, library_of
from multimode.sources.base import Source
from multimode.sources.npy import open_npy
from multimode.sources.zarr import ZarrSource, open_zarr
from multimode.support.files import StrPath


def open(path: StrPath, variable: str | None = None) -> Source:
    """Open a file as a lazy tensor."""
    return open_zarr(path) if Path(path).is_dir() else open_npy(path)


def as_source(data: Any) -> Source:
    """`data` as a source, without reading or copying it."""
    if isinstance(data, Source):
        return data
    if isinstance(data, np.ndarray):
        return ArraySource(data)
    if isinstance(data, str | os.PathLike):
        return open(data)
    library = library_of(data)
    if library == "dask":
        return DaskSource(data)
    if library == "zarr":
        return ZarrSource(data, str(data.store_path))
    if hasattr(data, "__dlpack__"):
        return ForeignSource(data)
    return ArraySource(np.asarray(data))
