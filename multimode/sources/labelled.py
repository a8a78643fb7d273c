"""Objects of xarray and pandas, which bring their own labels."""

from math import prod
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource, ForeignSource, library_of
from multimode.sources.base import Source, regular_chunks
from multimode.sources.conventions import DEFAULT_FLOAT_FILL, unpacked
from multimode.sources.dask_arrays import from_dask
from multimode.sources.labels import Labels, as_coordinate
from multimode.sources.limits import reading
from multimode.support.text import format_shape
from multimode.support.types import Array, Ranges, Shape


class XarraySource(Source):
    """A variable that xarray has opened but not loaded. It pickles as its file's path."""

    def __init__(self, variable: Any, labels: Labels) -> None:
        self.variable, encoding = variable, variable.encoding
        preferred = encoding.get("preferred_chunks", {})
        self.chunk = prod(preferred.values()) if preferred else 0
        chunks = None
        if preferred and set(variable.dims) <= set(preferred):
            chunks = regular_chunks(variable.shape, [preferred[dim] for dim in variable.dims])
        name = str(encoding.get("source", "the DataArray"))
        super().__init__(variable.shape, variable.dtype, name=name, chunks=chunks, labels=labels)

    def read(self, ranges: Ranges) -> Array:
        with reading(self.name):
            return np.asarray(self.variable[ranges].values)

    def read_bytes(self, extents: Shape) -> int:
        # Each step of xarray's decoding makes a copy, and Zarr decodes ten chunks at a time.
        cells = prod(extents)
        return (4 * cells + 3 * min(10 * self.chunk, cells + self.chunk)) * self.dtype.itemsize


def from_xarray(array: Any) -> Source:
    """A DataArray, or the only one of a Dataset."""
    if hasattr(array, "data_vars"):
        if len(array.data_vars) != 1:
            listing = (f"{name} ({format_shape(v.shape)})" for name, v in array.data_vars.items())
            raise ValueError(f"Give one array of the Dataset, as ds[name]: {', '.join(listing)}.")
        (array,) = array.data_vars.values()
    variable = getattr(array, "variable", array)
    own = getattr(array, "coords", {})
    coords = {str(dim): as_coordinate(own[dim].values) for dim in array.dims if dim in own}
    labels = Labels(tuple(map(str, array.dims)), coords)
    # xarray leaves netCDF's default fill in cells that were never written.
    encoding = variable.encoding
    unmarked = "source" in encoding and "_FillValue" not in encoding and array.dtype.kind == "f"
    fill = np.array(DEFAULT_FLOAT_FILL, array.dtype) if unmarked and array.dtype != "f2" else None
    if variable.chunks is None and not variable._in_memory:
        lazy = XarraySource(variable, labels)
        return lazy if fill is None else unpacked(lazy, {"_FillValue": fill})
    data = variable.data
    if variable.chunks is not None:
        return from_dask(data if fill is None else variable.where(data != fill).data, labels)
    if library_of(data) != "numpy" and hasattr(data, "__dlpack__"):
        foreign = ForeignSource(data)
        foreign.labels = labels
        return foreign
    if fill is not None and np.fmax.reduce(data, axis=None, initial=0) == fill:
        data = np.where(data == fill, np.nan, data)
    return ArraySource(np.asarray(data), labels, "the DataArray")


def from_pandas(frame: Any) -> Source:
    """A frame as a matrix, or a series as a vector."""
    if not hasattr(frame, "axes"):  # an index or an extension array
        return ArraySource(np.asarray(frame))
    kinds = frame.dtypes.items() if frame.ndim == 2 else [(frame.name, frame.dtype)]
    dtypes = set()
    for name, dtype in kinds:
        if dtype.kind not in "biufc":
            raise TypeError(f"Column {name!r} holds {dtype} values; drop it, or make it numeric.")
        dtypes.add(dtype)
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        values = frame.to_numpy(np.result_type(*dtypes, bool))
    else:
        values = frame.to_numpy(float, na_value=np.nan)
    dims = [
        str(axis.name or name) for axis, name in zip(frame.axes, ("sample", "column"), strict=False)
    ]
    dims = dims if len(set(dims)) == frame.ndim else ["sample", "column"]
    coords = {dim: as_coordinate(axis) for dim, axis in zip(dims, frame.axes, strict=True)}
    return ArraySource(values, Labels(tuple(dims), coords), f"the {type(frame).__name__}")
