"""A sum of rank-one tensors."""

from __future__ import annotations

from dataclasses import field
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from multimode.kernels.mttkrp import khatri_rao_rows
from multimode.models.arrays import as_array, for_tensorly
from multimode.models.base import Model
from multimode.solvers.linalg import phases
from multimode.support.types import Array, Ranges, Shape

if TYPE_CHECKING:
    from multimode.models.train import TensorTrain
    from multimode.models.tucker import Tucker


class CP(Model):
    """The tensor Σᵣ weights[r] · factors[0][:, r] ∘ … ∘ factors[N − 1][:, r].

    Attributes
    ----------
    weights : (R,)
        None stands for ones. A fit's are descending.
    factors : list of (Iₙ, R)
        A fit's have unit columns.
    constraints
        For each constrained mode, the rules that it was fitted under, which `transform` keeps.
    """

    weights: Array
    factors: list[Array]
    constraints: dict[int, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        self.factors = [as_array(f"factors[{n}]", one, 2) for n, one in enumerate(self.factors)]
        if not self.factors:
            raise ValueError("factors is empty; give one matrix for each mode.")
        ones = np.ones(self.factors[0].shape[1], self.factors[0].real.dtype)
        self.weights = as_array("weights", ones if self.weights is None else self.weights, 1)
        if any(factor.shape[1] != len(self.weights) for factor in self.factors):
            shapes = ", ".join(str(factor.shape) for factor in self.factors)
            raise ValueError(f"Factors of shapes {shapes} do not all have {self.rank} columns.")

    @property
    def shape(self) -> Shape:
        return tuple(len(factor) for factor in self.factors)

    @property
    def rank(self) -> int:
        return len(self.weights)

    def decode(self, ranges: Ranges) -> Array:
        rows = [factor[span].T for factor, span in zip(self.factors, ranges, strict=True)]
        shape = [factor.shape[1] for factor in rows]
        # One matrix product of two halves, split where those are smallest.
        at = min(range(self.ndim), key=lambda at: prod(shape[:at]) + prod(shape[at:]))
        left = khatri_rao_rows([self.weights[:, None], *rows[:at]]).reshape(self.rank, -1)
        right = khatri_rao_rows(rows[at:]).reshape(self.rank, -1)
        return np.asarray(left.T @ right).reshape(shape)

    def scaled(self, factor: float) -> Self:
        return self.replace(weights=self.weights * factor)

    def canonical(self) -> Self:
        """The same tensor with unit columns and descending weights.

        In each mode but the first, a column's largest entry is positive.
        """
        norms = [np.sqrt(np.vecdot(factor.T, factor.T).real) for factor in self.factors]
        signs = [phases(factor) for factor in self.factors[1:]]
        weights = self.weights * prod(norms) * prod(signs)
        signs.insert(0, np.conj(np.sign(weights) + (weights == 0)))
        order = np.argsort(-np.abs(weights), kind="stable")
        factors = []
        for factor, norm, sign in zip(self.factors, norms, signs, strict=True):
            unit = factor[:, order].astype(np.result_type(factor, sign), copy=False)
            unit /= (np.where(norm > 0, norm, 1) * sign)[order]
            unit[:, norm[order] == 0] = len(unit) ** -0.5  # zeros have no direction of their own
            factors.append(unit)
        return self.replace(weights=np.abs(weights)[order], factors=factors)

    def to_tucker(self) -> Tucker:
        """The same tensor as a Tucker model."""
        from multimode.models.conversions import cp_to_tucker

        return cp_to_tucker(self)

    def to_tt(self) -> TensorTrain:
        """The same tensor as a tensor train."""
        from multimode.models.conversions import cp_to_tt

        return cp_to_tt(self)

    def to_tensorly(self) -> Any:
        """The model as a `CPTensor` of TensorLy's current backend."""
        from tensorly.cp_tensor import CPTensor

        weights, *factors = for_tensorly(self, [self.weights, *self.factors])
        return CPTensor((weights, factors))

    @classmethod
    def from_tensorly(cls, model: Any) -> Self:
        """The model in a `CPTensor`, or in a pair (weights, factors)."""
        return cls(*model)
