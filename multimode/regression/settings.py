"""The estimator's parameters, checked and put in the form that fitting takes."""

from collections.abc import Iterable
from math import prod
from numbers import Number
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from multimode.regression.fitting import Search
from multimode.regression.folds import Consecutive, Folds, refine
from multimode.regression.path import RULES
from multimode.regression.problem import Form
from multimode.support.checks import check_choice, check_count, check_nonnegative
from multimode.support.types import Shape

WEIGHTINGS = ("identity", "inverse-covariance")


def search(rank: Any, alpha: Any, cv: Any) -> Search:
    if isinstance(rank, str):
        check_choice("rank", rank, RULES)
    elif rank is not None:
        rank = check_count("rank", rank)
    if alpha is None:
        alpha = "auto" if rank == "auto" else 0
    if isinstance(alpha, str):
        check_choice("alpha", alpha, ["auto"])
        return Search(rank, None, is_count(cv))
    alphas = [check_nonnegative("alpha", one) for one in np.ravel(np.array(alpha, dtype=object))]
    if not alphas:
        raise ValueError(f"alpha={alpha!r}: give at least one penalty.")
    return Search(rank, np.array(alphas), is_count(cv))


def form(x_shape: Shape, fit_intercept: Any, weighting: str) -> Form:
    if not isinstance(fit_intercept, bool | np.bool_):
        raise TypeError(f"fit_intercept={fit_intercept!r}: give True or False.")
    check_choice("weighting", weighting, WEIGHTINGS)
    return Form(prod(x_shape[1:]), bool(fit_intercept), weighting != "identity")


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Number)


def fold_count(cv: Any) -> int:
    if not is_count(cv):
        raise ValueError(f"cv={cv!r:.80}: a splitter needs all samples at once; give a count.")
    return check_count("cv", 5 if cv is None else cv, least=2)


def batches(cv: Any, n_samples: int, x: Any, y: Any, groups: Any) -> Iterable[Folds]:
    """The splits of `cv`, in one batch for each read. A splitter is shown `x`, `y` and `groups`."""
    if isinstance(cv, str):
        raise TypeError(
            f"cv={cv!r}: give a count or a splitter. A saved model keeps only its splitter's name."
        )
    if not is_count(cv):
        return refine(check_cv(cv).split(x, y, groups), n_samples)
    if groups is not None:
        raise ValueError(f"cv={cv} would ignore groups: give a splitter such as GroupKFold().")
    if fold_count(cv) > n_samples:
        raise ValueError(
            f"cv={cv} is more folds than n_samples={n_samples}: give fewer, or fix the rank."
        )
    return [Consecutive(n_samples, fold_count(cv))]
