"""Reduced-rank ridge regression from moments: every rank and penalty from one SVD of X.

With X = U S Vᵀ and C = UᵀY, the ridge coefficients are V·diag(s / (s² + α))·C. Rank r projects
them on the leading right singular vectors of diag(s / √(s² + α))·C, the fitted values of the
problem that has √α·I stacked under X. Here X and Y are divided by the root of the total weight,
and a *damping* is √α on that scale: unlike α, it cannot overflow.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multimode.kernels.moments import Moments
from multimode.regression.predictor import Predictor
from multimode.regression.spectrum import spectrum
from multimode.solvers.linalg import eigen, phases, svd
from multimode.support.types import Array

PER_DECADE = 2
"""How many penalties the automatic grid has for each factor of ten."""

MOST_PENALTIES = 40

SQUARABLE = 1e152

NO_FREEDOM = 1e-9
"""A model that leaves a smaller share of the degrees of freedom interpolates."""


@dataclass(frozen=True)
class Form:
    """How to read moments as a regression.

    Attributes
    ----------
    n_features
        How many of the columns are X's; the rest are Y's.
    whiten
        Whether the outputs are weighted by their inverse covariance.
    own_units
        As in `spectrum`.
    """

    n_features: int
    intercept: bool
    whiten: bool
    own_units: bool = True


class Problem:
    """The regression on one set of training rows."""

    def __init__(self, moments: Moments, form: Form) -> None:
        self.form, self.count, self.weight = form, moments.count, moments.weight
        zeros = np.zeros_like(moments.origin)
        self.origin, self.offset = (
            (moments.origin, moments.offset) if form.intercept else [zeros] * 2
        )
        x, y = self._split(moments)
        self.n_targets = y.shape[1]
        self.outputs = spectrum(y, self.count) if form.whiten else None
        y = self._weighted(y)
        if (size := np.abs(y).max(initial=0)) and not 1 / SQUARABLE < size < SQUARABLE:
            raise ValueError(f"y varies by about {size:.0e}, too extreme to square: rescale it.")
        left, self.values, self.directions = spectrum(x, self.count, form.own_units)
        self.explained = left.T @ y
        self.unexplained = _squares(y - left @ self.explained)
        # Many outputs are reduced to the few combinations that X can explain.
        self.basis = None
        if 0 < len(self.values) < y.shape[1]:
            self.basis = np.linalg.qr(self.explained.T)[0]
            self.explained = self.explained @ self.basis
        self.n_outputs = max(y.shape[1], 1)
        self.variance = float(_squares(y)) / self.n_outputs
        self.max_rank = max(min(self.explained.shape), 1)

    def damping(self, alpha: Array) -> Array:
        damping: Array = np.sqrt(alpha) / np.sqrt(self.weight)
        return damping

    def grid(self) -> Array:
        """Dampings from none, through too little to matter, to enough to flatten the model."""
        if not len(self.values):
            return np.zeros(1)
        low, high = np.log10(self.values[[-1, 0]]) + np.array([-1.25, 1.0])
        count = min(round(2 * PER_DECADE * (high - low)) + 1, MOST_PENALTIES)
        return np.concatenate([[0], np.logspace(low, high, count)])

    def solve(self, damping: float) -> Predictor:
        """The predictor of every rank."""
        p = self.form.n_features
        inward, outward = np.zeros((p, 1)), np.zeros((1, self.n_targets))
        if self.explained.size:
            right = svd(self._fitted(damping))[2]
            inward = self.directions.T @ self._coefficients(damping, right.T)
            outward = right if self.basis is None else right @ self.basis.T
            if self.outputs is not None:
                outward = outward * self.outputs.values @ self.outputs.right
        signs = phases(outward.T)
        inward, outward = inward * signs, outward * signs[:, None]
        mean = self.origin[p:] + self.offset[p:]
        return Predictor(self.origin[:p], inward, self.offset[:p] @ inward, outward, mean)

    def singular_values(self, damping: float) -> Array:
        """Those of the whitened coefficients."""
        return svd(self._fitted(damping))[1] if self.explained.size else np.zeros(1)

    def training_errors(self, damping: float) -> Array:
        """The mean squared error of each rank on the training rows."""
        x, y = np.diag(self.values), self.explained
        errors: Array = self._errors(x, y, self.unexplained, damping, exact=True)
        return errors

    def held_out_errors(self, moments: Moments, dampings: Array, n_ranks: int) -> Array:
        """The mean squared errors on other rows, of shape (dampings, n_ranks)."""
        x, y = self._split(moments)
        x, y, beyond = x @ self.directions.T, self._weighted(y), 0.0
        if self.basis is not None:
            reachable = y @ self.basis
            y, beyond = reachable, _squares(y - reachable @ self.basis.T)
        errors = np.array([self._errors(x, y, beyond, damping) for damping in dampings])
        return errors[:, np.minimum(np.arange(n_ranks), self.max_rank - 1)]

    def effective_features(self, damping: float) -> float:
        """The trace of the ridge smoother: without a penalty, the rank of X."""
        return float(_squares(self._shares(damping)))

    def ridge_gcv(self, damping: float) -> float:
        """The generalised cross-validation error at full rank: about that of leave-one-out."""
        spare = 1 - (self.effective_features(damping) + self.form.intercept) / self.count
        lost = (damping / np.hypot(self.values, damping))[:, None] ** 2 * self.explained
        error = (self.unexplained + _squares(lost)) / self.n_outputs
        return float(error / spare**2) if spare > NO_FREEDOM else np.inf

    def _errors(
        self, x: Array, y: Array, beyond: float, damping: float, exact: bool = False
    ) -> Array:
        if not self.explained.size:
            return np.array([(beyond + _squares(y)) / self.n_outputs])
        fitted = self._fitted(damping)
        # Eigenvectors cost less, and are as good for all but errors under ε‖Y‖².
        axes = svd(fitted)[2].T if exact else eigen(fitted.T @ fitted)[0]
        # Along orthogonal axes each rank's error is a sum of squares, so nothing cancels.
        targets = y @ axes
        kept = _squares(targets - x @ self._coefficients(damping, axes), axis=0)
        dropped = np.append(np.cumsum(_squares(targets, axis=0)[:0:-1])[::-1], 0)
        errors: Array = (np.cumsum(kept) + dropped + beyond) / self.n_outputs
        return errors

    def _coefficients(self, damping: float, axes: Array) -> Array:
        gains = self._shares(damping) / np.hypot(self.values, damping)
        coefficients: Array = gains[:, None] * (self.explained @ axes)
        return coefficients

    def _fitted(self, damping: float) -> Array:
        fitted: Array = self._shares(damping)[:, None] * self.explained
        return fitted

    def _shares(self, damping: float) -> Array:
        shares: Array = self.values / np.hypot(self.values, damping)
        return shares

    def _split(self, moments: Moments) -> list[Array]:
        return np.hsplit(moments.deviations(self.origin, self.offset), [self.form.n_features])

    def _weighted(self, y: Array) -> Array:
        return y if self.outputs is None else y @ self.outputs.right.T / self.outputs.values


def _squares(array: Array, axis: int | None = None) -> Any:
    return np.square(array).sum(axis)
