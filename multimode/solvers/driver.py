"""The one loop: it owns the step limit, the stopping rule, progress and the outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import TypeVar

from multimode.backends import Tensor
from multimode.support.checks import check_count, check_nonnegative
from multimode.support.progress import Bar

State = TypeVar("State")

Step = Callable[[State], tuple[State, float] | tuple[State, float, float]]


@dataclass(frozen=True)
class Outcome:
    """How a loop ended: "tol", "max_iter", or "requested" for the `max_iter` steps of ``tol=0``."""

    stop_reason: str
    history: tuple[float, ...]


def iterate(tensor: Tensor, step: Step[State], state: State, *, max_iter: int, tol: float) -> State:
    """Apply `step` to `state` until the fit stops improving, and return the last state.

    The report of the fit that `tensor` belongs to describes its last such loop.

    Parameters
    ----------
    step
        Takes a state and returns the next one and its relative error, ‖X − M‖ / ‖X‖. It may add a
        third value, its own estimate of the share of the squared error that further steps can
        remove; without one, the share that this step removed stands for it. A checkpoint saves
        the state if it is made of arrays, numbers, lists, tuples, dicts and dataclasses.
    max_iter, tol
        Stop after this many steps, or once that share is at most `tol`. With ``tol=0`` exactly
        `max_iter` steps are taken.
    """
    max_iter, tol = check_count("max_iter", max_iter, 0), check_nonnegative("tol", tol)
    monitor = tensor.monitor
    journal = monitor.journal if monitor.reads_data(tensor.view) else None
    history: list[float] = []
    converged = False
    if journal:
        name = getattr(step, "__qualname__", type(step).__name__)
        loop, (state, history, converged) = journal.resume(name, (state, history, converged))
    with Bar(monitor.progress, desc=monitor.title, unit=" iterations") as bar:
        while len(history) < max_iter and not converged:
            state, error, *estimate = step(state)
            history.append(float(error))
            remaining = estimate[0] if estimate else _last_gain(history, tensor.eps)
            converged = bool(tol and remaining <= tol)
            bar.advance(note=f"error {error:.6g}")
            if journal:
                journal.advance(loop, (state, history, converged))
    reason = "tol" if converged else "max_iter" if tol else "requested"
    monitor.outcome = Outcome(reason, tuple(history))
    return state


def _last_gain(history: list[float], eps: float) -> float:
    if history[-1] <= 10 * eps:
        return 0
    return abs((history[-2] / history[-1]) ** 2 - 1) if len(history) > 1 else inf
