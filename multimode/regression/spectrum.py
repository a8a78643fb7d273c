"""The SVD of a design matrix, cut at its numerical rank whatever the units of its columns."""

from typing import NamedTuple

import numpy as np

from multimode.solvers.linalg import svd
from multimode.support.types import Array

EPS = float(np.finfo(float).eps)

WELL_CONDITIONED = 1e6
"""Up to this condition number an ordinary SVD gives every singular value to ten digits."""

ALIKE = 100
"""Columns whose sizes are within this factor gain nothing from being scaled."""


class Spectrum(NamedTuple):
    """A matrix as ``left * values @ right``, with only values that are more than rounding."""

    left: Array
    values: Array
    right: Array


def spectrum(matrix: Array, n_samples: int, own_units: bool = True) -> Spectrum:
    """The `Spectrum` of a matrix that stands for `n_samples` rows.

    With `own_units`, rounding errors are relative to each column, so that a small column counts
    as much as a large one; without, they are relative to the whole.
    """
    sizes = np.abs(matrix).max(axis=0)
    live = np.flatnonzero(sizes)
    if not len(live):
        return Spectrum(matrix[:, :0], np.zeros(0), matrix[:0])
    columns, sizes = matrix[:, live], sizes[live]
    rounding = EPS * (16 + len(live) + np.sqrt(n_samples))
    left, values, right = svd(columns)
    graded = own_units and sizes.max() / ALIKE > sizes.min()
    if graded and values[0] / WELL_CONDITIONED > values[-1]:
        basis, values, right = _cut(*svd(columns / sizes), rounding)
        left, values, right = _graded_svd(values[:, None] * right * sizes)
        left = basis @ left
    else:
        left, values, right = _cut(left, values, right, rounding)
    padded = np.zeros((len(values), matrix.shape[1]))
    padded[:, live] = right
    return Spectrum(left, values, padded)


def _cut(left: Array, values: Array, right: Array, rounding: float) -> Spectrum:
    rank = np.count_nonzero(values > rounding * values[0])
    return Spectrum(left[:, :rank], values[:rank], right[:rank])


def _graded_svd(wide: Array) -> Spectrum:
    """By Jacobi rotations, whose accuracy does not depend on how rows and columns are scaled."""
    from scipy.linalg.lapack import dgejsv

    values, right, left, scale, _, info = dgejsv(wide.T, joba=2, jobr=0, jobp=0)  # JOBA='F'
    if info:
        raise np.linalg.LinAlgError("The SVD did not converge; standardise the columns of X.")
    return Spectrum(left, values * (scale[0] / scale[1]), right.T)
