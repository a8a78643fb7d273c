"""Damped Gauss-Newton (Levenberg-Marquardt) for CP: one read for each iteration.

It needs from the data only the gradient. The Gauss-Newton matrix is a function of the factors'
Gram matrices, and couples the modes only within the factors' own column spaces, so the linear
system has N·R² unknowns however large the tensor is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import relative
from multimode.decompositions.cp.normal_equations import Step, damped_step, products_without
from multimode.kernels.mttkrp import AllMttkrps
from multimode.solvers.driver import iterate
from multimode.support.types import Array


@dataclass(frozen=True)
class Point:
    """Factors, the direction of steepest descent for each, and ‖X − M‖² there.

    The point is `stationary` if those directions are nothing but rounding.
    """

    factors: list[Array]
    descents: list[Array]
    grams: Array
    loss: float
    stationary: bool

    @cached_property
    def energies(self) -> Array:
        """The squared norm of each component."""
        return np.asarray(np.prod(self.grams.diagonal(axis1=1, axis2=2).real, axis=0))

    def balanced(self) -> "Point":
        """The same model with each component's size spread evenly over the modes."""
        squares = self.grams.diagonal(axis1=1, axis2=2).real
        alive = self.energies > 0
        scales = np.sqrt(np.where(alive, self.energies, 1) ** (1 / len(squares)))
        scales = scales / np.sqrt(np.where(alive, squares, 1))
        return Point(
            [factor * scale for factor, scale in zip(self.factors, scales, strict=True)],
            [descent / scale for descent, scale in zip(self.descents, scales, strict=True)],
            self.grams * scales[:, :, None] * scales[:, None, :],
            self.loss,
            self.stationary,
        )


@dataclass(frozen=True)
class Search:
    """The best `point` so far; `trusted` if the last step gained about what it promised."""

    point: Point
    damping: float
    trusted: bool = True
    failures: int = 0


def gauss_newton(
    tensor: Tensor, factors: list[Array], max_iter: int, tol: float, unfitted: float = 0.0
) -> tuple[list[Array], float]:
    """The factors reached from `factors`, and their ‖X − M‖².

    `unfitted` is a squared error outside `tensor`, which `tol` takes into account.
    """
    start = evaluate(tensor, factors).balanced()
    total, eps = tensor.squared_norm, tensor.eps

    def step(search: Search) -> tuple[Search, float, float]:
        point = search.point
        if point.stationary:
            return search, relative(point.loss, tensor), 0
        move = damped_step(point.factors, point.descents, point.grams, search.damping)
        if move.gain <= eps**2 * total:
            return search, relative(point.loss, tensor), 0
        loss = max(point.loss + unfitted, eps * total)
        # A small gain shows convergence only if the damping is not what keeps it small.
        remaining = move.gain / loss if move.undamped or not search.trusted else np.inf
        moved = [
            factor + change for factor, change in zip(point.factors, move.changes, strict=True)
        ]
        if remaining > tol:
            search = _judge(search, move, evaluate(tensor, moved), eps)
        elif move.length**2 <= 10 * tol * (loss / total) ** 0.5:  # too short to need a check
            search = replace(
                search, point=replace(point, factors=moved, loss=point.loss - move.gain)
            )
        return search, relative(search.point.loss, tensor), remaining

    slope = sum(map(_squares, start.descents))
    damping = (slope / np.einsum("nii->", start.grams).real) ** 0.5 if slope else 0.0
    last = iterate(tensor, step, Search(start, damping), max_iter=max_iter, tol=tol)
    return last.point.factors, max(last.point.loss, 0)


def evaluate(tensor: Tensor, factors: list[Array]) -> Point:
    """The gradient and the loss at `factors`, in one read."""
    conjugates = [factor.conj() for factor in factors]
    mttkrps = tensor.reduce(AllMttkrps(conjugates))
    grams = np.array([a.T @ conjugate for a, conjugate in zip(factors, conjugates, strict=True)])
    normal = products_without(grams)
    descents = [m.T - a @ gram for m, a, gram in zip(mttkrps, factors, normal, strict=True)]
    inner = np.vdot(factors[0], descents[0]).real
    loss = tensor.squared_norm - 2 * inner - np.sum(normal[0] * grams[0]).real
    pairs = zip(descents, mttkrps, strict=True)
    stationary = all(_squares(g) <= (8 * tensor.eps) ** 2 * _squares(m) for g, m in pairs)
    return Point(factors, descents, grams, loss, stationary)


def _squares(array: Array) -> float:
    return float(np.vdot(array, array).real)


def _judge(search: Search, move: Step, trial: Point, eps: float) -> Search:
    """Accept or reject `trial`, and adapt the damping as Nielsen does."""
    point, noise = search.point, 10 * eps * search.point.energies.sum()
    gain = point.loss - trial.loss
    if max(abs(gain), move.gain) < 10 * noise:  # the losses cancel, so integrate the slope
        slopes = zip(point.descents, trial.descents, move.changes, strict=True)
        gain = sum(np.vdot(before + after, change).real for before, after, change in slopes)
    quality = gain / move.gain
    if not quality > 0:
        return Search(
            point, move.damping * 2.0 ** (search.failures + 2), False, search.failures + 1
        )
    factor = max(0.1, 1 - (2 * min(quality, 1) - 1) ** 3)
    return Search(trial.balanced(), move.damping * factor, quality > 0.75)
