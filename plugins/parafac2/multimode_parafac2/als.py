"""The direct fit of Kiers, ten Berge and Bro: align each slice, then take a step of CP.

Slice k is fitted as Pₖ H diag(aₖ) Cᵀ. The `factors` are A, H and C: the scores, the mixing of the
profiles, and the loadings. The Pₖ, or `bases`, have orthonormal columns.
"""

from math import sqrt

import numpy as np

import multimode as mm
from multimode_parafac2.kernels import Align
from multimode_parafac2.model import Array, Parafac2


def sweep(tensor: mm.Tensor, lost: float, factors: list[Array]) -> tuple[list[Array], float]:
    """Better `factors` for slices without holes, and their relative error.

    `tensor` may be a compression of the data that has `lost` this much of its squared norm.
    """
    bases, factors, explained = _improve(tensor, factors)
    total = tensor.squared_norm + lost
    squared_error = total - explained
    if squared_error < tensor.eps**0.6 * total:  # that difference is mostly rounding
        squared_error = lost + tensor.reduce(mm.kernels.Residual(assemble(factors, bases).decode))
    return factors, sqrt(squared_error / total) if total else 0.0


def filling_sweep(
    tensor: mm.Tensor, present: Array, arrays: list[Array]
) -> tuple[list[Array], float]:
    """`sweep` on the data as the model completes it. `arrays` are the factors and the bases."""
    assert tensor.weights
    *factors, bases = arrays
    filled = tensor.map(mm.kernels.Blended(assemble(factors, bases).decode), tensor.weights)
    bases, factors, _ = _improve(filled, factors)
    bases = bases * present[..., None]
    misfit = mm.kernels.WeightedResidual(assemble(factors, bases).decode)
    return [*factors, bases], sqrt(
        tensor.reduce(misfit, tensor.weights) / (tensor.squared_norm or 1)
    )


def finish(tensor: mm.Tensor, factors: list[Array]) -> tuple[Array, float]:
    """The best bases for `factors`, and the relative error with them, in one read."""
    bases, aligned = tensor.reduce(Align(*factors))
    aligned, fitted = mm.solvers.double(aligned), mm.CP(np.ones(len(factors[1])), factors)
    kept, misfit = (np.vdot(x, x).real for x in (aligned, aligned - fitted.to_dense()))
    return bases, sqrt(max(tensor.squared_norm - kept + misfit, 0) / (tensor.squared_norm or 1))


def assemble(factors: list[Array], bases: Array) -> Parafac2:
    """The model that these stand for."""
    scores, mixing, loadings = factors
    return Parafac2(scores, bases @ mixing, loadings)


def _improve(tensor: mm.Tensor, factors: list[Array]) -> tuple[Array, list[Array], float]:
    """The best bases for `factors`, better factors, and the squared norm that they explain."""
    scores, mixing, loadings = factors
    bases, aligned = tensor.reduce(Align(scores, mixing, loadings))
    aligned = mm.solvers.double(aligned)
    partial = np.tensordot(aligned, loadings.conj(), 1)
    mixing = _solve(np.einsum("kir,kr->ir", partial, scores.conj()), scores, loadings)
    scores = _solve(np.einsum("kir,ir->kr", partial, mixing.conj()), mixing, loadings)
    target = np.tensordot(aligned, (scores[:, None] * mixing).conj(), ((0, 1), (0, 1)))
    loadings = _solve(target, scores, mixing)
    return bases, [scores, mixing, loadings], np.vdot(loadings, target).real


def _solve(target: Array, first: Array, second: Array) -> Array:
    gram = (first.T @ first.conj()) * (second.T @ second.conj())
    return np.asarray(target @ mm.solvers.gram_inverse(gram))
