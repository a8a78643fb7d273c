"""Tables in long form: a column of labels for each mode, and one of values."""

import unicodedata
from collections.abc import Sequence
from itertools import combinations
from math import prod

import numpy as np
import pyarrow.compute as pc

from multimode.sources.arrays import ArraySource
from multimode.sources.base import Source
from multimode.sources.entries import combine_entries, first_repeat
from multimode.sources.labels import Labels
from multimode.sources.limits import MAX_ORDER, check_expanded, check_fits
from multimode.sources.tables import cells
from multimode.sources.tables.table import Table
from multimode.support.text import format_shape
from multimode.support.types import Array

Mode = tuple[Array, Array]
"""A column's distinct labels, and each row's place among them."""

_TRUTHS = {"true", "false", "t", "f", "yes", "no", "y", "n"}
_SAY = (
    "For a tensor, name the column of values with variable= and those of labels "
    "with dims=; for a matrix, give columns=."
)


def pivot(table: Table, variable: str | None, dims: Sequence[str] | None) -> Source:
    """The tensor whose cells the rows of `table` list. Cells that no row gives are missing."""
    named = [index for index, name in enumerate(table.names) if name]
    given = None if dims is None else table.find(dims, "dims")
    others = [index for index in named if index not in (given or ())]
    if given is None and len(named) > MAX_ORDER + 1:
        raise ValueError(f"{table.name} has {len(named)} columns. {_SAY}")
    value = _one(table, variable) if variable else _value_column(table, others, given is None)
    if given is not None and len({value, *given}) <= len(given):
        raise ValueError(f"dims={list(dims or ())} repeats a column, or names that of the values.")
    values = table.numbers(value)
    indices = given or [
        index for index in others if index != value and table.columns[index].null_count < table.rows
    ]
    modes, rows = _labelled_rows(table, indices, values)
    values = values if len(rows) == len(values) else values[rows]
    if given is None:
        if not variable:
            _refuse_swapped(table, modes, value, values)
        modes = _needed(table, modes)
    shape = tuple(len(labels) for labels, _ in modes.values())
    check_expanded(table.name, shape)
    check_fits(table.name, prod(shape) * values.itemsize)
    _refuse_misspelt(table, modes, rows)
    if given is None:
        _refuse_stray(table, modes, rows)
    flat = _positions(list(modes.values()))
    if repeat := first_repeat(flat, prod(shape)):
        if table.options.combine is None:
            cell = ", ".join(f"{table.names[i]}={m[0][m[1][repeat[0]]]}" for i, m in modes.items())
            first, second = (table.locate(int(rows[row])) for row in repeat)
            doubt = " If the values are in another column, name it with variable=."
            raise ValueError(
                f"{table.name}: {first} and {second} both give {table.names[value]!r} at {cell}. "
                "Remove one, or say how to combine repeats: combine='mean'."
                + doubt
                * (not variable and value != named[-1])
            )
        flat, values = combine_entries(flat, values, table.options.combine)
    tensor = np.full(prod(shape), np.nan, values.dtype)
    tensor[flat] = values
    coords = {table.names[index]: labels for index, (labels, _) in modes.items()}
    if len(coords) < len(modes):
        raise ValueError(f"{table.name} has several label columns of one name; rename them.")
    source = ArraySource(tensor.reshape(shape), Labels(tuple(coords), coords), table.name)
    source.quantity = table.names[value]
    return source


def _one(table: Table, variable: str) -> int:
    found = table.find([variable], "variable")
    if len(found) > 1:
        raise ValueError(f"variable={variable!r} matches {len(found)} columns of {table.name}.")
    return found[0]


def _value_column(table: Table, columns: list[int], may_be_labels: bool) -> int:
    """The only numeric column or, where labels are numbers too, the one that labels nothing."""
    numeric = [index for index in columns if table.is_numeric(index, cells.looks_measured)]
    if len(numeric) > 1 and may_be_labels:
        # Labels recur, so values are the most varied column; failing that, counts come last.
        head = {index: table.columns[index][:20_000] for index in numeric}
        varied = max(reversed(numeric), key=lambda index: len(pc.unique(head[index])))
        likely = [varied] if varied == numeric[-1] else []
        for index in [] if likely else [varied, numeric[-1]]:
            if _identify([table.factorize(other) for other in columns if other != index]):
                likely.append(index)
        numeric = likely[:1] or numeric
    if len(numeric) != 1:
        listing = ", ".join(table.names[index] for index in numeric or columns)
        problem = "several numeric columns" if numeric else "no column of numbers"
        raise ValueError(f"{table.name} has {problem}: {listing}. {_SAY}")
    if cells.looks_numeric(table.names[numeric[0]]):
        raise ValueError(
            f"{table.name}: the column of values would be {table.names[numeric[0]]!r}, so the "
            "table is a matrix, or has no header. Give columns='*' for a matrix; for long form, "
            "add a row that names the columns."
        )
    return numeric[0]


def _labelled_rows(
    table: Table, indices: list[int], values: Array
) -> tuple[dict[int, Mode], Array]:
    """Each label column over the rows that have all their labels, and those rows."""
    modes = {index: table.factorize(index) for index in indices}
    complete = np.ones(table.rows, bool)
    for index, (_, places) in modes.items():
        if places.min() < 0:
            if (stray := (places < 0) & ~np.isnan(values)).any():
                raise ValueError(
                    f"{table.where(index, int(stray.argmax()))}: the label is missing. Fill it "
                    "in, remove the row, or leave the column out by giving dims=."
                )
            complete &= places >= 0
    if np.isnan(values).all():
        raise ValueError(f"{table.name} has no values: every one is missing.")
    if not complete.all():  # notes and units, whose words must not become labels
        modes = {index: table.factorize(index, complete) for index in indices}
    return modes, np.flatnonzero(complete)


def _needed(table: Table, modes: dict[int, Mode]) -> dict[int, Mode]:
    """`modes` without constant columns. Any other column that places no row is an error."""
    modes = {index: mode for index, mode in modes.items() if len(mode[0]) > 1} or modes
    if not modes:
        raise ValueError(f"{table.name} has no column of labels. {_SAY}")
    shape = [len(labels) for labels, _ in modes.values()]
    rows = len(next(iter(modes.values()))[1])
    if len(modes) > 1 and prod(shape) >= 2 * rows:  # a needless column leaves half the cells empty
        for index in sorted(modes, key=lambda index: -len(modes[index][0])):
            if _identify([mode for other, mode in modes.items() if other != index]):
                raise ValueError(
                    f"{table.name}: the rows are told apart without column {table.names[index]!r}, "
                    f"so {', '.join(table.names[i] for i in modes)} may not all be modes; they "
                    f"would spread {rows} values over {format_shape(shape)} cells. {_SAY}"
                )
    return modes


def _refuse_swapped(table: Table, modes: dict[int, Mode], value: int, values: Array) -> None:
    """Refuse numbers that would serve as labels for values in the last column."""
    last = max((index for index, mode in modes.items() if len(mode[0]) > 1), default=-1)
    if last < value or modes[last][0].dtype.kind == "M" or np.isnan(values).any():
        return
    labels = modes[last][0]
    truths = len(labels) <= len(_TRUTHS) and {str(one).lower() for one in labels} <= _TRUTHS
    if not truths and len(np.unique(values[:20_000])) > len(labels):
        return
    numbers, places = np.unique(values, return_inverse=True)
    like_labels = 2 * len(numbers) <= len(values) or (numbers == numbers.round()).all()
    rest = [mode for index, mode in modes.items() if index != last]
    if like_labels and _identify([*rest, (numbers, places)]):
        raise ValueError(
            f"{table.name}: {table.names[value]!r} may hold labels, and the values be in another "
            f"column, {table.names[last]!r}. Name the column of values with variable=; they must "
            "be numbers, such as 1 and 0 for TRUE and FALSE."
        )


def _refuse_misspelt(table: Table, modes: dict[int, Mode], rows: Array) -> None:
    """Refuse labels like ``stim`` and ``Stim.`` that never meet in a cell: they are one label."""
    for index, (labels, places) in modes.items():
        alike: dict[str, list[int]] = {}
        for place, label in enumerate(labels.tolist() if labels.dtype.kind == "U" else ()):
            key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
            alike.setdefault(key, []).append(place)
        rest = [mode for other, mode in modes.items() if other != index]
        for pair in (pair for group in alike.values() for pair in combinations(group, 2)):
            rare, usual = sorted((np.flatnonzero(places == place) for place in pair), key=len)
            found = [
                _positions([(m[0], m[1][some]) for m in rest]) for some in (rare, usual) if rest
            ]
            if rest and not np.isin(found[0], found[1]).any():
                raise ValueError(
                    f"{table.where(index, int(rows[rare[0]]))}: {str(labels[places[rare[0]]])!r} "
                    f"is spelt {str(labels[places[usual[0]]])!r} elsewhere. Spell it one way, or "
                    "rename one if they differ."
                )


def _refuse_stray(table: Table, modes: dict[int, Mode], rows: Array) -> None:
    """Refuse a label that one row bears, if that row is all that another label's slice lacks."""
    size = prod(len(labels) for labels, _ in modes.values())
    for index, (labels, places) in modes.items():
        full = size // len(labels)
        if len(labels) < 3 or full < 4 or len(rows) != size - full:
            continue
        counts = np.bincount(places)
        stray, usual = counts.argsort()[:2]
        pair = (places == stray) | (places == usual)
        rest = [(m[0], m[1][pair]) for other, m in modes.items() if other != index]
        if (counts[stray], counts[usual]) == (1, full - 1) and _identify(rest):
            raise ValueError(
                f"{table.where(index, int(rows[(places == stray).argmax()]))}: no other row has "
                f"{str(labels[stray])!r}, and this is the one row that {str(labels[usual])!r} "
                "lacks. Correct the label or, if it is right, name the modes with dims=."
            )


def _positions(modes: Sequence[Mode]) -> Array:
    """Each row's position in the flattened tensor."""
    flat = modes[0][1].astype(np.int64)
    for labels, places in modes[1:]:
        flat *= len(labels)
        flat += places
    return flat


def _identify(modes: Sequence[Mode]) -> bool:
    """Whether no two rows have the same labels."""
    shifted = [places + 1 for _, places in modes]  # a missing label counts as one more
    flat = np.zeros(len(shifted[0]), np.int64)
    for (labels, _), places in zip(modes, shifted, strict=True):
        if int(flat.max()) * (len(labels) + 1) >= 2**62:
            flat = np.unique(flat, return_inverse=True)[1]
        flat = flat * (len(labels) + 1) + places
    return first_repeat(flat, int(flat.max()) + 1) is None
