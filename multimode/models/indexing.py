"""NumPy's indexing for values that can only be made one box at a time."""

from operator import index as as_integer
from typing import Any

import numpy as np

from multimode.support.types import Ranges, Shape


def split_index(key: Any, shape: Shape) -> tuple[Ranges, tuple[Any, ...]]:
    """The ranges that `key` touches, with positive steps, and the index that applies to them."""
    keys = list(key) if isinstance(key, tuple) else [key]
    ellipses = [at for at, one in enumerate(keys) if one is Ellipsis]
    spare = len(shape) - sum(one is not None and one is not Ellipsis for one in keys)
    if spare < 0 or len(ellipses) > 1:
        raise IndexError(f"Too many indices for a model of shape {shape}.")
    at = ellipses[0] if ellipses else len(keys)
    keys[at : at + 1] = [slice(None)] * spare
    ranges: list[slice] = []
    within: list[Any] = []
    for one in keys:
        if one is not None:
            span, one = _split_one(one, shape[len(ranges)], len(ranges))
            ranges.append(span)
        within.append(one)
    return tuple(ranges), tuple(within)


def lengths(ranges: Ranges) -> Shape:
    """The shape of the values at `ranges`, which may have steps."""
    return tuple(len(range(span.start, span.stop, span.step or 1)) for span in ranges)


def _split_one(key: Any, size: int, mode: int) -> tuple[slice, Any]:
    if isinstance(key, slice):
        picked = range(size)[key]
        direction = 1 if picked.step > 0 else -1
        rising = picked[::direction]
        span = slice(rising[0], rising[-1] + 1, rising.step) if rising else slice(0, 0)
        return span, slice(None, None, direction)
    positions = np.asarray(key)
    if positions.dtype.kind == "b" and positions.shape == (size,):
        positions = np.flatnonzero(positions)
    if not positions.size:
        return slice(0, 0), positions.astype(int)
    if positions.dtype.kind not in "iu":
        raise IndexError(f"Index mode {mode} by whole numbers, a slice or a mask; not {key!r}.")
    if positions.min() < -size or positions.max() >= size:
        raise IndexError(f"Index {key} is out of range for mode {mode}, of size {size}.")
    positions = positions.astype(np.intp) % size
    first = as_integer(positions.min())
    return slice(first, as_integer(positions.max()) + 1), positions - first
