"""Getting more out of an alternating method: several starts, and safeguarded extrapolation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

import numpy as np

from multimode.backends import Tensor
from multimode.solvers.driver import iterate
from multimode.solvers.linalg import gram_inverse
from multimode.support.checks import check_count
from multimode.support.types import Array

Sweep = Callable[[list[Array]], tuple[list[Array], float]]

MEMORY = 6
"""The sweeps that an extrapolation draws on."""

TRIAL = 15
"""The sweeps that each start gets before the best is chosen."""

WINDOW = 4
"""The sweeps over which the gain is averaged, since an extrapolation that fails gains nothing."""


@dataclass(frozen=True)
class Run:
    """The best `arrays` so far, the latest `errors`, and the latest sweeps' results and moves."""

    arrays: list[Array]
    errors: tuple[float, ...] = (inf,)
    results: tuple[Array, ...] = ()
    moves: tuple[Array, ...] = ()


def descend(
    tensor: Tensor, sweep: Sweep, starts: Iterable[list[Array]], *, max_iter: int, tol: float
) -> tuple[list[Array], float]:
    """`iterate` for an alternating method; the arrays that it ends with, and their error.

    Each sweep starts from a point extrapolated from the last few, and is discarded unless it
    lowers the error.

    Parameters
    ----------
    sweep
        Takes a list of arrays, and returns better ones with their relative error.
    starts
        One or more such lists. Each gets a few sweeps, and the best goes on.
    max_iter, tol
        As for `iterate`.
    """

    def step(run: Run) -> tuple[Run, float, float]:
        guess = _extrapolated(run) if len(run.results) > 1 else run.arrays
        arrays, error = sweep(guess)
        errors = (*run.errors[-WINDOW:], min(run.errors[-1], error))
        if error < run.errors[-1]:
            result = _flat(arrays)
            results, moves = (*run.results, result), (*run.moves, result - _flat(guess))
            run = Run(arrays, errors, results[-MEMORY:], moves[-MEMORY:])
        else:
            run = Run(run.arrays, errors, run.results[-1:], run.moves[-1:])
        known = [error for error in errors if error < inf]
        if errors[-1] <= 10 * tensor.eps:
            return run, errors[-1], 0
        gain = ((known[0] / known[-1]) ** 2 - 1) / (len(known) - 1) if len(known) > 1 else inf
        return run, errors[-1], gain

    runs = [Run(start) for start in starts]
    trial = min(TRIAL, check_count("max_iter", max_iter))
    if len(runs) > 1:
        runs = [iterate(tensor, step, run, max_iter=trial, tol=tol) for run in runs]
    best = min(runs, key=lambda run: run.errors[-1])
    best = iterate(tensor, step, best, max_iter=max_iter, tol=tol)
    return best.arrays, best.errors[-1]


def _extrapolated(run: Run) -> list[Array]:
    """Anderson's estimate of the fixed point; or, if that lies uphill, the last step again."""
    changes, steps = np.diff(run.moves, axis=0), np.diff(run.results, axis=0)
    shares = gram_inverse((changes.conj() @ changes.T).real) @ (changes.conj() @ run.moves[-1]).real
    jump = -shares @ steps
    point = run.results[-1] + (jump if np.vdot(jump, run.moves[-1]).real > 0 else steps[-1])
    parts = np.split(point, np.cumsum([array.size for array in run.arrays[:-1]], dtype=int))
    return [
        (part if array.dtype.kind == "c" else part.real).reshape(array.shape)
        for part, array in zip(parts, run.arrays, strict=True)
    ]


def _flat(arrays: list[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
