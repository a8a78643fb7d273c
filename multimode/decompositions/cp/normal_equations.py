"""The damped Gauss-Newton equations of CP, solved by conjugate gradients on R × R matrices.

With Wₙ = AₙᵀĀₙ, and Γ the element-wise product of the W of all modes but those named,

    Δₙ (Γₙ + μI) + Aₙ Σₘ≠ₙ Γₙₘ ⊛ (ΔₘᵀĀₘ) = Gₙ.

Write Aₙ = Qₙ Tₙ for orthonormal Qₙ. Outside Qₙ's range only the first term acts, so that part of
Δₙ is explicit. Inside it the same equations hold for Tₙ and Dₙ = QₙᴴΔₙ.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from multimode.support.types import Array

MOST_CG_STEPS = 60


@dataclass(frozen=True)
class Step:
    """`changes` to the factors, and the `gain` in ‖X − M‖² that the linearised model promises.

    `length` is relative to the factors'. The step is `undamped` if the `damping` hardly shaped it.
    """

    changes: list[Array]
    gain: float
    length: float
    damping: float
    undamped: bool


def damped_step(factors: list[Array], descents: list[Array], grams: Array, damping: float) -> Step:
    """Solve the equations for `descents` G, given the stack `grams` of W and the `damping` μ."""
    rank = grams.shape[1]
    normal = products_without(grams)
    largest = np.abs(normal).max()
    if not largest:
        return Step([np.zeros_like(factor) for factor in factors], 0, 0, damping, True)
    damping = max(damping, 1e-13 * largest)
    normal += damping * np.eye(rank)
    inverse = np.linalg.inv(normal)

    values, vectors = np.linalg.eigh(grams.conj())
    roots = np.sqrt(np.where(values > 1e-15 * values[:, -1:], values, 0))
    triangles = roots[:, :, None] * vectors.conj().mT
    to_basis = vectors / np.where(roots > 0, roots, np.inf)[:, None, :]  # Qₙ = Aₙ to_basis[n]
    overlaps = np.array([a.conj().T @ g for a, g in zip(factors, descents, strict=True)])
    target = to_basis.conj().mT @ overlaps

    inside = _conjugate_gradients(normal, inverse, _couplings(grams), triangles, target)
    corrections = to_basis @ (inside - target @ inverse)
    parts = zip(factors, descents, inverse, corrections, strict=True)
    changes = [descent @ k + factor @ correction for factor, descent, k, correction in parts]
    slope = sum(np.vdot(g, change).real for g, change in zip(descents, changes, strict=True))
    squares = sum(np.vdot(change, change).real for change in changes)
    length = (squares / values.sum()) ** 0.5
    held_back = damping * squares
    undamped = held_back <= 0.2 * slope or damping <= 1e-12 * largest
    return Step(changes, slope + held_back, length, damping, undamped)


def products_without(grams: Array) -> Array:
    """For each of a stack of matrices, the element-wise product of the others."""
    return np.asarray(grams[_others(len(grams))].prod(axis=1))


def _couplings(grams: Array) -> Array:
    """Γₙₘ as (N, N, R, R), with zeros where m = n."""
    order = len(grams)
    couplings = np.zeros((order, *grams.shape), grams.dtype)
    others = _others(order)
    couplings[np.arange(order)[:, None], others] = grams[others[:, _others(order - 1)]].prod(axis=2)
    return couplings


@cache
def _others(count: int) -> Array:
    """Row n lists the numbers below `count` except n."""
    rows = [[other for other in range(count) if other != n] for n in range(count)]
    return np.array(rows, dtype=int)


def _conjugate_gradients(
    normal: Array, inverse: Array, couplings: Array, triangles: Array, target: Array
) -> Array:
    """Preconditioned by the block diagonal, and stopped once more steps would gain little."""
    conjugates = triangles.conj()
    solution, residual = np.zeros_like(target), target
    direction = residual @ inverse
    alignment, gained, recent = np.vdot(residual, direction).real, 0.0, 0.0
    for _ in range(MOST_CG_STEPS):
        coupled = np.einsum("nmij,mij->nij", couplings, direction.mT @ conjugates)
        image = direction @ normal + triangles @ coupled
        curvature = np.vdot(direction, image).real
        if not (curvature > 0 and alignment > 0):
            break
        length = alignment / curvature
        solution += length * direction
        gained, recent = gained + length * alignment, recent / 2 + length * alignment
        residual = residual - length * image
        preconditioned = residual @ inverse
        alignment, before = np.vdot(residual, preconditioned).real, alignment
        if recent <= 2e-3 * gained or alignment <= 1e-8 * gained:
            break
        direction = preconditioned + alignment / before * direction
    return solution
