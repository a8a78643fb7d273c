"""A tensor whose entries are products of small matrices, one for each mode."""

from itertools import pairwise
from math import prod
from typing import Any, Self

import numpy as np

from multimode.models.arrays import as_array, for_tensorly
from multimode.models.base import Model
from multimode.solvers.linalg import phases
from multimode.support.types import Array, Ranges, Shape


class TensorTrain(Model):
    """The tensor X[i₀, i₁, …] = cores[0][:, i₀, :] @ cores[1][:, i₁, :] @ ⋯ .

    Attributes
    ----------
    cores : list of (Rₙ, Iₙ, Rₙ₊₁)
        The first and the last rank are 1. A fit's cores are left-orthogonal, but for the last.
    """

    cores: list[Array]

    def __post_init__(self) -> None:
        self.cores = [as_array(f"cores[{n}]", core, 3) for n, core in enumerate(self.cores)]
        if not self.cores or self.cores[0].shape[0] != 1 or self.cores[-1].shape[2] != 1:
            raise ValueError("cores must start with a core (1, n, r) and end with one (r, n, 1).")
        for mode, (left, right) in enumerate(pairwise(self.cores)):
            if left.shape[2] != right.shape[0]:
                raise ValueError(
                    f"cores[{mode}] and cores[{mode + 1}] have shapes {left.shape} and "
                    f"{right.shape}, which do not share a rank."
                )

    @property
    def shape(self) -> Shape:
        return tuple(core.shape[1] for core in self.cores)

    @property
    def rank(self) -> Shape:
        """The N + 1 ranks, with the 1 at each end."""
        return (1, *(core.shape[2] for core in self.cores))

    def decode(self, ranges: Ranges) -> Array:
        cores = [core[:, span] for core, span in zip(self.cores, ranges, strict=True)]
        shape, rank = [core.shape[1] for core in cores], self.rank
        # One matrix product of two halves, split where those are smallest.
        at = min(range(self.ndim), key=lambda n: rank[n] * (prod(shape[:n]) + prod(shape[n:])))
        left = right = np.ones((1, 1), self.dtype)
        for core in cores[:at]:
            left = (left @ core.reshape(len(core), -1)).reshape(-1, core.shape[2])
        for core in reversed(cores[at:]):
            right = (core.reshape(-1, core.shape[2]) @ right).reshape(len(core), -1)
        return np.asarray(left @ right).reshape(shape)

    def scaled(self, factor: float) -> Self:
        return self.replace(cores=[*self.cores[:-1], self.cores[-1] * factor])

    def canonical(self) -> Self:
        """The same tensor with the largest entry positive in each column of the leading cores."""
        cores = list(self.cores)
        for mode in range(self.ndim - 1):
            signs = phases(cores[mode].reshape(-1, cores[mode].shape[2]))
            cores[mode] = cores[mode] / signs
            cores[mode + 1] = cores[mode + 1] * signs[:, None, None]
        return self.replace(cores=cores)

    def to_tensorly(self) -> Any:
        """The model as a `TTTensor` of TensorLy's current backend."""
        from tensorly.tt_tensor import TTTensor

        return TTTensor(for_tensorly(self, self.cores))

    @classmethod
    def from_tensorly(cls, model: Any) -> Self:
        """The model in a `TTTensor`, or in a list of cores."""
        return cls(list(model))
