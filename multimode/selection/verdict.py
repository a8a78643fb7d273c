"""From the figures of each rank to a recommendation, and its reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

from multimode.models import Model
from multimode.plot.canvas import new_figure
from multimode.plot.selection import draw_selection

FLOORS = {"core_consistency": 80.0, "stability": 0.9, "split_half": 0.9}
"""The least value with which a CP model passes each check."""

_COLUMNS = {
    "rank": ("rank", ""),
    "parameters": ("parameters", "d"),
    "error": ("error", "#.4g"),
    "held_out": ("held out", "#.4g"),
    "core_consistency": ("core consistency", ".0f"),
    "stability": ("restarts", ".2f"),
    "split_half": ("split halves", ".2f"),
    "degenerate": ("degenerate", ""),
}
_FAULTS = {
    "core_consistency": "its core consistency is {} %",
    "stability": "restarts match only to {}",
    "split_half": "split halves match only to {}",
}


class Table(dict[str, list[Any]]):
    """Columns by name, with a row for each rank. ``pandas.DataFrame(table)`` takes it."""

    def rows(self) -> list[tuple[str, ...]]:
        """The header and then each row, as text."""
        columns = [[_COLUMNS[name][0], *(_text(name, v) for v in self[name])] for name in self]
        return list(zip(*columns, strict=True))

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows(), strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in self.rows())


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """What `select_rank` found.

    Attributes
    ----------
    rank, reason
        The recommended one of the ranks that were given, and why, in words.
    model
        The fit of that rank to all the data. Its report counts the reads of the whole search.
    table
        The columns "rank", "parameters", "error" and "held_out"; for CP also "core_consistency",
        "stability", "split_half" and "degenerate". NaN is a check that does not apply.
    """

    rank: Any
    reason: str
    model: Model
    table: Table

    def plot(self) -> Any:
        """A Matplotlib figure of the table."""
        figure = new_figure()
        self.draw(figure)
        return figure

    def draw(self, figure: Any) -> None:
        """Draw `plot` on an empty `figure`."""
        draw_selection(figure, self.table, self.table["rank"].index(self.rank), FLOORS)

    def __repr__(self) -> str:
        from textwrap import fill

        return f"{self.table}\n\n{fill(self.reason, 88, break_on_hyphens=False)}"


def recommend(table: Table, as_good: Sequence[bool]) -> tuple[int, str]:
    """The row to recommend, and the reason. The rows go from the smallest model to the largest.

    Prediction sets the ceiling: the smallest model that is `as_good` on held-out cells as any.
    Real data has weak structure that predicts and yet is no component, so from there the rank
    comes down until its components can be trusted.
    """
    ranks, errors = table["rank"], table["held_out"]
    enough = errors[list(as_good).index(True)]
    ceiling = next(row for row, error in enumerate(errors) if error <= enough)
    faults = [_faults(table, row) for row in range(ceiling + 1)]
    sound = [row for row, found in enumerate(faults) if not found]
    if not sound:
        return 0, (
            f"No rank that was tried can be trusted. At rank {ranks[0]}, the lowest, "
            f"{faults[0]}. Look for outliers, add a constraint, or try Tucker."
        )
    # A sound rank may still predict worse than a lower one.
    row = min(sound, key=errors.__getitem__)
    chosen = f"Rank {ranks[row]} is recommended"
    held = f"{errors[row]:.3g}"
    if row < ceiling:
        better = next(later for later in range(row + 1, ceiling + 1) if errors[later] < errors[row])
        reason = (
            f"{chosen}: of the ranks whose components can be trusted, it predicts held-out cells "
            f"best (error {held}). Rank {ranks[better]} predicts better ({errors[better]:.3g}), "
            f"but {faults[better]}."
        )
    elif row < len(ranks) - 1:
        reason = f"{chosen}: no larger model predicts held-out cells clearly better (error {held})."
    else:
        reason = (
            f"{chosen}: it predicts held-out cells best (error {held}). It is the largest that was "
            "tried, so try larger ones."
        )
    if errors[row] > 0.95:
        reason += " It hardly predicts better than zeros, so the data may hold no such structure."
    if doubts := _doubts(table, row):
        reason += f" At rank {ranks[row]}, {' and '.join(doubts)}."
    return row, reason


def _faults(table: Table, row: int) -> str:
    """Why the components in `row` cannot be trusted. No one check is enough to condemn them."""
    if "degenerate" in table and table["degenerate"][row]:
        return "its components grow and cancel each other"
    doubts = _doubts(table, row)
    if doubts and table["split_half"][row] >= FLOORS["split_half"]:
        return ""  # components that separate samples both show are real, however hard to find
    return f"{', '.join(doubts[:-1])} and {doubts[-1]}" if len(doubts) >= 2 else ""


def _doubts(table: Table, row: int) -> list[str]:
    return [
        _FAULTS[name].format(_text(name, table[name][row]))
        for name, floor in FLOORS.items()
        if name in table and table[name][row] < floor
    ]


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name == "core_consistency" and value < -999:
        return "below -999"
    return "-" if isinstance(value, float) and isnan(value) else format(value, _COLUMNS[name][1])
