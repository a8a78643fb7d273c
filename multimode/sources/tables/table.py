"""A table in memory, whichever format it came from."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from multimode.sources.arrays import ArraySource
from multimode.sources.base import Source
from multimode.sources.catalog import Variable
from multimode.sources.labels import Labels, as_coordinate, coarsest, natural_key
from multimode.sources.options import Options
from multimode.sources.tables import cells
from multimode.sources.tables.cells import Column
from multimode.support.text import suggestion
from multimode.support.types import Array

_SAMPLE_ROWS = 500
_QUANTITY = re.compile(r"([-+]?\d+(?:\.\d+|,\d\d?)?) ?([^\d.,].*)")
_NAME = r'^[\s"]*(0x[\da-f]+|\d+e\d+)[\s"]*$'
"""Wells and clones that would parse as numbers. Programs give an exponent a sign or a point."""


class Table:
    """Named columns of equal length, which hold text or values of a declared type.

    Parameters
    ----------
    locate
        Where the user finds a row, given its index: ``"line 12"``.
    continental
        Whether the file hints at decimal commas, so that ``1.234`` may be a whole number.
    typed
        The cells that the file holds as text, if `columns` has others written out among them.
        Only these can show the decimal mark.
    """

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        columns: Sequence[Column],
        options: Options,
        locate: Callable[[int], str] = lambda row: f"row {row + 1}",
        continental: bool = False,
        typed: Sequence[Column] | None = None,
    ) -> None:
        self.name, self.names, self.columns = name, list(names), list(columns)
        self.options, self.locate, self.continental = options, locate, continental
        self.typed = typed
        self.rows = len(columns[0]) if columns else 0
        if not self.rows:
            raise ValueError(f"{name} has no rows of data.")

    def find(self, wanted: Sequence[str], argument: str) -> list[int]:
        return find_columns(self.name, self.names, wanted, argument)

    def only(self, rows: Array) -> "Table":
        """The table of these rows, which messages still place as the file does."""
        return Table(
            self.name,
            self.names,
            [column.take(rows) for column in self.columns],
            self.options,
            lambda row: self.locate(int(rows[row])),
            self.continental,
            self.typed,
        )

    def variables(self) -> list[Variable]:
        return [
            Variable(name, (self.rows,), "float64" if self.is_numeric(index) else "text")
            for index, name in enumerate(self.names)
            if name
        ]

    def where(self, index: int, row: int | None = None) -> str:
        """The start of a message about a column, or about one of its cells."""
        place = "" if row is None else f", {self.locate(row)}"
        return f"{self.name}{place}, column {self.names[index]!r}"

    def matrix(self, wanted: Sequence[str]) -> Source:
        """The named columns, side by side."""
        indices = self.find(wanted, "columns")
        matrix = np.stack([self.numbers(index) for index in indices]).T
        labels = column_labels([self.names[index] for index in indices])
        return ArraySource(matrix, labels, self.name)

    def numbers(self, index: int) -> Array:
        """A column as floats, NaN where missing; any other text is an error."""
        values, other = self._parse(index, self.columns[index])
        if other.any():
            row = int(other.argmax())
            cell = str(self.columns[index][row].as_py()).strip()
            mark = f" with {self.decimal!r} as its decimal mark" * cells.looks_numeric(cell)
            raise ValueError(
                f"{self.where(index, row)}: {cell[:60]!r} is not a number{mark}. Correct it, "
                "leave the cell empty if the value is missing, or remove the row if it is no data."
            )
        return values

    def is_numeric(self, index: int, test: Callable[[str], bool] = cells.looks_numeric) -> bool:
        """Whether most of a column's filled cells are numbers, or text that passes `test`."""
        column = self.columns[index]
        if not cells.is_text(column):
            return is_number_type(column.type)
        sample = column.slice(0, _SAMPLE_ROWS)
        with suppress(pa.ArrowInvalid):
            if sample.cast(pa.float64()).null_count < len(sample):
                return True
        texts = cells.plain(sample).drop_null() or cells.plain(column).drop_null()[:_SAMPLE_ROWS]
        return 2 * sum(map(test, texts.to_pylist())) > len(texts)

    def factorize(self, index: int, rows: Array | None = None) -> tuple[Array, Array]:
        """A column's sorted distinct labels, and each row's place among them; -1 for none.

        Labels are numbers or dates if they all are, so that each spelling finds the same place.
        """
        column = self.columns[index] if rows is None else self.columns[index].filter(rows)
        encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
        values, present = self._labels(index, encoded.dictionary)
        if values.dtype.kind == "U":
            labels = np.array(_sorted(set(values.tolist())), dtype=str)
            sorter = labels.argsort()
            places = sorter[labels.searchsorted(values, sorter=sorter)]
        else:
            labels, places = np.unique(values, return_inverse=True)
        lookup = np.full(len(present), -1, np.int32)
        lookup[present] = places
        return labels, lookup[cells.to_numpy(encoded.indices)]

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, as given or as the first cells that leave no doubt show it."""
        if self.options.decimal:
            return self.options.decimal
        texts = [column for column in self.typed or self.columns if cells.is_text(column)]
        for rows in (_SAMPLE_ROWS, self.rows):
            pieces = [piece.cast(pa.string()) for text in texts for piece in text[:rows].chunks]
            points, commas = cells.decimal_votes(cells.plain(pa.concat_arrays(pieces)))
            if points or commas:
                return "," if commas > points else "."
        return None

    def _parse(self, index: int, column: Column) -> tuple[Array, Array]:
        """Cells of column `index` as floats, and which of them hold something else."""
        if not cells.is_text(column):
            if not is_number_type(column.type):
                raise ValueError(f"{self.where(index)} holds {column.type}, not numbers.")
            return as_floats(column), np.zeros(len(column), bool)
        suspect = self.continental or self.options.decimal
        if not suspect or self.decimal == ".":
            with suppress(pa.ArrowInvalid):  # Arrow's own parser is ten times as fast
                return as_floats(column), np.zeros(len(column), bool)
        texts = cells.plain(column)
        if self.decimal is None:
            doubtful = r"^[-+]?\d+[,.]\d{3}$" if suspect else r"^[-+]?\d+,\d{3}$"
            if found := texts.filter(pc.match_substring_regex(texts, doubtful)):
                raise ValueError(
                    f"{self.where(index)}: the mark in {found[0].as_py()!r} may set off decimals "
                    "or thousands. Give decimal='.' or decimal=','."
                )
        return cells.to_floats(texts, self.decimal or ".")

    def _labels(self, index: int, distinct: Column) -> tuple[Array, Array]:
        """The values of those `distinct` cells that are not missing, and which those are."""
        present = ~cells.to_numpy(distinct.is_null(nan_is_null=True))
        if not cells.is_text(distinct):
            return _simplest(cells.to_numpy(distinct.filter(present))), present
        if _are_codes(distinct):
            return as_coordinate(cells.to_numpy(distinct.drop_null())), present
        named = pc.any(pc.match_substring_regex(distinct, _NAME, ignore_case=True)).as_py()
        if not named:
            with suppress(pa.ArrowInvalid):  # long identifiers would lose digits as floats
                return cells.to_numpy(distinct.drop_null().cast(pa.int64())), present
        texts = np.array([cells.clean(text or "") for text in distinct.to_pylist()], dtype=str)
        known = cells.to_numpy(cells.plain(distinct).is_valid())
        if known.any() and not named and not _are_numbered(set(texts.tolist())):
            numbers, other = self._parse(index, distinct)
            if not other.any() and np.abs(numbers[known]).max() < 2**53:
                return _simplest(numbers[known]), known
            dates = cells.to_dates(texts[known].tolist(), self.options.dayfirst, self.where(index))
            if dates is not None:
                return dates, known
        return texts[texts != ""], texts != ""  # among words, NA may well be North America


def find_columns(
    table: str, names: Sequence[str], wanted: Sequence[str], argument: str
) -> list[int]:
    """The positions of the `wanted` columns.

    A name matches as written, else whatever its case and spaces, else as a pattern like ``X*``.
    """
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if name:
            exact.setdefault(name, []).append(index)
            loose.setdefault(_loosely(name), []).append(index)
    found = []
    for name in map(str, wanted):
        matches = exact.get(name) or loose.get(_loosely(name), [])
        if len(matches) > 1:
            raise ValueError(f"{table} has {len(matches)} columns named {name!r}; rename them.")
        matches = matches or [
            index
            for index, known in enumerate(names)
            if known and fnmatchcase(_loosely(known), _loosely(name))
        ]
        if not matches:
            raise ValueError(
                f"{argument}: {table} has no column {name!r}. {suggestion(name, exact)[:1000]}"
            )
        found += matches
    if not found:
        raise ValueError(f"{argument}={wanted!r} names no column of {table}.")
    return found


def group_numbers(tables: Sequence[Table], name: str) -> Array:
    """For the rows of all `tables` in turn, the place of their label in column `name`."""
    columns = []
    for table in tables:
        index = table.find([name], "groups")[0]
        places = table.factorize(index)[1]
        if places.min() < 0:
            raise ValueError(f"{table.where(index, int(places.argmin()))}: the group is missing.")
        columns.append(table.columns[index])
    if len(tables) == 1:
        return places
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.string()) for column in columns]
    joined = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    return Table(tables[0].name, [name], [joined], tables[0].options).factorize(0)[1]


def column_labels(names: Sequence[str]) -> Labels:
    return Labels(("sample", "column"), {"column": np.array(names, dtype=str)})


def is_number_type(kind: Any) -> bool:
    tests = ("is_integer", "is_floating", "is_decimal", "is_boolean", "is_null")
    return any(getattr(pa.types, test)(kind) for test in tests)


def as_floats(column: Column) -> Array:
    """A column as float32 if it is that, else as float64; nulls become NaN."""
    single = pa.types.is_float32(column.type)
    return cells.to_numpy(column if single else column.cast(pa.float64(), safe=False))


def _are_codes(texts: Column) -> bool:
    """Whether all are digits padded to one width, like ``007``, whose zeros are part of them."""
    padded = pc.any(pc.match_substring_regex(texts, r"^0\d")).as_py()
    digits = padded and pc.all(pc.ascii_is_decimal(texts)).as_py()
    return bool(digits) and pc.count_distinct(pc.binary_length(texts)).as_py() == 1


def _are_numbered(texts: set[str]) -> bool:
    """Whether labels count on after a point, so that ``1.10`` follows 1.9 and is not 1.1."""
    stems = (text.removesuffix("10") for text in texts if re.fullmatch(r"\d+\.10", text))
    return any({f"{stem}1", f"{stem}9"} <= texts for stem in stems)


def _sorted(texts: set[str]) -> list[str]:
    """Text as people count; by value if each is a number with the same unit, like ``0.25 mM``."""
    ordered = sorted(texts, key=natural_key)
    if any("e" in text for text in ordered):
        with suppress(ValueError):  # doses typed as 5e3 and 1e4; wells have a capital
            if not np.isnan(list(map(float, ordered))).any():
                return sorted(ordered, key=float)
    found = {text: match for text in ordered if (match := _QUANTITY.fullmatch(text))}
    if len(found) == len(ordered) and len({match[2] for match in found.values()}) == 1:
        ordered.sort(key=lambda text: float(found[text][1].replace(",", ".")))
    return ordered


def _loosely(name: str) -> str:
    return re.sub(r"\s+", "", cells.clean(name)).casefold()


def _simplest(values: Array) -> Array:
    if values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any():
        return values.astype(np.int64)
    return coarsest(values) if values.dtype.kind == "M" else as_coordinate(values)
