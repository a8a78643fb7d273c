"""What every source of data offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, product
from math import prod
from typing import Any

import numpy as np

from multimode.sources.labels import Labels
from multimode.support.text import format_shape
from multimode.support.types import Array, Block, Chunks, Ranges, Shape, full_ranges


class Source(ABC):
    """A lazy, labelled tensor that is read one block at a time.

    A source over a file pickles as its path and may be read from several threads at once.
    Missing cells read as NaN.

    Attributes
    ----------
    shape, dtype
        Those of the values that `read` returns.
    name
        What messages call it: the path, for a file.
    chunks
        The pieces that the store decodes as a unit, or None if any block can be read alone.
    layout
        The modes from slowest to fastest in storage; reversed for Fortran order.
    labels
        The names of the modes and their coordinates.
    resident
        Whether the values are in this process's memory, so that reading costs nothing.
    quantity
        The name of the array or column that the values come from, if the file gives one.
    """

    resident = False
    quantity = ""

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any,
        *,
        name: str,
        chunks: Chunks | None = None,
        layout: Sequence[int] | None = None,
        labels: Labels | None = None,
    ) -> None:
        self.shape: Shape = tuple(map(int, shape))
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.name = name
        self.chunks = chunks
        self.layout = tuple(range(len(self.shape)) if layout is None else layout)
        self.labels = labels or Labels()
        if self.dtype.kind not in "biufc":
            raise TypeError(f"{name} holds {self.dtype} values; a tensor needs numbers.")

    @abstractmethod
    def read(self, ranges: Ranges) -> Block:
        """The values at `ranges`. They may be a view, so the caller never writes to them."""

    def read_bytes(self, extents: Shape) -> int:
        """A bound on the memory that `read` takes for a block of this shape, result included."""
        if self.resident:
            return 0
        chunk = prod(map(max, self.chunks)) if self.chunks else 0
        return (prod(extents) + 2 * chunk) * self.dtype.itemsize  # a chunk, packed and unpacked

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not self.resident:
            from multimode.support.memory import check_fits

            check_fits(self.shape, self.dtype, f"Give {self.name} to a fit, which reads blocks.")
        return np.array(self.read(full_ranges(self.shape)), dtype=dtype, copy=copy or None)

    def __repr__(self) -> str:
        return f"<{self.name}: {format_shape(self.shape)} {self.dtype}>"


def regular_chunks(shape: Sequence[int], chunk: Sequence[int]) -> Chunks:
    """The chunk lengths when `shape` is tiled by pieces of shape `chunk`."""
    return tuple(
        (step,) * (size // step) + ((size % step,) if size % step or not size else ())
        for size, step in zip(shape, chunk, strict=True)
    )


def overlaps(lengths: Sequence[int], span: slice) -> Iterator[tuple[int, slice, slice]]:
    """The pieces of these `lengths` that `span` meets, when they are laid end to end.

    Yields each one's index, the shared range within the piece, and the same within `span`.
    """
    for index, (start, end) in enumerate(pairwise(accumulate(lengths, initial=0))):
        if start >= span.stop:
            return
        low, high = max(start, span.start), min(end, span.stop)
        if low < high:
            yield (
                index,
                slice(low - start, high - start),
                slice(low - span.start, high - span.start),
            )


def tiles(ranges: Ranges, tile: Sequence[int]) -> list[tuple[Shape, Ranges, Ranges]]:
    """As `overlaps`, for a block and a regular grid of pieces of shape `tile`."""
    axes = []
    for span, step in zip(ranges, tile, strict=True):
        first, stop = span.start // step, -(-span.stop // step)
        shifted = slice(span.start - first * step, span.stop - first * step)
        met = overlaps([step] * (stop - first), shifted)
        axes.append([(first + index, inside, within) for index, inside, within in met])
    return [tuple(zip(*parts, strict=True)) or ((), (), ()) for parts in product(*axes)]
