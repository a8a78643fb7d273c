"""netCDF 3 and 4 files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.sources.base import Source, regular_chunks
from multimode.sources.catalog import Entry
from multimode.sources.conventions import coordinate, described_by, unpacked
from multimode.sources.limits import check_chunks, check_length, reading
from multimode.sources.options import Options
from multimode.support.optional import require
from multimode.support.types import Array, Ranges, Shape, extents

_LIBRARY = threading.RLock()
"""The netCDF library is not safe to enter from two threads, even for different files."""
_OPENING = 9 * 10**6
"""Bytes that the library takes to open a file: it reads the first 4 MiB and copies them."""


class NetCDFSource(Source):
    """A variable's values as stored. Each read opens the file, so no handle has to travel."""

    def __init__(self, path: Path, key: str, variable: Any) -> None:
        self.path, self.key, self.size = path.absolute(), key, path.stat().st_size
        chunks = None
        if isinstance(chunk := variable.chunking(), list):
            check_chunks(path, variable.shape, chunk)
            chunks = regular_chunks(variable.shape, chunk)
        super().__init__(variable.shape, variable.dtype, name=str(path), chunks=chunks)

    def read(self, ranges: Ranges) -> Array:
        if 0 in extents(ranges):
            return np.empty(extents(ranges), self.dtype)
        with reading(self.name), _opened(self.path) as dataset:
            check_length(self.name, self.size, self.path.stat().st_size)
            variable = dataset[self.key]
            variable.set_auto_maskandscale(False)
            if self.chunks:
                variable.set_var_chunk_cache(size=1)  # no chunk is read twice while it is open
            return np.asarray(variable[ranges or ...], self.dtype).reshape(extents(ranges))

    def read_bytes(self, extents: Shape) -> int:
        chunk = prod(map(max, self.chunks)) if self.chunks else 0
        # netCDF4 reads into one array and copies that into another.
        return (
            super().read_bytes(extents) + (prod(extents) + chunk) * self.dtype.itemsize + _OPENING
        )


@contextmanager
def netcdf_entries(path: Path, options: Options) -> Iterator[list[Entry]]:
    """Every variable of a file; those in groups by their paths."""
    with _opened(path) as dataset:
        with reading(path):
            variables = dict(_walk(dataset))
            attributes = {key: variable.__dict__ for key, variable in variables.items()}
            if dataset.data_model.startswith("NETCDF3"):
                check_length(path, _classic_length(dataset), path.stat().st_size)
            described = described_by(attributes.values())
            entries = [
                _entry(path, key, variable, attributes[key], variable.name in described)
                for key, variable in variables.items()
            ]
        yield entries


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    netcdf = require("netCDF4", "Reading netCDF")
    with _LIBRARY:
        with reading(path):
            dataset = netcdf.Dataset(path)
        with dataset:
            yield dataset


def _walk(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, variable in group.variables.items():
        yield prefix + name, variable
    for name, child in group.groups.items():
        yield from _walk(child, f"{prefix}{name}/")


def _entry(
    path: Path, key: str, variable: Any, attributes: dict[str, Any], auxiliary: bool
) -> Entry:
    dtype, shape, dims = np.dtype(variable.dtype), variable.shape, variable.dimensions
    if spelt := dtype == "S1" and len(shape) == 2:  # netCDF 3 stores strings a letter a cell
        shape, dims = shape[:1], dims[:1]

    def source() -> Source:
        from netCDF4 import default_fillvals

        # Cells that were never written hold the default, except that any byte may be data.
        default = (
            {"_FillValue": default_fillvals.get(dtype.str[1:], ())} if dtype.itemsize > 1 else {}
        )
        return unpacked(NetCDFSource(path, key, variable), default | attributes)

    def values() -> Array:
        with reading(path):
            variable.set_auto_maskandscale(False)
            variable.set_auto_chartostring(False)
            stored = np.asarray(variable[...])
        if spelt:
            return np.strings.strip(stored.view(f"S{stored.shape[1]}"))
        return coordinate(stored, attributes)

    return Entry(key, shape, dtype, source, values, dims, auxiliary)


def _classic_length(dataset: Any) -> int:
    """The least length of a netCDF 3 file with these contents.

    The library reads zeros past the end of such a file, so it never notices a truncated one.
    """
    count = 8 if dataset.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if dataset.data_model == "NETCDF3_CLASSIC" else 8

    def padded(size: int) -> int:
        return size + -size % 4

    def counted(value: Any) -> int:
        return count + padded(len(value) if isinstance(value, str | bytes) else value.nbytes)

    def attributes(owner: Any) -> int:
        sizes = (counted(key) + 4 + counted(value) for key, value in owner.__dict__.items())
        return 4 + count + sum(sizes)

    length = 4 + count + 2 * (4 + count) + attributes(dataset)
    length += sum(counted(name) + count for name in dataset.dimensions)
    growing = {name for name, dimension in dataset.dimensions.items() if dimension.isunlimited()}
    variables = dataset.variables.values()
    records = [variable for variable in variables if growing & set(variable.dimensions)]
    for variable in variables:
        length += counted(variable.name) + count * (variable.ndim + 2) + 4 + offset
        length += attributes(variable)
        if len(records) > 1 and variable in records:  # each record of each is padded
            length += len(variable) * padded(prod(variable.shape[1:]) * variable.dtype.itemsize)
        else:
            length += prod(variable.shape) * variable.dtype.itemsize
    return length - 3 * (len(records) > 1)  # the last padding may be left out
