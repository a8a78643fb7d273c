"""What the figures share: their size and style, and an axis for the positions along a mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from multimode.sources import Labels
from multimode.sources.labels import coarsest
from multimode.support.optional import require
from multimode.support.types import Array

MOST_PANELS = 12
MOST_TICKS = 30
LONGEST_TICK = 18
MUTED, ALERT = "0.45", "#c62828"
TIME_UNITS = {"days": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "µs": "us", "ns": "ns"}


@dataclass(frozen=True)
class Axis:
    """A mode's `name`, and the label of each position; without coordinates, its index.

    Durations are held as numbers of a `unit` that suits them.
    """

    name: str
    labels: Array
    unit: str = ""

    @classmethod
    def of(cls, labels: Labels, mode: int, size: int) -> "Axis":
        name = labels.dims[mode] if labels.dims else f"mode {mode}"
        values = np.asarray(labels.coords[name]) if name in labels.coords else np.arange(size)
        if values.dtype.kind == "m":
            return cls(name, *_durations(values))
        return cls(name, coarsest(values) if values.dtype.kind == "M" else values)

    @property
    def is_scale(self) -> bool:
        """Whether the labels are numbers or dates in order, and so can place the points."""
        values = self.labels
        if values.dtype.kind not in "iufM" or len(values) <= 8:
            return False
        return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())

    def text(self, position: int) -> str:
        """The label at `position`, as people write it."""
        value = self.labels[position]
        return f"{value:.7g} {self.unit}".strip() if self.labels.dtype.kind == "f" else str(value)

    def mark(self, axes: Any) -> Array:
        """Label the horizontal axis of `axes`, and return where on it each position lies."""
        axes.set_xlabel(literal(self.name))
        if self.is_scale:
            if self.unit:
                axes.set_xlabel(f"{literal(self.name)} ({self.unit})")
            if self.labels.dtype.kind == "M":
                dates = require("matplotlib.dates", "Plotting")
                axes.xaxis.set_major_locator(
                    locator := dates.AutoDateLocator(minticks=3, maxticks=7)
                )
                axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
            elif _is_geometric(self.labels):
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
            elif self.labels.dtype.kind != "f":
                whole_ticks(axes)
            return self.labels
        positions = np.arange(len(self.labels))
        ticks = positions[:: ceil(len(positions) / MOST_TICKS)]
        texts = [literal(self.text(tick), LONGEST_TICK) for tick in ticks]
        crowded = len(texts) * (1 + max(map(len, texts))) > 48
        axes.set_xticks(ticks, texts, **({"rotation": 90, "fontsize": 8} if crowded else {}))
        axes.set_xlim(-0.5, len(positions) - 0.5)
        return positions


def _durations(values: Array) -> tuple[Array, str]:
    """`values` in the longest unit that they reach three of, and its name."""
    for name, code in TIME_UNITS.items():
        counts = values / np.timedelta64(1, code)  # type: ignore[call-overload]
        if (np.abs(counts) >= 3).any():
            return counts, name
    return counts, name


def _is_geometric(values: Array) -> bool:
    """Whether `values` span decades in equal ratios, as the frequencies of wavelets do."""
    if values.min() <= 0 or values.max() / values.min() < 30:
        return False
    steps = np.diff(np.log(values.astype(float)))
    return np.allclose(steps, steps.mean(), rtol=0.2)


def new_figure(*, shown: bool = True) -> Any:
    """An empty figure. One that is not to be `shown` needs no window, and pyplot forgets it."""
    if shown:
        return require("matplotlib.pyplot", "Plotting").figure(layout="constrained")
    return require("matplotlib.figure", "Plotting").Figure(layout="constrained")


def panels(figure: Any, count: int, width: float = 3.7, height: float = 3.1) -> list[Any]:
    """`count` pairs of axes in rows of up to three, with `figure` sized to hold them."""
    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    figure.set_size_inches(max(width * columns, 4.6 * min(columns, 2), 6), height * rows + 0.3)
    made = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
    return made


def line_style(count: int) -> dict[str, Any]:
    """Markers for a few points, and a bare line for many."""
    return {"marker": "o", "markersize": 4, "linewidth": 1.2} if count <= 40 else {"linewidth": 1.3}


def whole_ticks(axes: Any) -> None:
    """Put the horizontal ticks at whole numbers."""
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1, nbins=6)


def log_if_wide(axes: Any, values: Array) -> None:
    """Use a logarithmic vertical scale if the positive `values` span more than a decade."""
    positive = values[values > 0]
    if positive.size and positive.max() > 12 * positive.min():
        axes.set_yscale("log", nonpositive="mask")
        if positive.max() < 300 * positive.min():  # too few powers of ten to read values from
            axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")


def from_zero(axes: Any) -> None:
    """Start a linear vertical scale at 0, with room above the highest point."""
    if axes.get_yscale() == "linear":
        top = axes.dataLim.ymax
        axes.set_ylim(0, 1.05 * top if top > 0 else 1)


def legend_below(figure: Any, handles: Sequence[Any], columns: int = 5) -> None:
    """One legend for all the panels, where it covers nothing."""
    columns = min(len(handles), columns)
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False)


def literal(text: str, longest: int = 60) -> str:
    """A user's `text`, shortened if need be, so that Matplotlib does not read it as mathematics."""
    if len(text) > longest:  # names in a series differ at one end or the other
        text = f"{text[: (longest - 1) // 2]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")
