"""Limited-memory BFGS on lists of arrays, with a preconditioner: one read for each iteration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from multimode.backends import Tensor
from multimode.solvers.driver import iterate
from multimode.support.types import Array

Arrays = list[Array]

REMEMBERED = 6
"""How many earlier steps shape the next one."""


@dataclass(frozen=True)
class Slope:
    """A model's `arrays`, its squared error `loss`, and minus half the gradient of that."""

    arrays: Arrays
    loss: float
    descents: Arrays


@dataclass(frozen=True)
class Descent:
    """The best `point`, the `steps` that led there and the changes of slope over them."""

    point: Slope
    steps: tuple[tuple[Arrays, Arrays], ...] = ()
    length: float = 1.0
    gains: tuple[float, ...] = (inf,)


def minimise(
    tensor: Tensor,
    evaluate: Callable[[Arrays], Slope],
    precondition: Callable[[Slope], Callable[[Arrays], Arrays]],
    start: Arrays,
    max_iter: int,
    tol: float,
    enough: float = 0.0,
) -> Slope:
    """The point reached from `start`; a loss of `enough` ends the search too.

    `precondition` gives, for a point, the product with an estimate of the inverse Hessian.
    """
    total = tensor.squared_norm
    enough = max(enough, (10 * tensor.eps) ** 2 * total)
    size = sum(array.nbytes for array in start)
    remembered = REMEMBERED if tensor.affords(2 * REMEMBERED * size) else 1

    def advance(state: Descent) -> tuple[Descent, float]:
        point = state.point
        direction = _direction(state, precondition(point))
        promised = _inner(direction, point.descents)
        if not promised * state.length > tensor.eps * point.loss:
            return state, 0
        move = [state.length * change for change in direction]
        trial = evaluate(_sum(point.arrays, 1, move))
        gain, slope = point.loss - trial.loss, state.length * promised
        if not gain > 1e-4 * slope:  # go to the bottom of the parabola through what is known
            shorter = max(0.1, slope / (2 * slope - gain)) if np.isfinite(gain) else 0.1
            return replace(state, length=state.length * shorter), inf
        turn = _sum(point.descents, -1, trial.descents)
        steps = (*state.steps, (move, turn))[-remembered:] if _inner(move, turn) > 0 else ()
        gains = (*state.gains, max(gain, slope))[-3:]
        return Descent(trial, steps, 1.0, gains), sum(gains) / max(trial.loss, enough)

    def step(state: Descent) -> tuple[Descent, float, float]:
        state, remaining = advance(state) if state.point.loss > enough else (state, 0)
        return state, sqrt(state.point.loss / total) if total else 0.0, remaining

    return iterate(tensor, step, Descent(evaluate(start)), max_iter=max_iter, tol=tol).point


def _direction(state: Descent, precondition: Callable[[Arrays], Arrays]) -> Arrays:
    """Nocedal's two loops."""
    direction, shares = state.point.descents, []
    for move, turn in reversed(state.steps):
        shares.append(_inner(move, direction) / _inner(move, turn))
        direction = _sum(direction, -shares[-1], turn)
    direction = precondition(direction)
    for move, turn in state.steps[-1:]:
        curvature = _inner(turn, precondition(turn))
        scale = _inner(move, turn) / curvature if curvature > 0 else 1
        direction = [scale * array for array in direction]
    for (move, turn), share in zip(state.steps, reversed(shares), strict=True):
        direction = _sum(direction, share - _inner(turn, direction) / _inner(move, turn), move)
    return direction


def _inner(left: Arrays, right: Arrays) -> float:
    return float(sum(np.vdot(a, b).real for a, b in zip(left, right, strict=True)))


def _sum(left: Arrays, factor: float, right: Arrays) -> Arrays:
    return [a + factor * b for a, b in zip(left, right, strict=True)]
