"""A copy of a chunked tensor on disk, from which blocks of any shape can be read."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from multimode.backends.base import Backend
from multimode.backends.kernel import Kernel
from multimode.backends.views import Stored
from multimode.sources import RawSource, Source
from multimode.support.files import StrPath
from multimode.support.text import format_bytes
from multimode.support.types import Array, Block, Ranges, extents


class ScratchSource(RawSource):
    """Room for the values of `original`, in a file in `folder` that has no name.

    The system frees such a file when it is closed, even by the death of the process.
    """

    def __init__(self, original: Stored, folder: StrPath | None) -> None:
        like = original.source
        Source.__init__(self, like.shape, original.dtype, name=like.name, layout=like.layout)
        self.offset, self.folder = 0, folder or tempfile.gettempdir()
        with self._explained():
            self._file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.raw.close)

    def read(self, ranges: Ranges) -> Array:
        block = np.empty(extents(tuple(ranges[mode] for mode in self.layout)), self.dtype)
        self._transfer(self._file.readinto, ranges, block)
        return block.transpose(np.argsort(self.layout))

    def write(self, ranges: Ranges, block: Array) -> None:
        self._transfer(self._file.write, ranges, np.ascontiguousarray(block.transpose(self.layout)))

    def _transfer(self, move: Callable[[Any], int], ranges: Ranges, stored: Array) -> None:
        positions = self.runs(ranges)
        runs = stored.reshape(len(positions), -1).view(np.uint8)
        with self._lock, self._explained():
            for position, run in zip(positions, runs, strict=True):
                self._file.seek(position)
                move(run.data)
            self._file.flush()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise type(error)(
                f"Cannot keep a scratch copy of {self.name} ({format_bytes(self.nbytes)}) in "
                f"{self.folder}: {error.strerror}. Give another scratch= folder, or more memory=."
            ) from error


class CopyTo(Kernel):
    """Writes each block to `scratch`."""

    def __init__(self, scratch: ScratchSource) -> None:
        self.scratch = scratch

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> int:
        self.scratch.write(ranges, block)
        return 0
