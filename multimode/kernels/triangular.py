"""The R factor of a tall matrix: from its Gram matrix where that is accurate, else Householder."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement

import numpy as np

from multimode.backends import Backend
from multimode.support.types import Array, Block

LEAST_EIGENVALUE = 1e-6
"""Above this, a Gram matrix with a unit diagonal holds every direction to about nine digits."""

LEAST_SQUARE = 1e-280
"""A sum of squares under this may have lost terms to underflow."""

STRIP_ENTRIES = 2**18
"""How much of the matrix is made at a time, so that it is still in the cache when it is used."""

Rows = Callable[[slice], Sequence[Block]]
"""Gives these rows of a real matrix, as pieces that lie side by side."""


def r_factor(ops: Backend, shape: tuple[int, int], rows: Rows) -> Array:
    """R with RᵀR = AᵀA and no more rows than columns, for the A of this `shape` and these `rows`.

    If A holds NaN or infinity, so does R.
    """
    count, width = shape
    if count > width:
        step = max(STRIP_ENTRIES // width, 2 * width)
        strips = [slice(at, min(at + step, count)) for at in range(0, count, step)]
        with np.errstate(all="ignore"):
            gram = _gram(ops, strips, rows)
        empty = gram.diagonal() < LEAST_SQUARE
        vanished = empty.any() and any(_joined(ops, rows(at))[:, empty].any() for at in strips)
        if not vanished and (factor := _cholesky(gram, empty)) is not None:
            return factor
    matrix = _joined(ops, rows(slice(0, count)))
    return np.asarray(np.linalg.qr(matrix, mode="r")) if count > width else matrix


def compress(ops: Backend, matrix: Block) -> Array:
    """The `r_factor` of a matrix that exists already."""
    return r_factor(ops, matrix.shape, lambda at: [matrix[at, ...]])


def _joined(ops: Backend, pieces: Sequence[Block]) -> Array:
    return np.hstack([ops.to_numpy(piece) for piece in pieces])


def _gram(ops: Backend, strips: Sequence[slice], rows: Rows) -> Array:
    sums: dict[tuple[int, int], Block] = {}
    for pieces in map(rows, strips):
        for (i, left), (j, right) in combinations_with_replacement(enumerate(pieces), 2):
            product = ops.matmul(ops.transpose(left, (1, 0)), right)
            sums[i, j] = sums[i, j] + product if (i, j) in sums else product
    upper = {pair: ops.to_numpy(total) for pair, total in sums.items()}
    places = range(len(pieces))
    return np.block([[upper[i, j] if i <= j else upper[j, i].T for j in places] for i in places])


def _cholesky(gram: Array, empty: Array) -> Array | None:
    """The factor of `gram`, which is overwritten, if it is well conditioned but for `empty`."""
    norms = np.sqrt(gram.diagonal())
    if not np.isfinite(norms).all():
        return None
    divisors = np.where(empty, 1, norms)
    gram /= divisors
    gram /= divisors[:, None]
    try:
        np.fill_diagonal(gram, 1 - LEAST_EIGENVALUE)
        np.linalg.cholesky(gram)  # fails exactly if an eigenvalue is too small
    except np.linalg.LinAlgError:
        return None
    np.fill_diagonal(gram, 1)
    factor: Array = np.linalg.cholesky(gram).T * norms
    return factor
