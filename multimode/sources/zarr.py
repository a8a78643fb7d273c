"""Zarr arrays and groups, formats 2 and 3."""

import base64
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.sources.base import Source, regular_chunks, tiles
from multimode.sources.catalog import Entry, open_entry
from multimode.sources.conventions import coordinate, described_by, unpacked
from multimode.sources.limits import absent_chunks, check_chunks, check_declared, reading
from multimode.sources.options import Options
from multimode.support.files import ReadError, StrPath
from multimode.support.optional import require
from multimode.support.types import Array, Ranges, Shape, extents

_MOST_THREADS = 8
_WORTH_A_THREAD = 2**16
"""Bytes in a local chunk, below which handing it to a thread costs more than decoding it."""


class ZarrSource(Source):
    """A Zarr array's values as stored. It pickles as the address of its store.

    Chunks are fetched one by one, since only so can an absent one be told from one full of
    the fill value, and the number that are in memory at once be bounded.

    Parameters
    ----------
    absent
        What a chunk that the store lacks holds: "fill", "missing", or None to refuse it.
    """

    def __init__(self, array: Any, name: str, absent: str | None = "fill") -> None:
        import zarr

        check_declared(name, array.shape, array.dtype.itemsize)
        check_chunks(name, array.shape, array.chunks)
        self.folder = None
        if type(array.store) is zarr.storage.LocalStore:
            store = zarr.storage.LocalStore(array.store.root.absolute(), read_only=True)
            place = zarr.storage.StorePath(store, array.path)
            array = zarr.Array(zarr.AsyncArray(array.metadata, place))
            self.folder = store.root / array.path
        self.array, self.absent = array, absent
        self.fill = array.dtype.type(0) if array.fill_value is None else array.fill_value
        self.tile = array.shards or array.chunks  # what one stored object holds
        self.codecs = _direct_codecs(array) if self.folder else None
        self.threads = min(_MOST_THREADS, (self.folder and os.cpu_count()) or _MOST_THREADS)
        fortran = array.metadata.zarr_format == 2 and array.metadata.order == "F"
        self.order: Any = "F" if fortran else "C"
        super().__init__(
            array.shape,
            np.result_type(array.dtype, 1.0) if absent == "missing" else array.dtype,
            name=name,
            chunks=regular_chunks(array.shape, array.chunks),
            layout=range(array.ndim)[:: -1 if fortran else 1],
        )

    def read(self, ranges: Ranges) -> Array:
        pieces = tiles(ranges, self.tile)
        if len(pieces) == 1:
            return np.asarray(self._piece(*pieces[0][:2]), self.dtype, self.order)
        block = np.empty(extents(ranges), self.dtype, self.order)

        def copy(share: list[tuple[Shape, Ranges, Ranges]]) -> None:
            for index, inside, within in share:
                block[within] = self._piece(index, inside)

        if (lanes := self._lanes(block.shape)) == 1:
            copy(pieces)
        else:
            with ThreadPoolExecutor(lanes) as pool:
                list(pool.map(copy, [pieces[lane::lanes] for lane in range(lanes)]))
        return block

    def read_bytes(self, extents: Shape) -> int:
        chunk = prod(self.array.chunks)
        if self.codecs is not None:
            each = 2 * chunk  # packed and unpacked
        elif not self.array.shards:
            each = 4 * chunk  # Zarr also copies it twice
        else:  # Zarr fetches all the chunks that it needs from a shard, then decodes ten at a time
            met = prod(
                min(-(-(extent - 1) // step) + 1, side // step)
                for extent, step, side in zip(extents, self.array.chunks, self.tile, strict=True)
            )
            each = (3 * met + 2 * min(met, 10)) * chunk
        count = prod(map(lambda extent, side: extent // side + 1, extents, self.tile))
        return (prod(extents) + self._lanes(extents) * each) * self.dtype.itemsize + 300 * count

    def check_last_chunk(self) -> None:
        """Refuse at once a store whose writing stopped early, as the first read of it would."""
        last = tuple((size - 1) // side for size, side in zip(self.shape, self.tile, strict=True))
        if self.nbytes and not self._exists(key := self.array.metadata.encode_chunk_key(last)):
            self._absent(key)

    def _lanes(self, extents: Shape) -> int:
        """How many threads share a block: few enough that their chunks take less than it does."""
        if self.codecs is not None and prod(self.tile) * self.dtype.itemsize < _WORTH_A_THREAD:
            return 1
        return int(max(1, min(self.threads, prod(extents) // (2 * prod(self.tile)))))

    def _piece(self, index: Shape, inside: Ranges) -> Array:
        """The values at `inside` of the chunk or shard at `index`."""
        key = self.array.metadata.encode_chunk_key(index)
        with reading(f"{self.name} (chunk {key})"):
            if self.codecs is not None:
                if (chunk := self._decode(key)) is not None:
                    return chunk[(*inside, ...)]
            else:
                spans = zip(index, self.tile, inside, strict=True)
                ranges = tuple(slice(i * n + s.start, i * n + s.stop) for i, n, s in spans)
                piece = np.asarray(self.array[ranges])
                # Zarr fills in an absent chunk silently, so ask whenever a piece starts that way.
                if not np.array_equal(piece.flat[0], self.fill, True) or self._exists(key):
                    return piece
        return np.full(extents(inside), self._absent(key), self.dtype, self.order)

    def _decode(self, key: str) -> Array | None:
        assert self.codecs is not None
        try:
            data: Any = np.fromfile(f"{self.folder}/{key}", np.uint8)
        except FileNotFoundError:
            return None
        for codec in self.codecs:
            data = codec.decode(data)
        return np.frombuffer(data, self.array.dtype).reshape(self.tile, order=self.order)

    def _absent(self, key: str) -> Any:
        """The value of the cells of a chunk that is not there."""
        if not self._exists("zarr.json" if self.array.metadata.zarr_format == 3 else ".zarray"):
            raise ReadError(
                f"Cannot read {self.name}: {self.array.store_path} is not there. It was moved or "
                "deleted, or this machine does not see it; on a cluster, every worker must."
            )
        if self.absent is None:
            raise absent_chunks(self.name, f"chunk {key}", self.fill)
        return np.nan if self.absent == "missing" else self.fill

    def _exists(self, key: str) -> bool:
        if self.folder:
            return bool((self.folder / key).is_file())
        from zarr.core.sync import sync

        with reading(self.name):
            return bool(sync((self.array.store_path / key).exists()))


def _direct_codecs(array: Any) -> list[Any] | None:
    """The codecs that turn a chunk's file into its values, if the array has only the usual ones.

    Decoding in the reader's own thread spares Zarr's event loop, which all threads would
    share, and two copies.
    """
    import numcodecs

    if array.filters:
        return None
    if array.metadata.zarr_format == 2:
        return list(array.compressors)
    serializer, *compressors = (codec.to_dict() for codec in array.metadata.codecs)
    little = serializer.get("configuration", {}).get("endian", "little") == "little"
    names = [compressor["name"] for compressor in reversed(compressors)]
    usual = serializer["name"] == "bytes" and set(names) <= {"zstd", "blosc", "gzip"}
    if usual and little and array.dtype == array.dtype.newbyteorder("<"):
        return [numcodecs.get_codec({"id": name}) for name in names]
    return None


def from_zarr(node: Any) -> Source:
    """An open array, or the one tensor of an open group."""
    name = str(node.store_path)
    return open_entry(name, _node_entries(node, name, "fill"))


@contextmanager
def zarr_entries(path: StrPath, options: Options) -> Iterator[list[Entry]]:
    """The array at `path`, or every array of the group there."""
    import zarr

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
        fill = array.fill_value
        if isinstance(marker := attributes.get("_FillValue"), str):  # xarray's form, in format 3
            with reading(name):
                attributes["_FillValue"] = np.frombuffer(base64.b64decode(marker), "<f8")
        elif "_ARRAY_DIMENSIONS" in attributes and fill:  # in format 2; a fill of 0 is a default
            attributes.setdefault("_FillValue", fill)
        markers = [attributes.get(key) for key in ("_FillValue", "missing_value")]
        declared = fill is not None and (fill != fill or any(fill in np.ravel(m) for m in markers))
        stored = ZarrSource(array, name, "fill" if declared else absent)
        stored.check_last_chunk()
        return unpacked(stored, attributes)

    def values() -> Array:
        with reading(name):
            stored = np.asarray(array[...])
        return coordinate(stored, attributes)

    dims = tuple(map(str, dims)) if dims and named else None
    return Entry(key, array.shape, array.dtype, source, values, dims, auxiliary)
