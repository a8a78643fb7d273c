"""What the page says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isnan, prod
from typing import Any

import numpy as np

from multimode.models import CP, Model, labelled
from multimode.plot.models import draw_errors
from multimode.selection import Selection, outliers
from multimode.support.text import format_bytes, format_shape

MOST_MODES = 6
"""The errors of each mode take a read of the data."""

MOST_ROWS = 10


@dataclass(frozen=True)
class Section:
    """A heading and its text, a figure, and a table whose first row is its header."""

    title: str
    text: str
    draw: Callable[[Any], None]
    rows: Sequence[Sequence[object]] = ()
    marked: int | None = None


def headline(model: Model) -> dict[str, str]:
    """The few figures that are read first."""
    error = model.report.relative_error if model.report else np.nan
    dense = prod(model.shape) * model.dtype.itemsize
    ratio = min(dense, 10**300) / max(model.nbytes, 1)
    ranks = np.atleast_1d(model.rank)
    shown = {"Rank": ", ".join(map(str, ranks)) if len(ranks) <= 7 else f"up to {ranks.max()}"}
    if not isnan(error):
        shown["Relative error"] = f"{error:.4g}"
        shown["Sum of squares explained"] = f"{100 * (1 - error**2):.2f} %"
    times = f"{ratio:,.0f}×" if 100 <= ratio < 1e7 else f"{ratio:.3g}×"
    return shown | {f"Compression, from {model.dtype}": times}


def facts(model: Model) -> dict[str, str]:
    """What the model is, and how it was fitted."""
    shape = format_shape(model.shape) if model.ndim <= 12 else f"{model.ndim} modes"
    names = f" ({', '.join(model.dims)})" if model.dims and model.ndim <= 12 else ""
    found = {
        "Shape": f"{shape}{names}, {model.dtype}",
        "Size": f"{model.n_parameters:,} parameters, {format_bytes(model.nbytes)}",
    }
    if rules := _constraints(model):
        found["Constraints"] = rules
    if done := _preprocessing(model):
        found["Preprocessing"] = f"{done}; the factors and the overall error refer to the result"
    if (report := model.report) and report.method:
        ended = "converged" if report.converged else f"stopped by {report.stop_reason}"
        steps = f" at iteration {report.iterations:,}" if report.iterations else ""
        found["Fit"] = f"{report.method}, {ended}{steps}"
        reads = f"{report.passes:,} read{'s' * (report.passes != 1)} of the data"
        found["Cost"] = f"{report.seconds:.3g} s and {reads}, on {report.backend}"
    return found


def _constraints(model: Model) -> str:
    """The rules of each mode, in the text that `constraints=` takes."""
    return "; ".join(
        f"{labelled.axis(model, mode).name}: "
        + ", ".join(name if value is True else f"{name}={value:g}" for name, value in rules.items())
        for mode, rules in getattr(model, "constraints", {}).items()
    )


def _preprocessing(model: Model) -> str:
    """What the adjustments undo, leaving out those that only set the unit or mark unknown cells."""
    done = {
        "centred": any(np.nan_to_num(step.offset).any() for step in model.adjustments),
        "scaled": any(step.scale.size > 1 for step in model.adjustments),
    }
    return " and ".join(name for name, applies in done.items() if applies)


def cautions(model: Model) -> list[str]:
    """What a reader must know before trusting the figures."""
    if not (report := model.report):
        return []
    found = []
    if not report.converged and report.stop_reason != "requested":
        found.append(f"The fit did not reach its goal: it was stopped by {report.stop_reason}.")
    if report.diverging:
        found.append(
            f"Components {', '.join(map(str, report.diverging))} grow and cancel each other, so "
            "they mean nothing alone. Try a lower rank, or a constraint."
        )
    for mode, positions in enumerate(report.undetermined):
        if len(positions):
            axis = labelled.axis(model, mode)
            names = ", ".join(axis.text(position) for position in positions[:MOST_ROWS])
            more = f" and {len(positions) - MOST_ROWS} more" if len(positions) > MOST_ROWS else ""
            found.append(f"Too few cells were observed to determine {axis.name} {names}{more}.")
    return found


def rank_section(selection: Selection) -> Section:
    """Why this rank."""
    table = selection.table
    row = table["rank"].index(selection.rank)
    return Section("Choice of rank", selection.reason, selection.draw, table.rows(), row)


def model_sections(model: Model) -> list[Section]:
    """The figures that need only the model."""
    texts = {
        "factors": ("Factors", "The model's patterns along each mode."),
        "singular_values": (
            ("Weights", "The norm of each component.")
            if isinstance(model, CP)
            else ("Singular values", "How much each pattern carries.")
        ),
        "convergence": ("Convergence", "The last loop of the fit."),
    }
    drawings = labelled.drawings(model)
    if model.report and len(model.report.history) < 2:
        drawings.pop("convergence", None)
    return [Section(*texts[kind], draw) for kind, draw in drawings.items()]


def data_sections(model: Model, X: Any, samples: int, **reading: Any) -> list[Section]:
    """The errors of each slice of `X`, and its outliers."""
    found = outliers(model, X, samples, **reading)
    rows = [
        (found.axis.text(at), _figure(found.leverage[at], 3), _figure(found.residual[at], 4))
        for at in found.flagged[:MOST_ROWS]
    ]
    text = (
        f"Flagged along {found.axis.name}: {len(found.flagged) or 'none'} of {len(found.residual)}"
        f"{f', of which the worst {len(rows)} are listed' * (len(found.flagged) > len(rows))}. "
        "A slice of high leverage steers the model; one with a high residual is poorly described."
    )
    header = (found.axis.name, "leverage", "residual")
    return [
        _errors_section(model, X, **reading),
        Section("Outliers", text, found.draw, [header, *rows] if rows else ()),
    ]


def _figure(value: float, digits: int) -> str:
    return "-" if isnan(value) else f"{value:#.{digits}g}".rstrip(".")


def _errors_section(model: Model, X: Any, **reading: Any) -> Section:
    curves, rows = [], [("mode", "worst slice", "its relative error", "median", "largest error")]
    for mode in range(min(model.ndim, MOST_MODES)):
        axis, errors = labelled.axis(model, mode), model.errors(X, mode, **reading)
        relative, largest = np.asarray(errors.relative), np.asarray(errors.largest)
        curves.append((axis, relative, largest))
        if (known := np.flatnonzero(np.isfinite(relative))).size:
            worst, at = known[relative[known].argmax()], int(np.nanargmax(largest))
            figures = f"{relative[worst]:.3g}", f"{np.median(relative[known]):.3g}"
            peak = f"{largest[at]:.4g} at {axis.text(at)}"
            rows.append((axis.name, axis.text(worst), *figures, peak))
    text = (
        "One overall error hides the slices that are fitted badly. A slice's relative error is "
        "measured against its own norm, and its largest error is in the units of the data."
    )
    return Section("Errors by slice", text, lambda figure: draw_errors(figure, curves), rows)
