"""Type names used throughout."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
"""A NumPy array: everything small is one."""

Block = Any
"""Part of a tensor, in the backend's own array type."""

Shape = tuple[int, ...]

Ranges = tuple[slice, ...]
"""Where a block lies: one ``slice(start, stop)`` per axis, with both ends given and no step."""

Chunks = tuple[tuple[int, ...], ...]
"""The lengths of the chunks along each mode, as Dask writes them."""


def full_ranges(shape: Shape) -> Ranges:
    """The ranges that cover all of `shape`."""
    return tuple(slice(0, size) for size in shape)


def extents(ranges: Ranges) -> Shape:
    """The shape of the block at `ranges`."""
    return tuple(span.stop - span.start for span in ranges)
