"""The R factor of a tall matrix: from its Gram matrix where that is accurate, else Householder."""

from collections.abc import Sequence

import numpy as np

from multimode.backends import Backend
from multimode.support.types import Array, Block

LEAST_EIGENVALUE = 1e-6
"""Above this, a Gram matrix with a unit diagonal holds every direction to about nine digits."""

LEAST_SQUARE = 1e-280
"""A sum of squares under this may have lost terms to underflow."""


def r_factor(ops: Backend, sides: Sequence[Block]) -> Array:
    """R with RᵀR = AᵀA and no more rows than columns, for real matrices A set side by side.

    If A holds NaN or infinity, so does R.
    """
    if sides[0].shape[0] >= sum(side.shape[1] for side in sides):
        with np.errstate(all="ignore"):
            factor = _by_cholesky(ops, sides)
        if factor is not None:
            return factor
    matrix = np.hstack([ops.to_numpy(side) for side in sides])
    return matrix if len(matrix) <= matrix.shape[1] else np.linalg.qr(matrix, mode="r")


def _by_cholesky(ops: Backend, sides: Sequence[Block]) -> Array | None:
    edges = np.cumsum([0, *(side.shape[1] for side in sides)])
    spans = list(map(slice, edges[:-1], edges[1:]))
    gram = np.empty((edges[-1], edges[-1]))
    for index, (left, rows) in enumerate(zip(sides, spans, strict=True)):
        for right, columns in zip(sides[index:], spans[index:], strict=True):
            product = ops.to_numpy(ops.matmul(ops.transpose(left, (1, 0)), right))
            gram[rows, columns], gram[columns, rows] = product, product.T
    squares = gram.diagonal().copy()
    if not np.isfinite(squares).all():
        return None
    empty = squares < LEAST_SQUARE
    for side, span in zip(sides, spans, strict=True):
        if empty[span].any() and ops.to_numpy(side)[:, empty[span]].any():
            return None
    norms = np.sqrt(squares)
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
