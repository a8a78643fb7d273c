"""A fitted regression: an affine map whose rank can still be lowered."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from multimode.kernels.affine import Affine
from multimode.support.types import Array, Shape

HARMLESS_CANCELLATION = 1e3
"""How much larger than the scores their terms may be, before X has to be centred first."""


@dataclass(frozen=True)
class Predictor:
    """scores = (x − origin) @ inward − offset, and y = scores @ outward + mean.

    Attributes
    ----------
    origin : (features,)
    inward : (features, rank)
    offset : (rank,)
    outward : (rank, targets)
    mean : (targets,)
    """

    origin: Array
    inward: Array
    offset: Array
    outward: Array
    mean: Array

    @property
    def rank(self) -> int:
        return len(self.outward)

    @property
    def intercept(self) -> Array:
        intercept: Array = self.mean - (self.origin @ self.inward + self.offset) @ self.outward
        return intercept

    def truncated(self, rank: int) -> Predictor:
        """The best predictor of at most this rank."""
        inward, offset, outward = self.inward[:, :rank], self.offset[:rank], self.outward[:rank]
        return replace(self, inward=inward, offset=offset, outward=outward)

    def to_scores(self) -> Predictor:
        """The map from x to the scores."""
        return replace(self, outward=np.eye(self.rank), mean=np.zeros(self.rank))

    def transform(self, x_shape: Shape, y_shape: Shape, spread: float, dtype: Any) -> Affine:
        """The map for samples and outputs of these shapes; scores vary by about `spread`."""
        inward = self.inward.reshape(*x_shape, self.rank)
        if (np.abs(self.origin) @ np.abs(self.inward)).max() <= HARMLESS_CANCELLATION * spread:
            return Affine(None, inward, self.outward, self.intercept.reshape(y_shape), dtype)
        constant = (self.mean - self.offset @ self.outward).reshape(y_shape)
        return Affine(self.origin.reshape(x_shape), inward, self.outward, constant, dtype)
