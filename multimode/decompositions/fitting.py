"""Running any decomposition: its data, its seed, its report and its warnings."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import true_error
from multimode.decompositions.arguments import bind, split_options
from multimode.decompositions.forecasts import check_budget
from multimode.decompositions.preparing import prepare
from multimode.decompositions.traits import traits
from multimode.models import Model, Report
from multimode.support.blas import serial_blas
from multimode.support.files import StrPath
from multimode.support.warnings import ConvergenceWarning, DegeneracyWarning, warn

Decomposition = Callable[..., Model]


def fit(
    name: str,
    function: Decomposition,
    X: Any,
    *arguments: Any,
    random_state: Any = 0,
    checkpoint: StrPath | None = None,
    **options: Any,
) -> Model:
    """The model that the decomposition `function` makes of `X`.

    Of the `options`, those that `prepare` takes go to it, and the rest to `function`.

    Parameters
    ----------
    random_state
        The seed for whatever is random; None draws one.
    checkpoint
        A .npz file in which the fit saves its progress, and from which the same call resumes.
    """
    started = perf_counter()
    shared, own = split_options(options)
    settings, able = bind(name, function, arguments, own, random_state), traits.of(function)
    with serial_blas, ExitStack() as stack:
        data = prepare(X, able, **shared)
        tensor = data.tensor
        stack.callback(tensor.monitor.close)
        tensor.monitor.title = name
        if able.forecast and not tensor.affords(8 * tensor.nbytes):
            check_budget(tensor, able.forecast(tensor, **settings))
        if checkpoint is not None:
            from multimode.decompositions.checkpoint import checkpointing

            # Masks and weights may be files, whose contents count rather than their names.
            inputs = {
                key: Path(value) if isinstance(value, str) and Path(value).exists() else value
                for key, value in shared.items()
                if key not in ("backend", "progress") and value is not None
            }
            everything = {"method": name, **settings, **inputs}
            stack.enter_context(checkpointing(checkpoint, tensor, everything))
        model = data.restore(data.run(lambda tensor: fit_tensor(function, tensor, settings)))
        assert model.report
        distance = model.report.relative_error * data.tensor.squared_norm**0.5
    with np.errstate(over="ignore"):
        squared_error = float(np.ldexp(distance**2, -2 * data.exponent))
    report = replace(
        model.report,
        squared_error=squared_error,
        method=name,
        backend=data.tensor.backend.name,
        passes=data.tensor.monitor.passes,
        seconds=perf_counter() - started,
    )
    _warn_about(report, settings)
    return model.replace(report=report)


def fit_tensor(function: Decomposition, tensor: Tensor, settings: dict[str, Any]) -> Model:
    """`function`'s model of a prepared `tensor`, with a report of its true error and outcome."""
    target = settings.get("error")
    tensor.monitor.outcome = None
    model = function(tensor, **settings)
    if not isinstance(model, Model):
        raise TypeError(f"A decomposition must return a Model, not {type(model).__name__}.")
    report = replace(model.report or Report(), relative_error=true_error(tensor, model, target))
    if outcome := tensor.monitor.outcome:
        report = replace(
            report,
            converged=outcome.stop_reason == "tol",
            stop_reason=outcome.stop_reason,
            iterations=len(outcome.history),
            history=outcome.history,
        )
    if target is not None and report.relative_error > target:
        capped = settings.get("rank") is not None
        report = replace(report, converged=False, stop_reason="rank cap" if capped else "rounding")
    return model.replace(report=report)


def _warn_about(report: Report, settings: dict[str, Any]) -> None:
    reached = f"{report.method} stopped at a relative error of {report.relative_error:.4g}"
    if report.stop_reason == "max_iter":
        remedy = "Raise max_iter, or loosen tol."
        warn(
            f"{reached}, still improving after {report.iterations} iterations. {remedy}",
            ConvergenceWarning,
        )
    elif report.stop_reason in ("rank cap", "rounding"):
        cause = f"rank={settings['rank']}" if report.stop_reason == "rank cap" else "rounding"
        warn(f"{reached}: {cause} prevents error={settings['error']}.", ConvergenceWarning)
    if report.diverging:
        warn(
            f"Components {', '.join(map(str, report.diverging))} grow and cancel each other, so "
            "they mean nothing alone. Try a lower rank, or a constraint such as nonnegative=True.",
            DegeneracyWarning,
        )
