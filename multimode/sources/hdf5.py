"""HDF5 files."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.sources.base import Source, regular_chunks, tiles
from multimode.sources.catalog import Entry, open_entry
from multimode.sources.conventions import coordinate, described_by, text, unpacked
from multimode.sources.limits import absent_chunks, check_chunks, check_declared, reading
from multimode.sources.npy import RawSource
from multimode.sources.options import Options
from multimode.support.files import ReadError
from multimode.support.optional import require
from multimode.support.types import Array, Ranges, Shape, extents

_ATTRIBUTES = (
    *("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "valid_range"),
    *("valid_min", "valid_max", "units", "calendar", "bounds", "coordinates", "dims", "NAME"),
)
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
"""How netCDF 4 marks a dataset of zeros that stands for a dimension without coordinates."""


class HDF5Source(Source):
    """A dataset's values as stored. Each read opens the file, so no handle has to travel.

    Parameters
    ----------
    reverse
        Whether to reverse the axes, as MATLAB's column-major arrays need.
    blank
        Whether chunks that were never written read as NaN instead of the fill value.
    """

    def __init__(self, dataset: Any, name: str, reverse: bool = False, blank: bool = False) -> None:
        self.path = _path_of(dataset)
        # One that was reached through links may bear a name that its own file does not know.
        self.dataset = dataset.file[dataset.ref].name if self.path else dataset
        self.step, self.blank = -1 if reverse else 1, blank
        self.tile = dataset.chunks or tuple(max(size, 1) for size in dataset.shape)
        self.stored = number_type(dataset.dtype)
        chunks = regular_chunks(dataset.shape, self.tile)[:: self.step] if dataset.chunks else None
        super().__init__(
            dataset.shape[:: self.step],
            np.result_type(self.stored, 1.0) if blank else self.stored,
            name=name,
            chunks=chunks,
            layout=range(dataset.ndim)[:: self.step],
        )

    def read(self, ranges: Ranges) -> Array:
        ranges = ranges[:: self.step]
        with reading(self.name), open_hdf5(self.path) if self.path else nullcontext() as file:
            dataset = file[self.dataset] if file else self.dataset
            block = np.asarray(dataset[ranges]).view(self.stored).astype(self.dtype, copy=False)
            if block.shape != extents(ranges):
                raise ValueError("it has changed since it was opened")
            for index, _, within in tiles(ranges, self.tile) if self.blank else ():
                corner = tuple(map(int, np.multiply(index, self.tile)))
                if not dataset.chunks or not dataset.id.get_chunk_info_by_coord(corner).size:
                    block[within] = np.nan
        return block.transpose(self.layout)

    def read_bytes(self, extents: Shape) -> int:
        cast = prod(extents) * self.stored.itemsize * (self.stored != self.dtype)
        chunk = prod(self.tile) * self.stored.itemsize if self.chunks else 0
        return super().read_bytes(extents) + cast + chunk  # filters double their buffers to grow


def open_hdf5(path: Path) -> Any:
    """The file, open for reading. No chunk is read twice while it is open, so none is cached."""
    h5py = require("h5py", "Reading HDF5 or MATLAB v7.3")
    with reading(path):
        return h5py.File(path, "r", rdcc_nbytes=0)


def number_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """`dtype`, or the complex type that a compound of real and imaginary parts stands for."""
    if dtype.names in (("real", "imag"), ("re", "im")) and dtype[0] == dtype[1]:
        part = dtype[0]
        if part.kind == "f" and dtype.itemsize == 2 * part.itemsize >= 8:
            return np.dtype(f"{part.str[0]}c{dtype.itemsize}")
    return dtype


def stored_source(dataset: Any, name: str, reverse: bool = False, blank: bool = False) -> Source:
    """A dataset as a source. Contiguous values are read without HDF5, which admits one thread."""
    import h5py

    check_declared(name, dataset.shape, dataset.dtype.itemsize)
    if dataset.chunks:
        check_chunks(name, dataset.shape, dataset.chunks)
    elif dataset.id.get_storage_size() and (offset := dataset.id.get_offset()):
        path = _path_of(dataset)
        if path and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
            shape = dataset.shape[:: -1 if reverse else 1]
            return RawSource(path, shape, number_type(dataset.dtype), offset, reverse)
    return HDF5Source(dataset, name, reverse, blank)


@contextmanager
def hdf5_entries(path: Path, options: Options) -> Iterator[list[Entry]]:
    """Every dataset of a file, by its path within it."""
    with open_hdf5(path) as file:
        yield _group_entries(file, str(path), options.absent)


def _group_entries(group: Any, name: str, absent: str | None) -> list[Entry]:
    keys: list[str] = []
    with reading(name):
        group.visit_links(keys.append)  # NeXus files reach their data through links
        datasets = {key: node for key in keys if _is_array(node := group.get(key))}
        return _entries(datasets, name, absent)


def from_h5py(node: Any) -> Source:
    """An open dataset, or the one tensor of an open file or group."""
    if not node:
        raise ValueError("The HDF5 file has been closed; give its path instead.")
    name = node.file.filename
    if node.file.mode != "r":
        node.file.flush()
    if not _is_array(node):
        return open_entry(name, _group_entries(node, name, "fill"))
    datasets = {"": node}
    for dim in _dims(node, _attributes(node)) or ():
        if _is_array(vector := node.parent.get(dim)):
            datasets[dim] = vector
    return open_entry(name, _entries(datasets, name, "fill"), "")


def _entries(datasets: dict[str, Any], name: str, absent: str | None) -> list[Entry]:
    attributes = {key: _attributes(dataset) for key, dataset in datasets.items()}
    described = described_by(attributes.values())
    entries, seen = [], set()
    for key, dataset in datasets.items():
        if not text(attributes[key].get("NAME", "")).startswith(_BARE_DIMENSION):
            auxiliary = posixpath.basename(key) in described or dataset in seen
            entries.append(_entry(key, dataset, attributes[key], name, absent, auxiliary))
            seen.add(dataset)
    return entries


def _entry(
    key: str, dataset: Any, attributes: Any, name: str, absent: str | None, auxiliary: bool
) -> Entry:
    def source() -> Source:
        lacking = _lacking(dataset, name) if absent != "fill" else None
        if lacking and absent is None:
            fill = dataset.fillvalue
            if fill == fill and fill not in np.ravel(attributes.get("_FillValue", ())):
                raise absent_chunks(name, lacking, fill)
        return unpacked(stored_source(dataset, name, blank=bool(lacking and absent)), attributes)

    def values() -> Array:
        with reading(name):
            stored = np.asarray(dataset[()])
        return coordinate(stored, attributes)

    dtype = np.dtype(str) if (dataset.dtype.metadata or {}).get("vlen") in (str, bytes) else None
    dims = _dims(dataset, attributes)
    dtype = number_type(dataset.dtype) if dtype is None else dtype
    return Entry(key, dataset.shape, dtype, source, values, dims, auxiliary)


def _lacking(dataset: Any, name: str) -> str | None:
    """What part of a dataset was never written, if any."""
    if dataset.chunks:
        count = check_chunks(name, dataset.shape, dataset.chunks)
        with reading(name):
            absent = count - dataset.id.get_num_chunks()
        return f"{absent} of its {count} chunks" if absent > 0 else None
    if dataset.is_virtual:
        _check_parts(dataset, name)
        return None
    return None if dataset.id.get_storage_size() or not dataset.size else "all its values"


def _check_parts(dataset: Any, name: str) -> None:
    """Refuse a virtual dataset that lacks a file, whose cells HDF5 would fill in silently."""
    folder = Path(dataset.file.filename).parent
    for part in {Path(part.file_name) for part in dataset.virtual_sources()}:
        places = (part, folder / part, folder / part.name)
        if "%" not in str(part) and not any(place.exists() for place in places):
            raise ReadError(f"Cannot read {name}: it takes values from {part}, which is not there.")


def _attributes(dataset: Any) -> dict[str, Any]:
    attributes = dataset.attrs
    return {key: attributes[key] for key in attributes if key in _ATTRIBUTES}


def _dims(dataset: Any, attributes: dict[str, Any]) -> tuple[str, ...] | None:
    """Mode names from dimension scales, from dimension labels, or from an attribute `dims`."""
    names = [text(name) for name in np.ravel(attributes.get("dims", ()))]
    if len(names) == 1:
        names = names[0].replace(",", " ").split()
    if "DIMENSION_LIST" in dataset.attrs or "DIMENSION_LABELS" in dataset.attrs:
        names = [
            posixpath.basename(dim[0].name) if len(dim) else dim.label or f"mode{mode}"
            for mode, dim in enumerate(dataset.dims)
        ]
    named = len(names) == dataset.ndim and not any(name.isdigit() for name in names)
    return tuple(names) if names and named else None


def _is_array(node: Any) -> bool:
    return getattr(node, "shape", None) is not None


def _path_of(dataset: Any) -> Path | None:
    """The file in which a dataset can be found again, unless it lives in memory or in a stream."""
    file = dataset.file
    path = Path(file.filename).absolute()
    on_disk = file.driver in ("sec2", "windows", "stdio") and dataset.name and path.is_file()
    return path if on_disk else None
