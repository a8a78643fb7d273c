"""Speeding up a sweep of block updates by momentum, without ever letting the loss rise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, nan, sqrt

from multimode.backends import Tensor
from multimode.solvers.driver import iterate
from multimode.support.types import Array

WINDOW = 4


@dataclass(frozen=True)
class Swept:
    """The `arrays` after a sweep, their squared error `misfit`, and `loss`: that plus penalties.

    `gain` is a measure of what the sweep took off the loss that cancellation does not blur.
    """

    arrays: list[Array]
    misfit: float = nan
    loss: float = inf
    gain: float = inf


@dataclass(frozen=True)
class Run:
    """The `best` point and the arrays `before` it.

    The momentum grows with the `streak`, which a step that leads uphill halves.
    """

    best: Swept
    before: list[Array] | None = None
    streak: float = 0
    gains: tuple[float, ...] = ()


def accelerate(
    tensor: Tensor,
    sweep: Callable[[list[Array]], Swept],
    start: list[Array],
    max_iter: int,
    tol: float,
    momentum: bool = True,
) -> Swept:
    """The point that `sweep` leads to from `start`, each time from a little further ahead."""
    total = tensor.squared_norm
    noise, floor = 30 * tensor.eps * total, (30 * tensor.eps) ** 2 * total

    def step(run: Run) -> tuple[Run, float, float]:
        best, coasting = run.best, momentum and run.before is not None
        trial = sweep(_ahead(run) if coasting else best.arrays)
        drop, streak = best.loss - trial.loss, run.streak + 2
        if coasting and drop < -noise:
            return replace(run, before=None, streak=run.streak / 2), _error(best, total), inf
        if abs(drop) <= noise:  # the losses cannot tell, but a longer step shows an overshoot
            streak = run.streak / 4 if trial.gain > best.gain else streak
            trial, drop = replace(trial, misfit=min(trial.misfit, best.misfit)), 0
        gains = (*run.gains, max(drop, trial.gain))[-WINDOW:]
        # In a swamp the gains are small but hardly shrink, so their sum is still large.
        shrinking = min(gains[-1] / gains[0], 0.9) if 0 < gains[0] < inf else 0.9
        remaining = max(gains[-2:]) / (1 - shrinking) / max(trial.loss, noise, 1e-300)
        after = Run(trial, best.arrays if run.gains else None, streak, gains)
        return after, _error(trial, total), 0 if trial.gain <= floor else remaining

    return iterate(tensor, step, Run(Swept(start)), max_iter=max_iter, tol=tol).best


def _ahead(run: Run) -> list[Array]:
    pace = max(run.streak - 1, 0) / (run.streak + 2)
    pairs = zip(run.best.arrays, run.before or (), strict=True)
    return [now + pace * (now - before) for now, before in pairs]


def _error(point: Swept, total: float) -> float:
    return sqrt(max(point.misfit, 0) / total) if total else 0.0
