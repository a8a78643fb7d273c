"""Solving the compressed problem, and getting out of its local minima.

Those are nearly all of one kind: some scores have the wrong sign, and cannot change it without
passing through zero. The loadings are then about right, and from them alone the rest follows.
"""

from functools import partial

import numpy as np

import multimode as mm
from multimode_parafac2.als import sweep
from multimode_parafac2.kernels import Shorten
from multimode_parafac2.model import Array, or_one

SPARE = 3
"""The directions of the columns that compression keeps beyond the rank."""

ROUGH = 1e-4
"""The tolerance at which one minimum can be told from another."""

RESTARTS = 4

MOST_STARTS = 3


def search(
    tensor: mm.Tensor,
    rank: int,
    starts: int | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> tuple[list[Array], bool]:
    """The best factors of a compression of `tensor`, and whether that has lost anything."""
    width = min(rank + SPARE, tensor.shape[2])
    columns = mm.solvers.truncate(tensor, (2,), width, mm.solvers.Allowance(None, lambda: 0.0))
    slices = tensor.reduce(Shorten(tensor.shape[0], columns.vectors.conj()))
    small = tensor.local(slices)
    lost = columns.discarded * (columns.discarded > 100 * tensor.eps * small.squared_norm)
    descend = partial(mm.solvers.descend, small, partial(sweep, small, lost), max_iter=max_iter)

    def settled(loadings: Array) -> tuple[list[Array], float]:
        factors, error = descend([_given(slices, loadings, signed=False)], tol=ROUGH)
        for _ in range(RESTARTS):
            fresh = [_given(slices, factors[2], signed) for signed in (False, True)]
            untried = {_pattern(start[0]): start for start in fresh}
            untried.pop(_pattern(factors[0]), None)
            if not untried:
                break
            others, lower = descend(untried.values(), tol=ROUGH)
            if lower > (1 - ROUGH) * error:
                break
            factors, error = others, lower
        return factors, error

    leading = np.eye(width, rank, dtype=slices.dtype)
    # No model beats the leading principal components, so one near their error needs no rival.
    least = 1 - np.linalg.norm(slices[..., :rank]) ** 2 / (small.squared_norm + lost or 1)
    fits = []
    for start in range(starts or MOST_STARTS):
        mix = mm.solvers.gaussian(rng, (rank, rank), tensor.dtype)
        fits.append(settled(leading @ (mix if start else _unmixing(slices[..., :rank]))))
        if starts is None and fits[-1][1] ** 2 <= 1.005 * least + 1e3 * tensor.eps:
            break
    best, _ = min(fits, key=lambda found: found[1])
    (scores, mixing, loadings), _ = descend([best], tol=tol)
    return [scores, mixing, columns.vectors @ loadings], bool(lost)


def _unmixing(slices: Array) -> Array:
    """The loadings of square `slices`, if their profiles are orthogonal; and otherwise a guess.

    Once their sum is whitened, the slices' Gram matrices then share their eigenvectors.
    """
    grams = slices.mT @ slices.conj()
    vectors, values = mm.solvers.eigen(grams.sum(0))
    root = vectors * np.sqrt(values)
    whitened = np.linalg.pinv(root) @ grams @ np.linalg.pinv(root).conj().T
    return np.asarray(root @ mm.solvers.eigen((whitened @ whitened).sum(0))[0])


def _pattern(scores: Array) -> bytes:
    """The signs of `scores`, without those of whole rows and columns, which change no fit."""
    signs = np.sign(scores) * np.sign(scores[:1]).conj()
    return bytes((signs * signs[:, :1].conj()).real > 0)


def _given(slices: Array, loadings: Array, signed: bool) -> list[Array]:
    """The factors that these `loadings` imply; the scores are positive unless they are `signed`.

    Without the loadings a slice is P H diag(a). The norms of its columns give |a|, and their
    cosines HᴴH, up to the signs of a.
    """
    profiles = slices @ np.linalg.pinv(loadings).T
    sizes = np.linalg.norm(profiles, axis=1)
    profiles = profiles / or_one(sizes)[:, None]
    cosines = profiles.conj().mT @ profiles
    trust = (sizes / or_one(sizes.max(0))).prod(1) ** (2 / sizes.shape[1])
    signs, shared = np.ones_like(sizes, slices.dtype), cosines[trust.argmax()]
    for _ in range(3 if signed else 1):
        if signed:
            signs = or_one(np.sign(np.linalg.eigh(cosines * shared.conj())[1][..., -1])).conj()
        shared = np.einsum("k,ki,kij,kj->ij", trust, signs, cosines, signs.conj())
    vectors, values = mm.solvers.eigen(shared / or_one(trust.sum()))
    return [sizes * signs, (vectors * np.sqrt(values)).conj().T, loadings]
