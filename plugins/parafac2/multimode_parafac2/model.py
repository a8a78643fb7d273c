"""The PARAFAC2 model."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import multimode as mm

Array = NDArray[Any]


class Parafac2(mm.Model):
    """The tensor whose slice k is ``profiles[k] * scores[k] @ loadings.T``.

    Attributes
    ----------
    scores : (K, R)
        How much of each component each slice has. A fit's columns have descending norms.
    profiles : (K, I, R)
        Each slice's own factor for its rows; zero in the rows that it lacks. In a fit the columns
        have unit norm, and the same inner products in every slice.
    loadings : (J, R)
        The factor for the columns, which all slices share. A fit's has unit columns.
    lengths
        How many rows each slice has; None if all have I.
    """

    scores: Array
    profiles: Array
    loadings: Array
    lengths: tuple[int, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.scores, self.profiles, self.loadings = arrays = [
            np.asarray(array) for array in (self.scores, self.profiles, self.loadings)
        ]
        scores, profiles, loadings = (array.shape for array in arrays)
        if len(profiles) != 3 or scores != profiles[::2] or loadings[1:] != profiles[2:]:
            raise ValueError(
                f"scores {scores}, profiles {profiles} and loadings {loadings} do not match: "
                "give the shapes (K, R), (K, I, R) and (J, R)."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.profiles.shape[:2], len(self.loadings))

    @property
    def rank(self) -> int:
        return int(self.scores.shape[1])

    def decode(self, ranges: tuple[slice, ...]) -> Array:
        slices, rows, columns = ranges
        left = self.profiles[slices, rows] * self.scores[slices, None]
        return np.tensordot(left, self.loadings[columns].T, 1)

    def scaled(self, factor: float) -> Self:
        return self.replace(scores=self.scores * factor)

    def to_slices(self) -> list[Array]:
        """The reconstruction as a list of matrices, each with its own number of rows."""
        lengths = self.lengths or [self.shape[1]] * self.shape[0]
        return [self[at, :length] for at, length in enumerate(lengths)]

    def canonical(self) -> Self:
        """The same tensor with unit profiles and loadings, ordered and with fixed signs."""
        scores = self.scores
        profiles, loadings = self.profiles, self.loadings / mm.solvers.phases(self.loadings)
        scores = scores * mm.solvers.phases(self.loadings)
        norms = [np.linalg.norm(array, axis=-2, keepdims=True) for array in (profiles, loadings)]
        scores = scores * norms[0][:, 0] * norms[1]
        profiles, loadings = profiles / or_one(norms[0]), loadings / or_one(norms[1])
        # A sign is free for each slice and for each component, and the profiles take it.
        for axis in (0, 1, 0):
            signs = or_one(np.sign(scores.sum(axis, keepdims=True)))
            scores, profiles = scores / signs, profiles * signs[:, None]
        order = np.argsort(-np.linalg.norm(scores, axis=0), kind="stable")
        return self.replace(
            scores=scores[:, order], profiles=profiles[..., order], loadings=loadings[:, order]
        )


def or_one(values: Array) -> Array:
    """`values` with ones for zeros, to divide by."""
    return np.where(values == 0, 1, values)
