"""Rules that update a factor one column at a time, as hierarchical least squares does."""

from math import ceil

import numpy as np

from multimode.solvers.rules import Rule, column_squares, diagonals, solve_rows, times_gram
from multimode.solvers.unimodal import unimodal
from multimode.support.types import Array

MOST_ROUNDS = 10


class ByColumn(Rule):
    """A rule for which the best single column is easy to find."""

    by_row = False

    def column(self, linear: Array, curvature: Array, current: Array) -> Array:
        """The allowed a that minimises Σ `curvature` |a|² − 2 Re⟨a, `linear`⟩ and the penalty."""
        return np.asarray(linear / curvature)

    def update(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        first = 0.0
        for _ in range(MOST_ROUNDS):
            before, current = current, self.visit_columns(mttkrp, gram, current)
            change = column_squares(current - before).sum()
            first = first or change
            if change <= 1e-2 * first:
                break
        return current

    def visit_columns(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        """`current` with each column updated once, in turn."""
        factor = np.array(current, order="F")
        for r, curvature in enumerate(np.broadcast_to(diagonals(gram), factor.shape).T):
            coupling = gram[..., r]
            fitted = factor @ coupling if gram.ndim == 2 else np.vecdot(coupling.conj(), factor)
            linear = mttkrp[:, r] - fitted + curvature * factor[:, r]
            factor[:, r] = self.column(linear, curvature, factor[:, r])
        return factor


class NonNegative(ByColumn):
    """No negative entries. Visiting the columns finds the zeros, and the rest is solved exactly."""

    by_row = True

    def column(self, linear: Array, curvature: Array, current: Array) -> Array:
        return np.asarray(np.maximum(linear, 0) / curvature)

    def update(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        factor, identity = np.maximum(current, 0), np.eye(gram.shape[-1])
        pending = np.arange(len(factor))
        for _ in range(MOST_ROUNDS):
            rows = self.visit_columns(mttkrp, gram, factor[pending])
            free = rows > 0
            best = solve_rows(
                mttkrp * free, np.where(free[:, None] & free[..., None], gram, identity)
            )
            # Each row moves towards its best until an entry reaches zero.
            reach = np.divide(rows, rows - best, out=np.ones_like(rows), where=best < 0)
            length = reach.min(axis=1, keepdims=True)
            rows = np.where((best < 0) & (reach == length), 0, rows + length * (best - rows))
            factor[pending] = rows = np.maximum(rows, 0)
            rising = ~free & (mttkrp - times_gram(rows, gram) > 1e-12 * np.abs(mttkrp))
            unsettled = (length[:, 0] < 1) | rising.any(axis=1)
            if not unsettled.any():
                break
            pending, mttkrp = pending[unsettled], mttkrp[unsettled]
            gram = gram if gram.ndim == 2 else gram[unsettled]
        return np.asarray(factor)


class Unimodal(ByColumn):
    """Each column rises to one peak and then falls, and is nowhere negative."""

    def column(self, linear: Array, curvature: Array, current: Array) -> Array:
        return unimodal(linear / curvature, curvature)


class Thresholded(ByColumn):
    """The penalty 2 ‖a‖₁, with or without non-negativity."""

    def __init__(self, nonnegative: bool) -> None:
        self.nonnegative = nonnegative

    def column(self, linear: Array, curvature: Array, current: Array) -> Array:
        sizes = np.maximum(linear, 0) if self.nonnegative else np.abs(linear)
        kept = np.maximum(sizes - self.threshold(sizes, curvature), 0)
        return np.where(kept > 0, np.sign(linear) * kept / curvature, 0)

    def threshold(self, sizes: Array, curvature: Array) -> float:
        return 1

    def penalty(self, factor: Array) -> Array:
        return np.asarray(2 * np.abs(factor).sum(axis=0))


class Sparse(Thresholded):
    """The penalty `strength` · ‖a‖₁² / I, with or without non-negativity.

    It acts as an L1 penalty whose threshold is `strength` times the column's mean magnitude, so
    that it treats weak and strong components alike and has no unit.
    """

    def __init__(self, strength: float, nonnegative: bool) -> None:
        super().__init__(nonnegative)
        self.strength = strength

    def threshold(self, sizes: Array, curvature: Array) -> float:
        order, rate = np.argsort(-sizes), self.strength / len(sizes)
        # What it would be if only the k largest stayed, for each k; the true one is the highest.
        sums, slopes = np.cumsum((sizes / curvature)[order]), np.cumsum(1 / curvature[order])
        return float(np.max(rate * sums / (1 + rate * slopes)))

    def penalty(self, factor: Array) -> Array:
        return np.asarray(self.strength * np.abs(factor).sum(axis=0) ** 2 / len(factor))


class Smooth(ByColumn):
    """The penalty `strength` times the squared second differences, alone or with another rule."""

    def __init__(self, strength: float, inner: ByColumn | None) -> None:
        self.strength, self.inner = strength, inner

    def column(self, linear: Array, curvature: Array, current: Array) -> Array:
        smoothest = self._unconstrained(linear, curvature)
        if self.inner is None:
            return smoothest
        return self._descend(self.inner, linear, curvature, [current, smoothest])

    def penalty(self, factor: Array) -> Array:
        own = self.strength * column_squares(np.diff(factor, 2, axis=0))
        return np.asarray(own + self.inner.penalty(factor) if self.inner else own)

    def _unconstrained(self, linear: Array, curvature: Array) -> Array:
        from scipy.linalg import solveh_banded

        stencils = np.full(len(linear) - 2, self.strength)
        bands = [np.convolve(stencils, taps) for taps in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])]
        bands[0] = bands[0] * (1 + 1e-14) + curvature
        return np.asarray(solveh_banded(np.array(bands), linear, lower=True, check_finite=False))

    def _descend(
        self, inner: ByColumn, linear: Array, curvature: Array, starts: list[Array]
    ) -> Array:
        """Accelerated proximal gradient steps, from the best of `starts`."""
        stiffness = 16 * self.strength  # the largest eigenvalue of the penalty

        def step(a: Array) -> Array:
            bending = self.strength * np.convolve(np.diff(a, 2), [1, -2, 1])
            return inner.column(linear + stiffness * a - bending, curvature + stiffness, a)

        def loss(a: Array) -> float:
            return float(np.vdot(a, curvature * a - 2 * linear).real + self.penalty(a[:, None])[0])

        start = last = ahead = min(map(step, starts), key=loss)
        root = (1 + stiffness / curvature.mean()) ** 0.5
        for _ in range(min(ceil(root), 30)):
            new = step(ahead)
            last, ahead = new, new + (root - 1) / (root + 1) * (new - last)
        return min(start, last, key=loss)
