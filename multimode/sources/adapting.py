"""From whatever a user passes to a `Source`."""

import os
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource, ForeignSource, library_of
from multimode.sources.base import Source
from multimode.support.text import format_shape

_ADAPTERS = {
    "dask": ("dask_arrays", "from_dask"),
    "h5py": ("hdf5", "from_h5py"),
    "memmap": ("npy", "from_memmap"),
    "pandas": ("labelled", "from_pandas"),
    "path": ("opening", "open"),
    "pyttb": ("entries", "from_pyttb"),
    "scipy": ("entries", "from_scipy"),
    "xarray": ("labelled", "from_xarray"),
    "zarr": ("zarr", "from_zarr"),
}
"""For each kind of data, a module and its function. They are named so as to load only if used."""

_MODELS = {"CPTensor": "CP", "TuckerTensor": "Tucker", "TTTensor": "TensorTrain"}


def as_source(data: Any) -> Source:
    """`data` as a source, without reading or copying it.

    It may be a path or a list of paths, nested lists, or an array of NumPy, Dask, xarray, Zarr,
    h5py, pandas, SciPy, pyttb or one of TensorLy's engines.
    """
    if isinstance(data, np.ndarray):
        if data.dtype == object:  # as pandas leaves numbers, and MATLAB's cells hold matrices
            return _from_anything(data.tolist())
        return _adapt("memmap", data) if isinstance(data, np.memmap) else ArraySource(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike) or is_paths(data):
        return _adapt("path", data)
    if (library := library_of(data)) in _ADAPTERS and (library != "scipy" or hasattr(data, "nnz")):
        return _adapt(library, data)
    if library == "tensorly" and hasattr(data, "to_tensor"):
        kind = type(data).__name__
        model = f"mm.{_MODELS[kind]}.from_tensorly(tensor), or " if kind in _MODELS else ""
        raise TypeError(f"Got TensorLy's {kind}; give {model}tensor.to_tensor() for its array.")
    return ForeignSource(data) if hasattr(data, "__dlpack__") else _from_anything(data)


def is_paths(data: Any) -> bool:
    """Whether `data` is a list of paths rather than of numbers."""
    listed = isinstance(data, list | tuple) and len(data) > 0
    return listed and all(isinstance(item, str | os.PathLike) for item in data)


def _adapt(kind: str, data: Any) -> Source:
    module, function = _ADAPTERS[kind]
    source: Source = getattr(import_module(f"multimode.sources.{module}"), function)(data)
    return source


def _from_anything(data: Any) -> Source:
    listed = isinstance(data, list | tuple)
    try:
        masked = listed and any(map(np.ma.is_masked, data))
        array = np.ma.stack(data) if masked else np.asanyarray(data)  # netCDF4 gives a masked one
    except ValueError as error:
        if not listed:
            raise
        raise ValueError(
            f"The list holds {_unequal(data)}, so it is no tensor. Cut them to one shape, or pad "
            "the short ones with NaN, which marks a missing cell."
        ) from error
    if array.dtype == object:
        if not array.ndim:
            raise TypeError(f"Got a {type(data).__name__}; give an array of numbers or a path.")
        with suppress(TypeError, ValueError):
            array = array.astype(float)  # None becomes NaN
    return ArraySource(array)


def _unequal(items: Any) -> str:
    """Which items of a ragged list differ."""
    with suppress(ValueError, StopIteration):
        shapes = [format_shape(np.shape(item)) or "one number" for item in items]
        odd = next(index for index, shape in enumerate(shapes) if shape != shapes[0])
        return f"arrays of unequal shape (item 0 is {shapes[0]}, item {odd} is {shapes[odd]})"
    return "lists of unequal length"
