"""A Zarr array's chunks, fetched one by one.

Only so can an absent chunk be told from one full of the fill value, and the number of chunks
that are in memory at once be bounded.
"""

from math import prod
from os import SEEK_END, SEEK_SET
from pathlib import Path
from typing import Any, Literal

import numcodecs  # type: ignore[import-untyped]
import numpy as np
from zarr import Array as ZarrArray
from zarr import AsyncArray
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.core.sync import sync
from zarr.storage import LocalStore, StorePath

from multimode.support.types import Array, Ranges, Shape

_USUAL_CODECS = {"zstd", "blosc", "gzip", "crc32c"}
_NO_CHUNK = 2**64 - 1


class ChunkReader:
    """Chunks as Zarr itself decodes them, which suits every codec.

    Attributes
    ----------
    copies
        How many times a chunk's size reading it may take.
    """

    copies = 6

    def __init__(self, array: Any) -> None:
        self.folder: Path | None = None
        if type(array.store) is LocalStore:  # so that it is found from any working folder
            store = LocalStore(array.store.root.absolute(), read_only=True)
            array = ZarrArray(AsyncArray(array.metadata, StorePath(store, array.path)))
            self.folder = store.root / array.path
        self.array = array
        self.shape: Shape = array.chunks
        self.per_shard = tuple(np.floor_divide(array.shards or array.chunks, array.chunks).tolist())
        self.fill = array.dtype.type(0) if array.fill_value is None else array.fill_value
        fortran = array.metadata.zarr_format == 2 and array.metadata.order == "F"
        self.order: Literal["C", "F"] = "F" if fortran else "C"

    def read(self, index: Shape, inside: Ranges, tables: dict[str, Any]) -> Array | None:
        """The values at `inside` of the chunk at `index`, or None if it is absent.

        `tables` keeps the shards' tables of contents from one call to the next.
        """
        spans = zip(index, self.shape, inside, strict=True)
        piece = self.array[tuple(slice(i * n + s.start, i * n + s.stop) for i, n, s in spans)]
        # Zarr fills in an absent chunk silently, so ask whenever a piece starts that way.
        doubtful = np.array_equal(np.asarray(piece).flat[0], self.fill, equal_nan=True)
        return None if doubtful and not self.exists(self.key(index)) else np.asarray(piece)

    def key(self, index: Shape) -> str:
        """The name of the object that holds a chunk."""
        shard = tuple(i // count for i, count in zip(index, self.per_shard, strict=True))
        return str(self.array.metadata.encode_chunk_key(shard))

    def exists(self, key: str) -> bool:
        if self.folder:
            return (self.folder / key).is_file()
        return bool(sync((self.array.store_path / key).exists()))


class DirectReader(ChunkReader):
    """Chunks decoded in the reader's thread, which spares Zarr's one event loop and two copies."""

    def __init__(self, array: Any, codecs: list[Any], stored: np.dtype[Any]) -> None:
        super().__init__(array)
        self.codecs, self.stored = codecs, stored
        # These two write straight into their result; other codecs grow theirs, or widen values.
        lean = all(codec.codec_id in ("zstd", "blosc") for codec in codecs)
        self.copies = 1 + len(codecs) * (1 if lean else 3)

    def read(self, index: Shape, inside: Ranges, tables: dict[str, Any]) -> Array | None:
        data: Any = self._packed(index, tables)
        if data is None:
            return None
        for codec in self.codecs:
            # Blosc trusts the length in its header, and would read past a truncated chunk's end.
            if codec.codec_id == "blosc" and int.from_bytes(data[12:16], "little") != len(data):
                raise ValueError("its length is not the one that it declares")
            data = codec.decode(data)
        values = np.frombuffer(data, self.stored).reshape(self.shape, order=self.order)
        return np.asarray(values[inside])

    def _packed(self, index: Shape, tables: dict[str, Any]) -> Array | None:
        key = self.key(index)
        if not self.array.shards:
            return self._fetch(key)
        if key not in tables:
            tables[key] = self._table(key)
        if tables[key] is None:
            return None
        start, length = tables[key][tuple(np.mod(index, self.per_shard))].tolist()
        return None if start == _NO_CHUNK else self._fetch(key, start, length)

    def _table(self, key: str) -> Array | None:
        """The start and length of each chunk of a shard, which ends with them and a checksum."""
        length = 16 * prod(self.per_shard) + 4
        if (data := self._fetch(key, -length, length)) is None:
            return None
        table = numcodecs.get_codec({"id": "crc32c"}).decode(data)
        return np.frombuffer(table, "<u8").reshape(*self.per_shard, 2)

    def _fetch(self, key: str, start: int = 0, length: int = -1) -> Array | None:
        """An object's bytes, if it is there. A negative `start` counts from its end."""
        if self.folder is None:
            part = (
                SuffixByteRequest(length) if start < 0 else RangeByteRequest(start, start + length)
            )
            found = sync((self.array.store_path / key).get(byte_range=None if length < 0 else part))
            return None if found is None else np.asarray(found.as_numpy_array())
        try:
            with open(f"{self.folder}/{key}", "rb", buffering=0) as file:
                file.seek(max(start, -file.seek(0, SEEK_END)), SEEK_END if start < 0 else SEEK_SET)
                return np.fromfile(file, np.uint8, length)
        except FileNotFoundError:
            return None


def chunk_reader(array: Any) -> ChunkReader:
    """The fastest reader that knows the array's codecs."""
    if array.metadata.zarr_format == 2:
        codecs = [*array.compressors, *reversed(array.filters)]
        return DirectReader(array, codecs, array.dtype)
    steps = [codec.to_dict() for codec in array.metadata.codecs]
    if array.shards:
        shard = steps[0]["configuration"]
        table = [step["name"] for step in shard["index_codecs"]]
        usual = table == ["bytes", "crc32c"] and _endian(shard["index_codecs"][0]) == "little"
        if not usual or shard["index_location"] != "end":
            return ChunkReader(array)
        steps = shard["codecs"]
    serializer, *names = (step["name"] for step in steps)
    if serializer != "bytes" or not _USUAL_CODECS.issuperset(names):
        return ChunkReader(array)
    codecs = [numcodecs.get_codec({"id": name}) for name in reversed(names)]
    return DirectReader(array, codecs, array.dtype.newbyteorder(_endian(steps[0])))


def _endian(serializer: Any) -> Any:
    return serializer.get("configuration", {}).get("endian", "little")
