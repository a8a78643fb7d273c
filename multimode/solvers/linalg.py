"""Factorisations of small matrices that do not fail on awkward ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from multimode.support.types import Array


def double(array: Array) -> Array:
    """`array` in double precision, in which everything small is computed."""
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The thin singular value decomposition U, s, Vᴴ."""
    try:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:  # gesdd can fail to converge where the slower gesvd does not
        import scipy.linalg

        left, values, right = scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return left, values, right


def eigen(gram: Array) -> tuple[Array, Array]:
    """The eigenvectors of a Gram matrix, and its eigenvalues: descending, and none negative."""
    values, vectors = np.linalg.eigh(double(gram))
    return vectors[..., ::-1], np.maximum(values[..., ::-1], 0)


def gram_inverse(gram: Array) -> Array:
    """The pseudo-inverse of a Gram matrix, or of a stack of them, whatever its columns' scales."""
    norms = np.sqrt(np.einsum("...ii->...i", gram).real)
    scales = 1 / np.where(norms > 0, norms, np.inf)
    values, vectors = np.linalg.eigh(gram * scales[..., :, None] * scales[..., None, :])
    kept = np.where(values > 1e-15 * len(gram.T) * values[..., -1:], values, np.inf)
    vectors = vectors * scales[..., :, None]
    return np.asarray(vectors / kept[..., None, :] @ vectors.conj().mT)


def orthonormal(matrix: Array, columns: int | None = None) -> Array:
    """Orthonormal columns whose first k span the first k of `matrix`; padded to `columns`."""
    if columns is not None and columns > matrix.shape[1]:
        # Householder's QR answers a zero column with a new direction.
        matrix = np.pad(matrix, [(0, 0), (0, columns - matrix.shape[1])])
    return qr(matrix)[0]


def qr(matrix: Array) -> tuple[Array, Array]:
    """The thin QR factorisation."""
    if len(matrix) >= max(1000, 8 * matrix.shape[1]):
        # Nearly orthogonal columns need only a Cholesky factor: no copies, and ten times faster.
        gram = matrix.conj().T @ matrix
        norms = np.sqrt(gram.diagonal().real)
        if norms.all() and np.linalg.eigvalsh(gram / norms[:, None] / norms)[0] > 0.1:
            triangle = np.linalg.cholesky(gram, upper=True)
            return matrix @ np.linalg.inv(triangle), triangle
    basis, triangle = np.linalg.qr(matrix)
    return basis, triangle


def adjoints(matrices: Mapping[int, Array]) -> dict[int, Array]:
    """The conjugate transpose of each mode's matrix."""
    return {mode: matrix.conj().T for mode, matrix in matrices.items()}


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Standard normal values in double precision; complex if `dtype` is."""
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape)) / 2**0.5 if dtype.kind == "c" else values


def phases(columns: Array) -> Array:
    """The sign rule: dividing each column by this makes its largest entry real and positive."""
    if columns.size > 2**20 and columns.shape[1] > 1:  # spare a copy of a long factor
        return np.concatenate([phases(column[:, None]) for column in columns.T])
    sizes = np.abs(columns)
    # The first of the nearly largest, so that rounding does not choose between equal entries.
    rows = np.argmax(sizes >= 0.999 * sizes.max(axis=0), axis=0)
    largest = columns[rows, np.arange(len(rows))]
    return np.asarray(np.sign(largest) + (largest == 0))
