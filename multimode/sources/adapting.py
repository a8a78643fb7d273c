"""From whatever a user passes to a `Source`."""

import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource, DaskSource, ForeignSource, library_of
from multimode.sources.base import Source
from multimode.sources.catalog import choose, open_entry
from multimode.sources.entries import FactoredSource, SparseSource, from_scipy
from multimode.sources.hdf5 import dataset_entries, group_entries
from multimode.sources.labelled import from_pandas, from_xarray
from multimode.sources.npy import RawSource
from multimode.sources.opening import is_paths, open
from multimode.sources.options import Options
from multimode.sources.zarr import node_entries
from multimode.support.types import Array


def as_source(data: Any) -> Source:
    """`data` as a source, without reading or copying it.

    It may be a path or a list of paths, nested lists, or an array of NumPy, Dask, xarray, Zarr,
    h5py, pandas, SciPy, pyttb or one of TensorLy's engines.
    """
    if isinstance(data, np.ndarray):
        return _from_memmap(data) if isinstance(data, np.memmap) else ArraySource(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike) or is_paths(data):
        return open(data)
    if adapt := _ADAPTERS.get(library_of(data)):
        return adapt(data)
    return ForeignSource(data) if hasattr(data, "__dlpack__") else _from_anything(data)


def _from_memmap(array: Any) -> Source:
    """Read an untouched read-only map from its file: it then is not resident, and pickles small."""
    whole = isinstance(array.base, mmap.mmap) and (array.flags.forc and array.size)
    if whole and array.mode == "r" and array.filename:
        with suppress(OSError):
            fortran = not array.flags.c_contiguous
            source = RawSource(array.filename, array.shape, array.dtype, array.offset, fortran)
            if _same_values(source, array):
                return source
    return ArraySource(array)


def _same_values(source: Source, array: Array) -> bool:
    """Whether a few cells agree: a map outlives its file, whose name may have gone to another."""
    for position in np.linspace(0, array.size - 1, 8).astype(int):
        cell = tuple(slice(i, i + 1) for i in map(int, np.unravel_index(position, array.shape)))
        if source.read(cell).tobytes() != array[cell].tobytes():
            return False
    return True


def _from_dask(data: Any) -> Source:
    if not hasattr(data, "chunks"):
        if not hasattr(data, "to_dask_array"):
            raise TypeError(f"A Dask {type(data).__name__} is no tensor; give a Dask array.")
        data = data.to_dask_array(lengths=True)
    return DaskSource(data)


def _from_zarr(node: Any) -> Source:
    name = str(node.store_path)
    entries = node_entries(node, name, absent="fill")
    return open_entry(name, entries, choose(name, entries, None))


def _from_h5py(node: Any) -> Source:
    if not node:
        raise ValueError("The HDF5 file has been closed; give its path instead.")
    name = node.file.filename
    if hasattr(node, "shape"):
        entries = dataset_entries(node)
        return open_entry(name, entries, choose(name, entries, ""))
    entries = group_entries(node, name, absent="fill")
    return open_entry(name, entries, choose(name, entries, None))


def _from_pyttb(tensor: Any) -> Source:
    name = f"the {type(tensor).__name__}"
    if hasattr(tensor, "subs"):
        subscripts = tensor.subs.reshape(-1, len(tensor.shape))
        return SparseSource(name, tensor.shape, subscripts, tensor.vals.ravel(), Options("sum"))
    if hasattr(tensor, "factor_matrices"):
        core = tensor.weights if hasattr(tensor, "weights") else tensor.core.double()
        return FactoredSource(name, core, tensor.factor_matrices)
    return ArraySource(tensor.data if hasattr(tensor, "data") else tensor.double(), name=name)


def _from_anything(data: Any) -> Source:
    if hasattr(data, "tocoo"):
        return from_scipy(data, "the sparse array")
    if isinstance(data, list | tuple) and any(map(np.ma.is_masked, data)):
        return ArraySource(np.ma.stack(data))
    try:
        array = np.asanyarray(data)  # a netCDF variable gives a masked array
    except ValueError as error:
        if not isinstance(data, list | tuple):
            raise
        raise ValueError(
            "The nested lists are ragged: along each mode, all must have the same length. "
            "Pad the short ones with NaN, which marks a missing cell."
        ) from error
    if array.dtype == object:
        if not array.ndim:
            raise TypeError(f"Got a {type(data).__name__}; give an array of numbers or a path.")
        with suppress(TypeError, ValueError):
            array = array.astype(float)  # None becomes NaN
    return ArraySource(array)


_ADAPTERS: dict[str, Callable[[Any], Source]] = {
    "dask": _from_dask,
    "h5py": _from_h5py,
    "pandas": from_pandas,
    "pyttb": _from_pyttb,
    "xarray": from_xarray,
    "zarr": _from_zarr,
}
