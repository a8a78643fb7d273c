"""Running any decomposition: its data, its seed, its report and its warnings."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from inspect import Signature, signature
from time import perf_counter
from typing import Any

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import true_error
from multimode.decompositions.preparing import prepare
from multimode.decompositions.traits import traits
from multimode.models import Model, Report
from multimode.support.blas import serial_blas
from multimode.support.checks import check_count
from multimode.support.text import suggestion
from multimode.support.warnings import ConvergenceWarning, DegeneracyWarning, warn

Decomposition = Callable[..., Model]

_signature: Callable[[Callable[..., Any]], Signature] = cache(signature)


def fit(
    name: str,
    function: Decomposition,
    X: Any,
    *arguments: Any,
    random_state: Any = 0,
    **options: Any,
) -> Model:
    """The model that the decomposition `function` makes of `X`.

    Of the `options`, those that `prepare` takes go to it, and the rest to `function`.
    """
    started = perf_counter()
    shared = {key: options.pop(key) for key in _signature(prepare).parameters if key in options}
    settings = bind(name, function, arguments, options, random_state)
    with serial_blas:
        data = prepare(X, traits.of(function), **shared)
        data.tensor.monitor.title = name
        model = data.restore(data.run(lambda tensor: fit_tensor(function, tensor, settings)))
    assert model.report
    report = replace(
        model.report,
        method=name,
        backend=data.tensor.backend.name,
        passes=data.tensor.monitor.passes,
        seconds=perf_counter() - started,
    )
    _warn_about(report, settings)
    return model.replace(report=report)


def bind(
    name: str, function: Decomposition, arguments: Any, options: dict[str, Any], random_state: Any
) -> dict[str, Any]:
    """The arguments for `function` by name, with a whole number as the seed if it takes one."""
    own = _signature(function)
    names = list(own.parameters)[1:]
    for key in options.keys() - names:
        shared = list(_signature(prepare).parameters)[2:]
        raise TypeError(f"{name} has no option {key!r}. {suggestion(key, [*names, *shared])}")
    seed = as_seed(random_state)
    seeded = {"random_state": seed} if "random_state" in names else {}
    try:
        _, *given = own.bind(None, *arguments, **options, **seeded).arguments.items()
    except TypeError as error:
        raise TypeError(f"{name}: {error}.") from None
    return dict(given)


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


def as_seed(random_state: Any) -> int:
    """A whole number from a seed, from one of NumPy's generators, or at random for None."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4))
    return check_count("random_state", random_state, 0)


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
