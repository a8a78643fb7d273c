"""Finding the table in a sheet that people have added titles, notes and totals to."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

import pyarrow.compute as pc

from multimode.sources.tables import cells
from multimode.sources.tables.table import Table

HEAD_ROWS = 200
"""The header is sought among this many filled rows."""

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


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
    names = [cell for cell in rows[header] if cell]
    if all(map(cells.looks_numeric, names)) and not _is_scale(names):
        raise ValueError(f"{name} has no header: add a row that names the columns.")
    return header


def refuse_summary(table: Table) -> Table:
    """`table`, unless its last row is one of totals, which would pass for a sample."""
    for index, column in enumerate(table.columns[:3]):
        cell = column[-1].as_py()
        summary = isinstance(cell, str) and cell.strip(" :").lower() in _SUMMARIES
        if summary and pc.sum(pc.equal(column, cell)).as_py() == 1:
            raise ValueError(
                f"{table.where(index, table.rows - 1)}: {cell!r} marks a row that sums up the "
                "others and is no data. Remove the row."
            )
    return table


def _is_scale(names: Sequence[str]) -> bool:
    """Whether numbers advance steadily, as wavelengths and years do and measurements seldom do."""
    try:
        steps = [b - a for a, b in pairwise(float(name.replace(",", ".")) for name in names)]
    except ValueError:
        return False
    if len(steps) < 2 or min(steps) <= 0 <= max(steps):
        return False
    sizes = list(map(abs, steps))
    return len(steps) > 6 or max(sizes) < 1.2 * min(sizes)  # a few may be in order by chance
