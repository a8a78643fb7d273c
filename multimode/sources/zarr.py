"""Zarr arrays and groups, formats 2 and 3."""

import base64
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from multimode.sources.base import Source, regular_chunks, tiles
from multimode.sources.catalog import Entry, open_entry
from multimode.sources.conventions import coordinate, described_by, unpacked
from multimode.sources.limits import absent_chunks, check_chunks, reading
from multimode.sources.options import Options
from multimode.sources.zarr_chunks import chunk_reader
from multimode.support.files import ReadError, StrPath
from multimode.support.memory import available_cores
from multimode.support.optional import require
from multimode.support.types import Array, Ranges, Shape, extents

_MOST_THREADS = 8
_WORTH_A_THREAD = 2**16
"""Bytes in a local chunk, below which handing it to a thread costs more than decoding it."""


class ZarrSource(Source):
    """A Zarr array's values as stored. It pickles as the address of its store.

    Parameters
    ----------
    absent
        What a chunk that the store lacks holds: "fill", "missing", or None to refuse it.
    """

    def __init__(self, array: Any, name: str, absent: str | None = "fill") -> None:
        check_chunks(name, array.shape, array.chunks)
        self.reader, self.absent = chunk_reader(array), absent
        self.chunk_bytes: int = prod(array.chunks) * array.dtype.itemsize
        self.threads = _MOST_THREADS  # they mostly wait for a remote store
        if self.reader.folder:
            worth = self.chunk_bytes >= _WORTH_A_THREAD
            self.threads = min(_MOST_THREADS, available_cores()) if worth else 1
        super().__init__(
            array.shape,
            np.result_type(array.dtype, 1.0) if absent == "missing" else array.dtype,
            name=name,
            chunks=regular_chunks(array.shape, array.chunks),
            layout=range(array.ndim)[:: -1 if self.reader.order == "F" else 1],
        )

    def read(self, ranges: Ranges) -> Array:
        pieces, order = tiles(ranges, self.reader.shape), self.reader.order
        tables: dict[str, Any] = {}
        if len(pieces) == 1:
            return np.asarray(self._piece(*pieces[0][:2], tables), self.dtype, order)
        block = np.empty(extents(ranges), self.dtype, order)

        def copy(share: list[tuple[Shape, Ranges, Ranges]]) -> None:
            for index, inside, within in share:
                block[within] = self._piece(index, inside, tables)

        if (lanes := self._lanes(block.shape)) == 1:
            copy(pieces)
        else:
            with ThreadPoolExecutor(lanes) as pool:
                list(pool.map(copy, [pieces[lane::lanes] for lane in range(lanes)]))
        return block

    def read_bytes(self, extents: Shape) -> int:
        met = [-(-(n - 1) // side) + 1 for n, side in zip(extents, self.reader.shape, strict=True)]
        listed = prod(met) * (400 + 16 * prod(self.reader.per_shard))  # and their shards' tables
        decoded = self._lanes(extents) * self.reader.copies * self.chunk_bytes
        return prod(extents) * self.dtype.itemsize + decoded + listed

    def check_last_chunk(self) -> None:
        """Refuse at once a store whose writing stopped early, as the first read of it would."""
        last = tuple((n - 1) // side for n, side in zip(self.shape, self.reader.shape, strict=True))
        with reading(self.name):
            if (
                self.absent is None
                and self.nbytes
                and not self.reader.exists(self.reader.key(last))
            ):
                self._absent(last)

    def _lanes(self, extents: Shape) -> int:
        """How many threads share a block: few enough that their chunks take less than it does."""
        return max(1, min(self.threads, prod(extents) // (2 * prod(self.reader.shape))))

    def _piece(self, index: Shape, inside: Ranges, tables: dict[str, Any]) -> Array:
        """The values at `inside` of the chunk at `index`."""
        with reading(f"{self.name} (chunk {self.reader.key(index)})"):
            if (piece := self.reader.read(index, inside, tables)) is not None:
                return piece
            return np.full(extents(inside), self._absent(index), self.dtype, self.reader.order)

    def _absent(self, index: Shape) -> Any:
        """The value of the cells of a chunk that is not there."""
        array = self.reader.array
        if not self.reader.exists("zarr.json" if array.metadata.zarr_format == 3 else ".zarray"):
            raise ReadError(
                f"Cannot read {self.name}: {array.store_path} is not there. It was moved or "
                "deleted, or this machine does not see it; on a cluster, every worker must."
            )
        if self.absent is None:
            raise absent_chunks(self.name, f"chunk {index}", self.reader.fill)
        return np.nan if self.absent == "missing" else self.reader.fill


def from_zarr(node: Any) -> Source:
    """An open array, or the one tensor of an open group."""
    name = str(node.store_path)
    return open_entry(name, _node_entries(node, name, "fill"))


@contextmanager
def zarr_entries(path: StrPath, options: Options) -> Iterator[list[Entry]]:
    """The array at `path`, or every array of the group there."""
    remote = "://" in str(path)
    if remote:
        require("fsspec", "Reading a URL", package='"fsspec[http]"')
    with reading(path):
        try:
            node = zarr.open(str(path) if remote else Path(path), mode="r")
        except FileNotFoundError:
            node = None
    if node is None:
        raise ValueError(
            f"{path} is no Zarr store: it has no zarr.json, .zarray or .zgroup. "
            "To join several files, give a pattern such as 'folder/*.nc'."
        )
    yield _node_entries(node, str(path), options.absent)


def _node_entries(node: Any, name: str, absent: str | None) -> list[Entry]:
    arrays = {"": node}
    if not hasattr(node, "shape"):
        with reading(name), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Object at .* is not recognized")
            members = dict(node.members(max_depth=None))
        arrays = {key: members[key] for key in sorted(members) if hasattr(members[key], "shape")}
    described = described_by(array.attrs for array in arrays.values())
    return [
        _entry(key, array, name, absent, key.rpartition("/")[2] in described)
        for key, array in arrays.items()
    ]


def _entry(key: str, array: Any, name: str, absent: str | None, auxiliary: bool) -> Entry:
    attributes = dict(array.attrs)
    dims = attributes.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
    named = dims and all(dims) and len(dims) == array.ndim

    def source() -> Source:
        _refuse_pickle(array, name)
        fill = array.fill_value
        if isinstance(marker := attributes.get("_FillValue"), str):  # xarray's form, in format 3
            with reading(name):
                attributes["_FillValue"] = np.frombuffer(base64.b64decode(marker), "<f8")
        elif "_ARRAY_DIMENSIONS" in attributes and (fill or "scale_factor" in attributes):
            # In format 2. A fill of 0 is a default, except that it often marks packed cells.
            attributes.setdefault("_FillValue", fill)
        markers = [attributes.get(key, ()) for key in ("_FillValue", "missing_value")]
        declared = fill is not None and (fill != fill or any(fill in np.ravel(m) for m in markers))
        stored = ZarrSource(array, name, "fill" if declared else absent)
        stored.check_last_chunk()
        return unpacked(stored, attributes)

    def values() -> Array:
        _refuse_pickle(array, name)
        with reading(name):
            stored = np.asarray(array[...])
        return coordinate(stored, attributes)

    dims = tuple(map(str, dims)) if dims and named else None
    return Entry(key, array.shape, array.dtype, source, values, dims, auxiliary)


def _refuse_pickle(array: Any, name: str) -> None:
    """A store may name any codec of numcodecs, at any depth, and one of them unpickles."""
    metadata = array.metadata.to_dict()
    if "pickle" in str([metadata.get(key) for key in ("codecs", "filters", "compressor")]):
        raise ValueError(f"{name} holds pickles, which could run code. Save it with other codecs.")
