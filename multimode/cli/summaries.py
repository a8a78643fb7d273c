"""Loading a model, and what the commands say about it."""

from dataclasses import asdict
from math import isnan
from typing import Any

import multimode as mm
from multimode.models import Model, Report
from multimode.support.text import format_bytes, format_shape


def load_decomposition(path: str) -> Model:
    """The model saved at `path`, unless it is a regression's."""
    model = mm.load(path)
    if not isinstance(model, Model):
        raise TypeError(f"{path} holds a {type(model).__name__}; give a model from decompose.")
    return model


def model_facts(model: Model, data_bytes: int) -> dict[str, Any]:
    """For JSON. `data_bytes` is the size that the model's is compared with."""
    return {
        "kind": type(model).__name__,
        "shape": model.shape,
        "dims": model.dims,
        "dtype": model.dtype.name,
        "rank": model.rank,
        "n_parameters": model.n_parameters,
        "data_bytes": data_bytes,
        "model_bytes": model.nbytes,
        "compression": _ratio(data_bytes, model.nbytes),
        **(asdict(model.report) if model.report else {}),
    }


def model_lines(model: Model, data_bytes: int) -> dict[str, object]:
    """For people."""
    ratio = _ratio(data_bytes, model.nbytes)
    kind, method = type(model).__name__, model.report.method if model.report else ""
    sizes = f"{format_bytes(data_bytes)} to {format_bytes(model.nbytes)}"
    larger = "; the model is larger than the data" if ratio < 1 else ""
    return {
        "model": kind if method in ("", kind.lower()) else f"{kind}, by {method}",
        "shape": format_shape(model.shape) + (f" ({', '.join(model.dims)})" if model.dims else ""),
        "rank": ",".join(map(str, model.rank)) if isinstance(model.rank, tuple) else model.rank,
        "compression": f"{ratio:,.{0 if ratio >= 100 else 2}f}× ({sizes}{larger})",
        **(_fit_lines(model.report) if model.report else {}),
    }


def counted(count: int, noun: str) -> str:
    """Such as ``1 read`` and ``2 reads``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _fit_lines(report: Report) -> dict[str, object]:
    ended = "yes" if report.converged else f"no: stopped by {report.stop_reason}"
    steps = f", after {counted(report.iterations, 'iteration')}" if report.iterations else ""
    squares = report.squared_error
    return {
        "relative error": f"{report.relative_error:.6g}",
        "sum of squared errors": None if isnan(squares) else f"{squares:.8g}",
        "converged": ended + steps,
        "backend": f"{report.backend}, {counted(report.passes, 'read')} of the data",
        "time": f"{report.seconds:.2f} s" if report.seconds >= 0.1 else f"{report.seconds:.2g} s",
    }


def _ratio(data_bytes: int, model_bytes: int) -> float:
    try:
        return data_bytes / max(model_bytes, 1)
    except OverflowError:  # a long train's dense size is beyond any float
        return float("inf")
