"""How alike the components of two CP models are."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.models import CP, Model
from multimode.solvers.weighting import check_coordinates, check_order
from multimode.support.types import Array


class Match(float):
    """The factor match score, from 0 to 1, with the pairing that gave it.

    Attributes
    ----------
    order : (R,)
        For each component of the first model, its partner in the second; −1 if it has none.
    components : (R,)
        The score of each of those pairs.
    """

    order: Array
    components: Array


def factor_match(first: Any, second: Any, *, skip: int | str | Sequence[int | str] = ()) -> Match:
    """The factor match score of two CP models: 1 if they have the same components.

    Two components score the product, over the modes, of the absolute cosines between their
    vectors, so order, sign and scale do not count. The result is the mean over the best pairing.
    Of models with different ranks, the larger one's spare components are left out.

    Parameters
    ----------
    first, second
        CP models, or lists of factors.
    skip
        Modes to ignore, such as the samples of models that were fitted to different samples.
    """
    from scipy.optimize import linear_sum_assignment

    one, other = _as_cp("first", first), _as_cp("second", second)
    labels = one.labels if one.dims else other.labels
    listed = [skip] if isinstance(skip, int | str | np.integer) else skip
    modes = set(range(one.ndim)) - {labels.mode(mode, one.ndim) for mode in listed}
    if not modes:
        raise ValueError(f"skip={skip!r} leaves no mode to compare.")
    if one.ndim != other.ndim or any(one.shape[mode] != other.shape[mode] for mode in modes):
        raise ValueError(
            f"The models have shapes {one.shape} and {other.shape}. Give models of one shape, or "
            "name the mode that differs in skip=."
        )
    skipped = [dim for mode, dim in enumerate(labels.dims or ()) if mode not in modes]
    check_order("The models", one.labels, other.labels)
    check_coordinates("The models", one.labels, other.labels, skipped)
    cosines = (np.abs(_unit(one.factors[m]).conj().T @ _unit(other.factors[m])) for m in modes)
    scores = np.minimum(prod(cosines), 1)
    rows, columns = linear_sum_assignment(scores, maximize=True)
    match = Match(scores[rows, columns].mean())
    match.order, match.components = np.full(one.rank, -1), np.zeros(one.rank)
    match.order[rows], match.components[rows] = columns, scores[rows, columns]
    return match


def _as_cp(name: str, model: Any) -> CP:
    """`model`, which may be a list of factors, as a CP model."""
    if isinstance(model, list | tuple):
        return CP(None, list(model))  # type: ignore[arg-type]
    if not isinstance(model, CP):
        kind = f"a {type(model).__name__}{' model' if isinstance(model, Model) else ''}"
        raise TypeError(f"{name} is {kind}; give a CP model, or a list of factors.")
    return model


def _unit(factor: Array) -> Array:
    largest = np.abs(factor).max(axis=0).astype(float)
    scaled = factor / np.where(largest > 0, largest, 1)
    return np.asarray(scaled / np.maximum(np.linalg.norm(scaled, axis=0), 1))
