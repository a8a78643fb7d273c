"""The figures of one model. Each function draws on an empty `figure`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from multimode.plot.canvas import (
    MOST_PANELS,
    MUTED,
    Axis,
    from_zero,
    legend_below,
    line_style,
    literal,
    log_if_wide,
    panels,
    whole_ticks,
)
from multimode.support.types import Array

MOST_LINES = 10
MOST_BARS = 60


def draw_factors(figure: Any, factors: Sequence[tuple[Axis, Array]], term: str, most: int) -> None:
    """A panel for each mode, with the first `most` columns of its factor.

    `term` is what a column is called.
    """
    shown = factors[:MOST_PANELS]
    made, drawn = panels(figure, len(shown)), []
    for axes, (axis, factor) in zip(made, shown, strict=True):
        drawn.append(_draw_columns(axes, axis, factor[:, :most].real, term))
        axes.axhline(0, color=MUTED, linewidth=0.6, zorder=1)
    is_complex = any(factor.dtype.kind == "c" for _, factor in shown)
    made[0].set_ylabel("loading (real part)" if is_complex else "loading")
    legend_below(figure, max(reversed(drawn), key=len))
    widest = max(factor.shape[1] for _, factor in shown)
    cuts = [f"{most} of {widest} {term}s"] if widest > most else []
    cuts += [f"{len(shown)} of {len(factors)} modes"] if len(shown) < len(factors) else []
    if cuts:
        figure.suptitle(f"The first {' and '.join(cuts)}", fontsize="medium", color=MUTED)


def draw_spectra(figure: Any, spectra: Mapping[str, Array], term: str, quantity: str) -> None:
    """Each of the named `spectra`, against the number of its `term`."""
    (axes,) = panels(figure, 1)
    for name, values in spectra.items():
        axes.plot(values, label=literal(name), **line_style(len(values)))
    axes.set(xlabel=term, ylabel=quantity)
    whole_ticks(axes)
    log_if_wide(axes, np.concatenate([*spectra.values()]))
    from_zero(axes)
    if 1 < len(spectra) <= MOST_LINES:
        axes.legend(axes.lines, map(literal, spectra), frameon=False)


def draw_convergence(figure: Any, history: Sequence[float], stop_reason: str) -> None:
    """The error after each iteration, and what each took off it, which shows a swamp."""
    errors = np.asarray(history)
    gains, steps = -np.diff(errors), np.arange(1, len(errors) + 1)
    made = panels(figure, 2 if np.count_nonzero(gains > 0) > 1 else 1)
    made[0].plot(steps, errors, **line_style(len(errors)))
    title = "Converged" if stop_reason == "tol" else f"Stopped by {literal(stop_reason)}"
    made[0].set(ylabel="relative error", title=title)
    made[0].ticklabel_format(axis="y", useOffset=False)
    log_if_wide(made[0], errors)
    for axes in made[1:]:
        axes.plot(steps[1:][gains > 0], gains[gains > 0], **line_style(len(errors)))
        axes.set(ylabel="fall in relative error", yscale="log", title="Gain of each iteration")
    for axes in made:
        axes.set_xlabel("iteration")
        whole_ticks(axes)


def draw_errors(figure: Any, errors: Sequence[tuple[Axis, Array, Array]]) -> None:
    """For each mode, the relative error of each slice, and in grey its largest error."""
    made = panels(figure, len(errors), width=4)
    figure.get_layout_engine().set(wspace=0.05)  # or one panel's right scale joins the next's left
    for axes, (axis, relative, largest) in zip(made, errors, strict=True):
        places, style = axis.mark(axes), line_style(len(relative))
        behind = axes.twinx()
        behind.spines[["top", "left"]].set_visible(False)
        behind.plot(places, largest, color="0.7", label="largest error (right)", **style)
        behind.tick_params(colors=MUTED)
        from_zero(behind)
        axes.set(zorder=behind.get_zorder() + 1, facecolor="none")
        axes.grid(visible=False)
        finite = np.where(np.isfinite(relative), relative, np.nan)
        axes.plot(places, finite, label="relative error (left)", **style)
        log_if_wide(axes, finite)
        from_zero(axes)
    made[0].set_ylabel("relative error")
    legend_below(figure, [*axes.lines, *behind.lines])


def _draw_columns(axes: Any, axis: Axis, columns: Array, term: str) -> list[Any]:
    """Bars for a few separate things, between which a line would mean nothing; or else lines."""
    places, count = axis.mark(axes), columns.shape[1]
    drawn = []
    for number, column in enumerate(columns.T):
        name = f"{term} {number}"
        if not axis.is_scale and columns.size <= MOST_BARS:
            shift = 0.8 * ((number + 0.5) / count - 0.5)
            drawn.append(axes.bar(places + shift, column, 0.8 / count, label=name))
        else:
            style = line_style(len(column))
            drawn += axes.plot(places, column, label=name, zorder=3 - number / count, **style)
    return drawn
