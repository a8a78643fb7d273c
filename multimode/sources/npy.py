"""NumPy's .npy and .npz formats, read one block at a time."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from multimode.sources.arrays import ArraySource
from multimode.sources.base import Source
from multimode.sources.catalog import Entry
from multimode.sources.limits import check_declared, check_fits, check_length, reading
from multimode.sources.options import Options
from multimode.support.files import ReadError, StrPath
from multimode.support.types import Array, Ranges, Shape, extents


class RawSource(Source):
    """Uncompressed values that lie in a file from `offset` on, in C or Fortran order.

    Blocks are read rather than memory-mapped: mapped pages would count as resident memory,
    and a file that shrinks under a map kills the process.
    """

    def __init__(self, path: StrPath, shape: Shape, dtype: Any, offset: int, fortran: bool) -> None:
        layout = range(len(shape))[:: -1 if fortran else 1]
        super().__init__(shape, dtype, name=str(path), layout=layout)
        self.path, self.offset = Path(path).absolute(), offset
        check_length(path, offset + self.nbytes, self.path.stat().st_size)

    def read(self, ranges: Ranges) -> Array:
        block = np.empty(extents(tuple(ranges[mode] for mode in self.layout)), self.dtype)
        if block.size:
            positions = self.runs(ranges)
            runs = block.reshape(len(positions), -1).view(np.uint8)
            with reading(self.name), self.path.open("rb") as file:
                for position, run in zip(positions, runs, strict=True):
                    file.seek(position)
                    if file.readinto(run.data) < run.size:
                        raise ReadError(f"{self.name} is truncated: it shrank while being read.")
        return block.transpose(self.layout)

    def read_bytes(self, extents: Shape) -> int:
        cut = [axis for axis, mode in enumerate(self.layout) if extents[mode] < self.shape[mode]]
        runs = prod(extents[mode] for mode in self.layout[: max(cut, default=0)])
        return super().read_bytes(extents) + 96 * (runs - 1)  # their positions, as Python ints

    def runs(self, ranges: Ranges) -> list[int]:
        """The byte positions at which the block's contiguous runs start, in storage order."""
        sizes = [self.shape[mode] for mode in self.layout]
        spans = [range(ranges[mode].start, ranges[mode].stop) for mode in self.layout]
        cut = max((axis for axis, span in enumerate(spans) if len(span) < sizes[axis]), default=0)
        spans[cut:] = [span[:1] for span in spans[cut:]]
        strides = [prod(sizes[axis + 1 :]) * self.dtype.itemsize for axis in range(len(sizes))]
        steps = [
            [index * stride for index in span] for span, stride in zip(spans, strides, strict=True)
        ]
        return [self.offset + sum(step) for step in product(*steps)]


def open_npy(path: StrPath) -> RawSource:
    """Open a .npy file without reading its values."""
    with reading(path), Path(path).open("rb") as file:
        shape, fortran, dtype = _read_header(file)
        offset = file.tell()
    check_declared(path, shape, dtype.itemsize)
    return RawSource(path, shape, dtype, offset, fortran)


@contextmanager
def npy_entries(path: Path, options: Options) -> Iterator[list[Entry]]:
    """The one array of a .npy file."""
    yield [Entry.of(open_npy(path))]


@contextmanager
def npz_entries(path: Path, options: Options) -> Iterator[list[Entry]]:
    """The arrays of a .npz file. Only those that are not compressed can be read lazily."""
    with reading(path):
        archive = ZipFile(path)
    with archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        yield [_member_entry(path, archive, member) for member in members]


def _member_entry(path: Path, archive: ZipFile, member: ZipInfo) -> Entry:
    with reading(path), archive.open(member) as file:
        shape, fortran, dtype = _read_header(file)
        header = file.tell()

    def values() -> Array:
        check_fits(path, prod(shape) * dtype.itemsize)
        with reading(path), archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def source() -> Source:
        check_length(path, header + prod(shape) * dtype.itemsize, member.file_size)
        if member.compress_type != ZIP_STORED:
            return ArraySource(values(), name=str(path))
        with reading(path), path.open("rb") as file:
            file.seek(member.header_offset)
            # A member's values follow 30 bytes that end with the lengths of two further fields.
            start = member.header_offset + 30 + sum(struct.unpack("<26xHH", file.read(30)))
        return RawSource(path, shape, dtype, start + header, fortran)

    return Entry(member.filename.removesuffix(".npy"), shape, dtype, source, values)


def _read_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    major, _ = np.lib.format.read_magic(file)
    if major == 1:
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def from_memmap(array: Any) -> Source:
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
