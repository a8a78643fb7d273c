"""NumPy's .npy format, read one block at a time."""

from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.sources.base import Source
from multimode.support.files import ReadError, StrPath
from multimode.support.text import format_bytes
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
        if (lacking := offset + self.nbytes - self.path.stat().st_size) > 0:
            raise ValueError(f"{path} is truncated: its last {format_bytes(lacking)} are missing.")

    def read(self, ranges: Ranges) -> Array:
        block = np.empty(extents(tuple(ranges[mode] for mode in self.layout)), self.dtype)
        if block.size:
            positions = self.runs(ranges)
            runs = block.reshape(len(positions), -1).view(np.uint8)
            with self.path.open("rb") as file:
                for position, run in zip(positions, runs, strict=True):
                    file.seek(position)
                    if file.readinto(run) < run.size:
                        raise ReadError(f"{self.name} is truncated: it shrank while being read.")
        return block.transpose(self.layout)

    def runs(self, ranges: Ranges) -> list[int]:
        """The byte positions at which the block's contiguous runs start, in storage order."""
        sizes = [self.shape[mode] for mode in self.layout]
        spans = [range(ranges[mode].start, ranges[mode].stop) for mode in self.layout]
        cut = max((axis for axis, span in enumerate(spans) if len(span) < sizes[axis]), default=0)
        spans[cut:] = [span[:1] for span in spans[cut:]]
        strides = [prod(sizes[axis + 1 :]) * self.dtype.itemsize for axis in range(len(sizes))]
        steps = [[index * stride for index in span] for span, stride in zip(spans, strides, strict=True)]
        return [self.offset + sum(step) for step in product(*steps)]


def open_npy(path: StrPath) -> RawSource:
    """Open a .npy file without reading its values."""
    with Path(path).open("rb") as file:
        try:
            major, _ = np.lib.format.read_magic(file)
            read_header = getattr(np.lib.format, f"read_array_header_{min(major, 2)}_0")
            shape, fortran, dtype = read_header(file)
        except ValueError as error:
            raise ValueError(f"{path} is not a readable .npy file: {error}.") from error
        return RawSource(path, shape, dtype, file.tell(), fortran)
