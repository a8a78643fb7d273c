"""Finding the table in a sheet that people have added titles, notes and totals to."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import median_low

import pyarrow.compute as pc

from multimode.sources.tables import cells
from multimode.sources.tables.table import Table

HEAD_ROWS = 200
"""The header is sought among this many filled rows."""

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_STATISTICS = ("sd", "std", "stdev", "se", "sem", "cv", "rsd", "min", "max", "median", "n", "count")
"""What may follow a summary. Alone, these are as likely to be labels."""


def find_header(name: str, rows: Sequence[Sequence[str]]) -> int:
    """Which of a sheet's first filled rows names the columns.

    That is the fullest row above the first full row with a number in it. Where only titles
    stand above, it is that row itself: columns are often named by wavelengths.
    """
    if not rows:
        raise ValueError(f"{name} is empty.")
    filled = [len(row) - row.count("") for row in rows]
    usual = median_low(filled[len(rows) // 2 :])
    full = (index for index, count in enumerate(filled) if count >= usual)
    first = next((i for i in full if any(map(cells.looks_numeric, rows[i]))), len(rows))
    header = max(range(first), key=filled.__getitem__, default=first)
    if 2 * filled[header] <= usual:
        header = first
    if _is_data(rows[header], rows[header + 1] if header + 1 < len(rows) else ()):
        raise ValueError(f"{name} has no header: add a row that names the columns.")
    return header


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
