"""Fitting part of the data: to predict hidden cells, and to compare halves of the samples."""

from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from multimode.backends import Tensor
from multimode.kernels.validation import HiddenErrors, Hide, RandomCells, Slices
from multimode.kernels.weighted import Decode
from multimode.models import Model
from multimode.selection.candidates import Candidates
from multimode.selection.matching import factor_match
from multimode.selection.residuals import weights_of
from multimode.solvers.weighting import weighted
from multimode.support.types import Array

HIDDEN_SHARE = 0.1
MOST_ROUNDS = 6
KEPT_CELLS = 2**22
"""Up to this size a tensor with hidden cells is kept, rather than made again in each pass."""


@dataclass(frozen=True)
class HeldOut:
    """Each rank's relative `errors` on the hidden cells.

    `as_good` marks those that the best does not beat by more than chance.
    """

    errors: Array
    as_good: Array


def held_out(tensor: Tensor, candidates: Candidates, rng: np.random.Generator) -> HeldOut:
    """How well each rank predicts a tenth of the observed cells, having been fitted without them.

    Complete data stays complete, and so keeps its fast solvers: the hidden cells are filled with 0,
    and then with the best prediction so far until that stops improving.
    """
    hidden = RandomCells(tensor.shape, HIDDEN_SHARE, rng)
    fill, least = None, np.inf
    for _ in range(MOST_ROUNDS if tensor.weights is None else 1):
        (fits,) = candidates.fit([without(tensor, hidden, fill)])
        models = [model.decode for (model,) in fits]
        scores = _compared(*tensor.reduce(HiddenErrors(hidden, models), *weights_of(tensor)))
        best = int(np.argmin(scores.errors))
        if scores.errors[best] >= 0.97 * least:
            break
        fill, least = models[best], scores.errors[best]
    return scores


def split_halves(
    tensor: Tensor, candidates: Candidates, mode: int, rng: np.random.Generator
) -> list[float]:
    """For each rank, the worst match between the components of two random halves along `mode`."""
    size = tensor.shape[mode]
    if size < 4:
        return [nan] * len(candidates.ranks)
    first = rng.permutation(size) < size // 2
    halves = candidates.fit([without(tensor, Slices(half, mode)) for half in (first, ~first)])
    return [worst_match(one, other, skip=mode) for (one,), (other,) in zip(*halves, strict=True)]


def worst_match(one: Model, other: Model, **options: Any) -> float:
    """The match of the least alike pair of components, which a mean would hide."""
    return float(factor_match(one, other, **options).components.min())


def without(tensor: Tensor, hidden: Decode, fill: Decode | None = None) -> Tensor:
    """`tensor` with the `hidden` cells missing; or, if it is complete, 0 or taken from `fill`."""
    whole = tensor.weights or tensor
    rest = whole.map(Hide(hidden, fill))
    if rest.resident and rest.size <= KEPT_CELLS:
        rest = rest.persist()
    if tensor.weights:
        return weighted(tensor.replace(weights=rest))
    return rest.replace(labels=tensor.labels)


def _compared(count: int, sums: Array, products: Array) -> HeldOut:
    if not count:
        raise ValueError("X has too few observed cells that are not 0 to hold any out.")
    total, sums, products = sums[-1] or 1.0, sums[:-1], products[:-1, :-1]
    best = np.argmin(sums)
    excess = sums - sums[best]
    variance = products.diagonal() - 2 * products[best] + products[best, best] - excess**2 / count
    # With few cells, or a few that dominate, even a gross excess is within two standard errors.
    allowed = np.minimum(2 * np.sqrt(np.maximum(variance, 0)), sums[best] / 2)
    return HeldOut(np.sqrt(sums / total), excess <= allowed)
