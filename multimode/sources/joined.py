"""Several files as one tensor."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np

from multimode.sources.base import Source, overlaps
from multimode.sources.labels import Labels
from multimode.support.text import format_shape
from multimode.support.types import Array, Ranges, Shape, extents
from multimode.support.warnings import warn

_MODEL_DATE = re.compile(r"\d{4}-\d\d-\d\dT")
"""How dates of a model calendar start. They are text, which sorts as they do."""


class JoinedSource(Source):
    """Sources laid end to end along `mode`. Each end of one is an edge between chunks."""

    def __init__(self, parts: Sequence[Source], mode: int, labels: Labels) -> None:
        self.parts, self.mode = list(parts), mode
        self.lengths = [part.shape[mode] for part in parts]
        first = parts[0]
        shape = list(first.shape)
        shape[mode] = sum(self.lengths)
        chunks = None
        if chunked := [part.chunks for part in parts if part.chunks]:
            along = (part.chunks[mode] if part.chunks else (part.shape[mode],) for part in parts)
            joined = tuple(length for lengths in along for length in lengths if length)
            chunks = (*chunked[0][:mode], joined, *chunked[0][mode + 1 :])
        super().__init__(
            shape,
            np.result_type(*(part.dtype for part in parts)),
            name=f"{first.name} and {len(parts) - 1} more",
            chunks=chunks,
            layout=first.layout,
            labels=labels,
        )

    def read(self, ranges: Ranges) -> Array:
        def piece(index: int, inside: slice) -> Array:
            spans = (*ranges[: self.mode], inside, *ranges[self.mode + 1 :])
            return np.asarray(self.parts[index].read(spans), self.dtype)

        met = list(overlaps(self.lengths, ranges[self.mode]))
        if len(met) == 1:
            return piece(*met[0][:2])
        shape = extents(ranges)
        block = np.empty([shape[mode] for mode in self.layout], self.dtype)
        block = block.transpose(np.argsort(self.layout))
        for index, inside, within in met:
            block[(slice(None),) * self.mode + (within,)] = piece(index, inside)
        return block

    def read_bytes(self, extents: Shape) -> int:
        def one(part: Source) -> int:
            shape = tuple(map(min, extents, part.shape))
            cast = prod(shape) * self.dtype.itemsize * (part.dtype != self.dtype)
            return part.read_bytes(shape) + cast

        return prod(extents) * self.dtype.itemsize + max(map(one, self.parts))


def join_sources(parts: Sequence[Source], along: int | str | None, *, sort: bool) -> Source:
    """Join `parts` along a mode: by default the one whose coordinates differ among them.

    With `sort`, they are put in the order of those coordinates, if these are numbers or dates.
    """
    first = parts[0]
    _check_quantities(parts, sort)
    for part in parts:
        if (part.ndim, part.labels.dims) != (first.ndim, first.labels.dims):
            raise ValueError(
                f"Cannot join {_sketch(first)} and {_sketch(part)}: their modes differ."
            )
    differing = {mode: p for mode in range(first.ndim) for p in parts if _differ(first, p, mode)}
    if along is None and len(differing) != 1:
        raise ValueError(
            f"Say along which mode to join {_sketch(first)} and the other files: "
            f"join={(first.labels.dims or [0])[0]!r}."
        )
    mode = next(iter(differing)) if along is None else first.labels.mode(along, first.ndim)
    for other in differing.keys() - {mode}:
        name = first.labels.dims[other] if first.labels.dims else other
        raise ValueError(
            f"Cannot join {_sketch(first)} and {_sketch(differing[other])}: their sizes or "
            f"coordinates differ along mode {name!r} too."
        )
    coords = dict(first.labels.coords)
    dim = first.labels.dims[mode] if first.labels.dims else ""
    coords.pop(dim, None)
    if all(dim in part.labels.coords for part in parts):
        parts = _in_order([part for part in parts if part.shape[mode]] or parts, dim, sort)
        coords[dim] = np.concatenate([part.labels.coords[dim] for part in parts])
    labels = Labels(first.labels.dims, coords)
    for part in parts:
        part.labels = Labels()  # each would otherwise travel with its own copy of the grid
    return JoinedSource(parts, mode, labels)


def _check_quantities(parts: Sequence[Source], matched: bool) -> None:
    """Arrays of different names may be different quantities, which a pattern catches unawares."""
    named = {part.quantity.casefold(): part for part in parts if part.quantity}
    if len(named) > 1:
        one, other, *_ = named.values()
        found = f"{one.name} holds {one.quantity!r}, but {other.name} holds {other.quantity!r}"
        if matched:
            raise ValueError(
                f"{found}. Narrow the pattern, or give the files as a list to join them anyway."
            )
        warn(f"{found}; they are joined as one quantity.", UserWarning)


def _in_order(parts: Sequence[Source], dim: str, sort: bool) -> Sequence[Source]:
    coordinates = [part.labels.coords[dim] for part in parts]
    kinds = {"f" if values.dtype.kind in "iu" else values.dtype.kind for values in coordinates}
    if len(kinds) > 1:
        raise ValueError(f"Cannot join {parts[0].name} and the others: {dim!r} differs in type.")
    filled = [values for values in coordinates if values.size]
    dates = kinds == {"M"} or all(_MODEL_DATE.match(str(values[0])) for values in filled)
    if filled and (dates or kinds == {"f"}):
        falling = any(values[0] > values[-1] for values in filled)
        ordered = sorted(parts, key=lambda part: part.labels.coords[dim][0], reverse=falling)
        if sort:
            parts = ordered
        elif dates and ordered != list(parts):  # a shell puts sst_10.nc before sst_2.nc
            warn(
                f"The files are joined as listed, which is not in the order of {dim!r}. "
                "A pattern in quotes, such as '*.nc', is joined in that order.",
                UserWarning,
            )
    for one, other in pairwise(parts) if sort else ():
        if (shared := np.intersect1d(one.labels.coords[dim], other.labels.coords[dim])).size:
            raise ValueError(
                f"{one.name} and {other.name} both hold {dim}={shared[0]}. Leave one out, "
                "or give the files as a list to join them as they are."
            )
    return parts


def _differ(one: Source, other: Source, mode: int) -> bool:
    dim = one.labels.dims[mode] if one.labels.dims else ""
    mine, theirs = one.labels.coords.get(dim), other.labels.coords.get(dim)
    if one.shape[mode] != other.shape[mode] or mine is None or theirs is None:
        return one.shape[mode] != other.shape[mode]
    if mine.dtype != theirs.dtype and mine.dtype.kind == theirs.dtype.kind == "f":
        mine, theirs = mine.astype(np.float32), theirs.astype(np.float32)
    return not np.array_equal(mine, theirs)


def _sketch(source: Source) -> str:
    dims = f": {', '.join(source.labels.dims)}" if source.labels.dims else ""
    return f"{source.name} ({format_shape(source.shape)}{dims})"
