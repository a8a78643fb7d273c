"""Fitting a Tucker model or a train to weighted data, by raising its ranks step by step.

At each step the model so far fills the gaps, the truncation for complete data makes a start of
that, and quasi-Newton steps fit it to the observed cells. Starting at the full ranks instead would
take the pattern of the gaps for signal wherever a component is weak.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import Generic, TypeVar

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import relative
from multimode.kernels.coverage import Totals, all_but
from multimode.kernels.weighted import Blended, Product
from multimode.models import Model, Report
from multimode.solvers.driver import Outcome
from multimode.solvers.quasi_newton import Arrays, Slope, minimise
from multimode.solvers.weighting import held
from multimode.support.types import Array

SomeModel = TypeVar("SomeModel", bound=Model)
Ranks = Sequence[int]

BISECTIONS = 6

ROUGH = 0.05
"""The tolerance for the ranks on the way."""


class Completion(ABC, Generic[SomeModel]):
    """The fit of one kind of model to `tensor`, which has weights.

    Attributes
    ----------
    density, profiles
        The mean weight; and for each mode, each slice's mean weight over that. Their product
        stands for the weights in the preconditioner.
    """

    def __init__(self, tensor: Tensor, weights: Tensor, rng: np.random.Generator) -> None:
        self.tensor, self.rng = tensor, rng
        self.values, self.weights = held(tensor), held(weights)
        groups = [all_but(mode, tensor.ndim) for mode in range(tensor.ndim)]
        sums = [
            w.ravel() for _, w in self.values.reduce(Totals(groups, tensor.shape), self.weights)
        ]
        self.density = float(sums[0].sum()) / tensor.size
        # Even a slice that hardly counts, as the pole under cos(latitude), must take full steps.
        self.profiles = [np.where(w > 0, np.maximum(w / w.mean(), 1e-30), 1e-6) for w in sums]

    @abstractmethod
    def truncate(self, filled: Tensor, caps: Ranks, error: float | None) -> Arrays:
        """The arrays of the model of a complete tensor, in double precision."""

    @abstractmethod
    def evaluate(self, arrays: Arrays) -> Slope:
        """The loss and its slope, in one read."""

    @abstractmethod
    def precondition(self, point: Slope) -> Callable[[Arrays], Arrays]:
        """The inverse of the Gauss-Newton matrix, were the weights a product of `profiles`."""

    @abstractmethod
    def model(self, arrays: Arrays) -> SomeModel:
        """The model that `arrays` make."""

    @abstractmethod
    def orthogonal(self, arrays: Arrays) -> SomeModel:
        """The same in the form that a fit to complete data has."""

    def fit(self, caps: Ranks, error: float | None, max_iter: int, tol: float) -> SomeModel:
        """The model within `caps` and, if they allow, with small ranks for a relative `error`."""
        allowed = 0.998 * (error or 0) ** 2 * self.tensor.squared_norm
        filled = self.values.map(Product(), self.weights)
        losses = [self.tensor.squared_norm] * 2
        for ranks in _ladder(caps):
            start, last = self.truncate(held(filled), ranks, None), ranks == list(caps)
            limits = (max_iter, tol) if last else (min(max_iter, 60 if error else 8), ROUGH)
            point = self._refined(start, *limits, allowed)
            if last or (error and point.loss <= allowed):
                break
            # A step of 1 / density is unbiased but noisy, and one of 1 hardly shows what is left.
            filled = self._filled(point, self.density**-0.5)
            losses.append(point.loss)
        if error and point.loss <= allowed:
            # The last ranks that failed may have been enough, and only slow to converge.
            point = self._shrunk(point, ranks, allowed, losses[-2], min(max_iter, 60))
        report = Report(relative(point.loss, self.tensor))
        return self.orthogonal(point.arrays).replace(report=report)

    def damped_inverse(self, gram: Array, point: Slope) -> Array:
        """The inverse of a Gram matrix in the data's units, damped where it is at the noise."""
        noise = 0.1 * point.loss / self.density / max(self.tensor.shape)
        damping = noise + self.tensor.eps**1.5 * np.trace(gram).real + 1e-300
        values, vectors = np.linalg.eigh(gram)
        return np.asarray(vectors / (np.maximum(values, 0) + damping) @ vectors.conj().T)

    def _filled(self, point: Slope, step: float) -> Tensor:
        return self.values.map(Blended(self.model(point.arrays).decode, step), self.weights)

    def _refined(self, start: Arrays, max_iter: int, tol: float, allowed: float) -> Slope:
        functions = self.evaluate, self.precondition
        return minimise(self.tensor, *functions, start, max_iter, tol, allowed / 4)

    def _shrunk(
        self, point: Slope, caps: Ranks, allowed: float, too_much: float, max_iter: int
    ) -> Slope:
        """The smallest truncation of `point` found whose loss, once refined, is `allowed`.

        What to cut is found by bisection, below a loss that was `too_much` at lower ranks.
        """
        monitor, filled, loss = self.tensor.monitor, held(self._filled(point, 1)), point.loss
        low, high = (allowed - loss) / 2, max(too_much, 2 * allowed) - loss
        outcome = monitor.outcome
        for _ in range(BISECTIONS):
            cut = sqrt(low * high)
            # What a truncation loses falls on the gaps too, where it does not count.
            error = sqrt((loss + cut / self.density) / (filled.squared_norm or 1))
            start = self.truncate(filled, caps, error)
            if _size(start) < _size(point.arrays):
                trial = self._refined(start, max_iter, ROUGH / 10, allowed)
                if trial.loss > allowed:
                    high = cut
                    continue
                point, outcome = trial, monitor.outcome
            low = cut
        monitor.outcome = Outcome("tol", outcome.history)  # the error is met
        return point


def _ladder(caps: Ranks) -> Iterator[list[int]]:
    """Ranks that grow from 1 to `caps`."""
    rank = 1
    while rank < max(caps):
        yield [min(rank, cap) for cap in caps]
        rank += max(1, 2 * rank // 3)
    yield list(caps)


def _size(arrays: Arrays) -> int:
    return sum(array.size for array in arrays)
