"""From tensors or moments to a model: the reads, and the choice of rank and penalty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from math import prod

import numpy as np
from scipy.special import stdtrit

from multimode.backends import Tensor
from multimode.kernels.moments import GroupedMoments, GroupMoments, Moments
from multimode.regression.folds import Folds, sides
from multimode.regression.path import RankPath, trace_path
from multimode.regression.predictor import Predictor
from multimode.regression.problem import Form, Problem
from multimode.regression.wide import SampleSpace, is_wide
from multimode.support.blas import serial_blas
from multimode.support.types import Array

TIE = 1e-14
"""The share of the outputs' variance within which held-out errors count as equal."""

SMALL = 500
"""Matrices with fewer rows than this are factored faster by one thread than by several."""


@dataclass(frozen=True)
class Search:
    """What is to be chosen: a `rank` or its rule, among `alphas` or, if None, a grid of them.

    The samples count as `independent` unless a splitter says how they hang together.
    """

    rank: int | str | None
    alphas: Array | None
    independent: bool

    @property
    def cross_validates(self) -> bool:
        return self.rank == "auto" or self.alphas is None or len(self.alphas) > 1


@dataclass(frozen=True)
class Fit:
    """A predictor of every rank, and what was chosen.

    `cv_errors` has shape (alphas, ranks), and is NaN if nothing was held out.
    """

    predictor: Predictor
    path: RankPath
    rank: int
    alpha: float
    alphas: Array
    cv_errors: Array


def read_moments(x: Tensor, y: Tensor, weights: Tensor | None, folds: Folds) -> GroupedMoments:
    """The moments of each group of `folds`: one read."""
    others = [y] if weights is None else [y, weights]
    moments: GroupedMoments = x.reduce(GroupMoments(x.shape, y.shape, folds), *others)
    return moments


def fit_tensors(
    x: Tensor,
    y: Tensor,
    weights: Tensor | None,
    batches: Iterable[Folds],
    form: Form,
    search: Search,
) -> tuple[Fit, GroupedMoments | None]:
    """The fit and, unless X is wide, the moments of the first batch of folds."""
    if is_wide(x.shape[0], prod(x.shape[1:])):
        space = SampleSpace(x, shifted=form.intercept)
        y, weights = x.local(y.to_numpy()), weights and x.local(weights.to_numpy())
        form = replace(form, n_features=space.coordinates.shape[1], own_units=False)
        fit, _ = fit_tensors(x.local(space.coordinates), y, weights, batches, form, search)
        return replace(fit, predictor=space.expand(fit.predictor)), None
    reads = ((read_moments(x, y, weights, folds), folds) for folds in batches)
    first = next(reads)
    return fit_moments(first[0], chain([first], reads), form, search), first[0]


def fit_moments(
    moments: GroupedMoments,
    reads: Iterable[tuple[GroupedMoments, Folds]],
    form: Form,
    search: Search,
) -> Fit:
    """The fit to all of `moments`, judged on the splits of `reads`."""
    if not moments:
        raise ValueError("sample_weight is zero for every sample: give some a positive weight.")
    small = max(len(part.factor) for part in moments.values()) < SMALL
    with serial_blas if small else nullcontext():
        problem = Problem(Moments.merge([moments[group] for group in sorted(moments)]), form)
        dampings = problem.grid() if search.alphas is None else problem.damping(search.alphas)
        errors = list(_held_out(reads, problem, dampings)) if search.cross_validates else []
        return _choose(problem, search, dampings, np.array(errors) if errors else None)


def _held_out(
    reads: Iterable[tuple[GroupedMoments, Folds]], whole: Problem, dampings: Array
) -> Iterator[Array]:
    for moments, folds in reads:
        for train, test in sides(moments, folds):
            same_alphas = dampings * np.sqrt(whole.weight / train.weight)
            yield Problem(train, whole.form).held_out_errors(test, same_alphas, whole.max_rank)


def _choose(problem: Problem, search: Search, dampings: Array, errors: Array | None) -> Fit:
    """`errors` has shape (folds, dampings, ranks). Without any, the first damping is taken."""
    shape = len(dampings), problem.max_rank
    means = np.full(shape, np.nan) if errors is None else errors.mean(axis=0)
    ranks, best = np.full(len(dampings), problem.max_rank), 0
    if search.rank == "auto" and errors is not None:
        least = means.min(axis=1, keepdims=True) + TIE * problem.variance
        ranks = (means <= least).argmax(axis=1) + 1
    elif isinstance(search.rank, int):
        ranks = np.minimum(ranks, min(search.rank, problem.max_rank))
    elif search.rank not in (None, "auto"):
        ranks = np.array([trace_path(problem, one, None)[1][search.rank] for one in dampings])
    if errors is not None:
        best = _best_damping(problem, search, dampings, errors[:, np.arange(len(ranks)), ranks - 1])
    path, _ = trace_path(problem, dampings[best], None if errors is None else errors[:, best])
    with np.errstate(over="ignore"):
        alphas = dampings**2 * problem.weight if search.alphas is None else search.alphas
    predictor = problem.solve(dampings[best])
    return Fit(predictor, path, int(ranks[best]), float(alphas[best]), alphas, means)


def _best_damping(problem: Problem, search: Search, dampings: Array, errors: Array) -> int:
    """The index of the penalty to use, from held-out errors of shape (folds, dampings).

    A few folds of few samples often cannot tell apart penalties that are orders of magnitude
    apart, and their minimum is then luck. So on the automatic grid, generalised cross-validation,
    which uses all the samples, decides among those that a paired t-test at 95 % leaves standing.
    """
    errors = errors / (problem.variance or 1)
    means = errors.mean(axis=0)
    best = int((means <= means.min() + TIE).argmax())
    if search.alphas is not None or not search.independent:
        return best
    excess, n_folds = errors - errors[:, [best]], len(errors)
    margin = stdtrit(n_folds - 1, 0.975) * excess.std(axis=0, ddof=1) / np.sqrt(n_folds)
    standing = np.flatnonzero(excess.mean(axis=0) <= margin)
    return int(min(standing, key=lambda index: problem.ridge_gcv(float(dampings[index]))))
