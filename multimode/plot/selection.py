"""The figures for choosing a rank and finding outliers. Each draws on an empty `figure`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from multimode.plot.canvas import (
    ALERT,
    MOST_TICKS,
    MUTED,
    Axis,
    legend_below,
    line_style,
    literal,
    log_if_wide,
    panels,
)
from multimode.support.types import Array

MOST_NAMED = 8


def draw_selection(
    figure: Any, table: Mapping[str, Sequence[Any]], chosen: int, floors: Mapping[str, float]
) -> None:
    """The columns of a selection's `table` against the rank, with the row `chosen` marked.

    `floors` has the least value that passes, for each column that is a check.
    """
    ranks = Axis("rank", np.array([str(rank).replace(" ", "") for rank in table["rank"]]))
    values = {name: np.array(table[name], float) for name in table if name != "rank"}
    checks = [name for name in floors if name in values and np.isfinite(values[name]).any()]
    made = panels(figure, 3 if checks else 2)
    places, style = np.arange(len(ranks.labels)), line_style(len(ranks.labels))
    errors, second, *rest = made

    errors.plot(places, values["error"], label="fitted cells", **style)
    errors.plot(places, values["held_out"], label="held-out cells", **style)
    errors.set(title="Error", ylabel="relative error")
    log_if_wide(errors, np.append(values["error"], values["held_out"]))
    degenerate = np.flatnonzero(values.get("degenerate", []))
    if degenerate.size:
        at = values["held_out"][degenerate]
        errors.plot(degenerate, at, "x", color=ALERT, markersize=10, label="degenerate")
    if checks:
        consistency = values["core_consistency"]
        second.plot(places, np.maximum(consistency, 0), color="C2", **style)
        if (below := np.flatnonzero(consistency < 0)).size:
            second.plot(below, 0 * below, "v", color="C2", markersize=8, label="below 0")
        second.set(title="Core consistency", ylabel="%", ylim=(-5, 105))
        second.axhline(floors["core_consistency"], color=MUTED, linestyle=":")
        (matches,) = rest
        matches.plot(places, values["stability"], color="C4", label="restarts", **style)
        matches.plot(places, values["split_half"], color="C5", label="split halves", **style)
        matches.set(title="Agreement", ylabel="match of the worst component", ylim=(-0.05, 1.05))
        matches.axhline(floors["stability"], color=MUTED, linestyle=":")
    else:
        second.plot(places, values["parameters"], color="C2", **style)
        second.set(title="Size", ylabel="parameters", ylim=(0, None))
    for axes in made:
        ranks.mark(axes)
        band = axes.axvspan(chosen - 0.25, chosen + 0.25, color="#fdf0c4", zorder=0)
    band.set_label("recommended")
    legend_below(figure, [h for axes in made for h in axes.get_legend_handles_labels()[0]], 7)


def draw_outliers(
    figure: Any,
    axis: Axis,
    leverage: Array,
    residual: Array,
    limits: tuple[float, float],
    flagged: Array,
) -> None:
    """Each sample's residual against its leverage, with the worst of the `flagged` ones named."""
    (axes,) = panels(figure, 1, width=6.4, height=4)
    known = (leverage < 1 - 1e-6).any()  # a factor as wide as it is long gives every sample 1
    places = leverage if known else axis.mark(axes)
    size = 28 if len(residual) <= 10 * MOST_TICKS else 6
    axes.scatter(places, residual, size, alpha=0.75, linewidths=0, label=literal(axis.name))
    if flagged.size:
        axes.scatter(places[flagged], residual[flagged], size, color=ALERT, label="flagged")
    axes.axhline(limits[1], color=MUTED, linestyle=":", label="limits")
    if known:
        limit = limits[0] if limits[0] < 1 else 0  # no leverage can pass a higher one
        if limit:
            axes.axvline(limit, color=MUTED, linestyle=":")
        axes.set(xlabel="leverage", xlim=(0, 1.12 * max(np.nanmax(leverage), limit) or 1))
    axes.set_ylabel("residual (root mean square)")
    axes.margins(y=0.1)
    axes.set_ylim(bottom=0)
    legend_below(figure, [*axes.collections, axes.lines[0]])
    taken: list[Array] = []
    to_panel = axes.transScale + axes.transLimits
    for sample in flagged[:MOST_NAMED] if len(residual) > MOST_NAMED else range(len(residual)):
        point = places[sample], residual[sample]
        place = to_panel.transform((axes.convert_xunits(point[0]), point[1]))
        if not any((abs(place - other) < 0.04).all() for other in taken):  # names would overlap
            taken.append(place)
            name = literal(axis.text(sample), 24)
            axes.annotate(name, point, (5, 4), textcoords="offset points", fontsize="small")
