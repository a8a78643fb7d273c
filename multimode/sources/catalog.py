"""What a file holds, which of it is the tensor, and which labels go with that."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multimode.sources.base import Source
from multimode.sources.labels import Labels, as_coordinate
from multimode.sources.limits import check_declared
from multimode.support.text import format_shape
from multimode.support.types import Array, Shape

Coords = Mapping[Any, str] | Sequence[str | None]
"""The variables that label modes: by a mode's name or number, or one (or None) for each mode."""

_LISTED = 30


@dataclass(frozen=True)
class Variable:
    """An array in a file, or a column of a table.

    Attributes
    ----------
    name
        What `variable=` takes; empty for a file that is just one array.
    dtype
        That of the values as stored, such as ``"int16"``, or ``"text"``.
    dims
        The names of its modes, if the file gives them.
    """

    name: str
    shape: Shape
    dtype: str
    dims: tuple[str, ...] | None = None

    def __str__(self) -> str:
        dims = f" ({', '.join(self.dims)})" if self.dims else ""
        what = f"{format_shape(self.shape) or 'scalar'} {self.dtype}{dims}"
        return f"{self.name}: {what}" if self.name else what


@dataclass(frozen=True)
class Entry:
    """A variable of an open file, and the means to read it.

    Attributes
    ----------
    source, values
        Give it as a tensor that outlives the open file, and whole, as labels.
    auxiliary
        Whether it only describes another variable, as the bounds of grid cells do, or links to one.
    """

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    source: Callable[[], Source]
    values: Callable[[], Array]
    dims: tuple[str, ...] | None = None
    auxiliary: bool = False

    @classmethod
    def of(cls, source: Source, name: str = "") -> Self:
        return cls(name, source.shape, source.dtype, lambda: source, source.__array__)

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biufc"

    @property
    def order(self) -> int:
        return sum(size > 1 for size in self.shape)

    def describe(self) -> Variable:
        kind = "text" if self.dtype.kind in "SUT" else self.dtype.name
        return Variable(self.name, self.shape, kind, self.dims)


def _choose(file: str, entries: Sequence[Entry], variable: str | None) -> Entry:
    """The entry named `variable` or, without one, the only tensor, else the only matrix."""
    if variable is not None:
        entry = _named(file, entries, variable, "variable")
        if not entry.numeric:
            raise TypeError(f"{file} holds {entry.describe()}; a tensor needs numbers.")
        return entry
    numeric = [entry for entry in entries if entry.numeric]
    if not numeric:
        raise ValueError(f"{file} holds no array of numbers.{_listing(entries)}")
    numeric = [entry for entry in numeric if not entry.auxiliary] or numeric
    best = max(map(_standing, numeric))
    first, *others = likely = [entry for entry in numeric if _standing(entry) == best]
    if others:
        raise ValueError(
            f"{file} holds several arrays. Choose one with variable={first.name!r} from:"
            f"{_listing(likely)}"
        )
    return first


def open_entry(
    file: str,
    entries: Sequence[Entry],
    variable: str | None = None,
    dims: Sequence[str] | None = None,
    coords: Coords | None = None,
) -> Source:
    """One of `entries` as a source, labelled by `dims` and `coords` and else by the file."""
    entry = _choose(file, entries, variable)
    check_declared(file, entry.shape, entry.dtype.itemsize)
    ndim = len(entry.shape)
    if dims is not None and not len(dims) == len(set(dims) - {""}) == ndim:
        raise ValueError(f"dims={list(dims)}: {file} needs {ndim} different names, one a mode.")
    vectors = _own_coordinates(entries, entry)
    names = list(dims or entry.dims or ())
    for key, name in _by_mode(file, coords or {}, ndim).items():
        mode = Labels(tuple(names) or None).mode(key, ndim)
        vectors[mode] = vector = _named(file, entries, name, "coords")
        if not _fits(vector, entry.shape[mode]):
            raise ValueError(
                f"coords: {vector.describe()} cannot label mode {key}, which has "
                f"{entry.shape[mode]} positions. Modes are counted from 0."
            )
    if vectors and not names:
        names = [_short(vectors[m].name) if m in vectors else f"mode{m}" for m in range(ndim)]
    # A covariance has one name for two modes, and names must tell modes apart.
    names = [f"{name}_{m}" if name in names[:m] else name for m, name in enumerate(names)]
    source = entry.source()
    source.quantity = _short(entry.name)
    labels = {names[m]: as_coordinate(vectors[m].values()).ravel() for m in sorted(vectors)}
    source.labels = Labels(tuple(names) or None, labels)
    return source


def _standing(entry: Entry) -> tuple[int, int]:
    return min(entry.order, 3), min(len(entry.shape), 3)


def _own_coordinates(entries: Sequence[Entry], entry: Entry) -> dict[int, Entry]:
    """For each mode, the vector that bears its name, in the entry's group or one above."""
    by_name = {other.name: other for other in entries if other is not entry}
    groups = entry.name.split("/")[:-1]
    found = {}
    for mode, dim in enumerate(entry.dims or ()):
        for depth in range(len(groups) + 1):
            vector = by_name.get(posixpath.join(*groups[:depth], dim))
            if vector and _fits(vector, entry.shape[mode]):
                found[mode] = vector
    return found


def _by_mode(file: str, coords: Coords, ndim: int) -> Mapping[Any, str]:
    if isinstance(coords, Mapping):
        return coords
    if isinstance(coords, str) or len(coords) != ndim:
        raise ValueError(
            f"coords={coords!r}: {file} has {ndim} modes. Give a variable's name or None for "
            "each, or a dict such as {1: 'wavelength'}."
        )
    return {mode: name for mode, name in enumerate(coords) if name}


def _fits(vector: Entry, size: int) -> bool:
    return vector.order <= 1 and max(vector.shape, default=1) == size and 0 not in vector.shape


def _named(file: str, entries: Sequence[Entry], name: str, argument: str) -> Entry:
    wanted = str(name).strip("/")
    exact = [entry for entry in entries if entry.name == wanted]
    found = exact or [entry for entry in entries if _short(entry.name) == wanted]
    if len(found) == 1:
        return found[0]
    if [entry.name for entry in entries] == [""]:
        raise ValueError(f"{argument}={name!r}: {file} is one array without a name.")
    problem = "several variables" if found else "no variable"
    raise ValueError(
        f"{argument}: {file} has {problem} named {name!r}. Choose from:{_listing(found or entries)}"
    )


def _short(name: str) -> str:
    return posixpath.basename(name)


def _listing(entries: Sequence[Entry]) -> str:
    lines = [f"\n  {entry.describe()}" for entry in entries[:_LISTED]]
    more = f"\n  and {len(entries) - _LISTED} more" if len(entries) > _LISTED else ""
    return "".join(lines) + more
