"""Finding the table in a sheet that people have added titles, notes and totals to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import median_low

import numpy as np
import pyarrow.compute as pc

from multimode.sources.tables import cells
from multimode.sources.tables.table import Table
from multimode.support.types import Array

HEAD_ROWS = 200
"""The header is sought among this many filled rows."""

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_STATISTICS = ("sd", "std", "stdev", "se", "sem", "cv", "rsd", "min", "max", "median", "n", "count")
"""What may follow a summary. Alone, these are as likely to be labels."""

_REMARK = re.compile(r"#+\s")
_ERROR = r"^#(n/?a|[a-z/0]+[!?])\s*$"
"""What a spreadsheet shows for a failed formula, such as ``#REF!``."""


def find_header(name: str, rows: Sequence[Sequence[str]]) -> int:
    """Which of a sheet's first filled rows names the columns.

    That is the fullest row above the first full row with a number in it. Where only titles
    stand above, it is that row itself: columns are often named by wavelengths.
    """
    if not rows:
        raise ValueError(f"{name} is empty.")
    filled = [len(row) - row.count("") for row in rows]
    usual = median_low(filled[len(rows) // 2 :])
    remarks = [bool(_REMARK.match(row[0])) for row in rows]
    full = [index for index, count in enumerate(filled) if count >= usual]
    full = [index for index in full if not remarks[index]] or full
    first = next((i for i in full if any(map(cells.looks_numeric, rows[i]))), len(rows))
    # NumPy writes the header as the last remark, so one serves where no other row is full.
    above = [index for index in full if index < first] or sorted(
        range(first), key=lambda index: -index * remarks[index]
    )
    header = max(above, key=filled.__getitem__, default=first)
    if 2 * filled[header] <= usual:
        header = first
    scales = [_is_scale(_floats(row)) for row in rows[first : first + 2] if remarks[header]]
    if header < first and scales == [True, False]:
        raise ValueError(
            f"{name}: the header may be {rows[header][0][:60]!r}, or the row of steadily "
            "advancing numbers below. Remove the # from a header, or the line if it is a remark."
        )
    if _is_data(rows[header], rows[header + 1] if header + 1 < len(rows) else ()):
        raise ValueError(f"{name} has no header: add a row that names the columns.")
    return header


def without_remarks(table: Table) -> Table:
    """`table` without its rows of words behind ``#``. One that may be data as well is an error."""
    index = next((i for i, one in enumerate(table.columns) if one.null_count < table.rows), 0)
    column = table.columns[index]
    if not cells.is_text(column) or not pc.any(pc.starts_with(column, "#")).as_py():
        return table

    def matching(pattern: str) -> Array:
        found = pc.match_substring_regex(column, pattern, ignore_case=True)
        return cells.to_numpy(found.fill_null(False))

    marked = matching("^#") & ~matching(_ERROR)
    unmarked = matching("^[^#]")
    # Among words, #1 is a name: without its mark, it would not pass for one of them.
    names = matching(r"^#\d") & (not matching(r"^[-+]?\d").any())
    doubtful = np.flatnonzero(marked & ~names if unmarked.any() else matching(r"^#+\s+\D"))
    for row in map(int, doubtful):
        first, *rest = (str(one[row].as_py() or "").strip() for one in table.columns[index:])
        numbers = any(map(cells.looks_numeric, rest)) or any(
            one[row].is_valid for one in table.columns if not cells.is_text(one)
        )
        if numbers or (any(rest) and not _REMARK.match(first)):
            raise ValueError(
                f"{table.where(index, row)}: {first[:60]!r} starts with #, so the row may be "
                "data or commented out. Remove the row, or the #."
            )
    return table.only(np.delete(np.arange(table.rows), doubtful)) if doubtful.size else table


def refuse_summary(table: Table) -> Table:
    """`table`, unless it ends in totals or other statistics, which would pass for samples."""
    for index, column in enumerate(table.columns[:3]):
        for row in reversed(range(max(0, table.rows - len(_STATISTICS)), table.rows)):
            cell = column[row].as_py()
            word = str(cell).strip(" :").lower()
            if word in _SUMMARIES and pc.sum(pc.equal(column, cell)).as_py() == 1:
                raise ValueError(
                    f"{table.where(index, row)}: {cell!r} marks a row that sums up the "
                    "others and is no data. Remove the row."
                )
            if word not in _STATISTICS:
                break
    return table


def _is_data(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether what should be the header holds measurements, and not wavelengths or years."""
    names = [cell for cell in row if cell.lower() not in cells.MISSING]
    numbers = _floats(names)
    if all(map(cells.looks_numeric, names)) and not _is_scale(numbers):
        return True
    if len(names) > len(numbers) + 1 or _is_even(numbers) or all(n % 1 == 0 for n in numbers):
        return False
    # A sample's name may stand first, and a curve may rise throughout; then so does the next.
    pairs = [both for pair in zip(row, below, strict=False) if len(both := _floats(pair)) == 2]
    alike = sum(a * b > 0 and 0.5 < a / b < 2 for a, b in pairs)
    return 2 * alike > len(numbers) and (not _is_scale(numbers) or _is_scale(_floats(below)))


def _floats(texts: Sequence[str]) -> list[float]:
    numbers = []
    for text in filter(cells.looks_numeric, texts):
        with suppress(ValueError):
            numbers.append(float(text.replace(",", ".")))
    return numbers


def _is_scale(numbers: Sequence[float]) -> bool:
    """Whether numbers advance steadily, as wavelengths and years do and measurements seldom do."""
    steps = [b - a for a, b in pairwise(numbers)]
    # A few may be in order by chance.
    return _is_even(numbers) or (len(steps) > 6 and not min(steps) <= 0 <= max(steps))


def _is_even(numbers: Sequence[float]) -> bool:
    steps = sorted((b - a for a, b in pairwise(numbers)), key=abs)
    return len(steps) > 1 and all(steps[0] and 1 <= step / steps[0] < 1.2 for step in steps)
