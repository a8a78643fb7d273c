"""A small core, multiplied by a matrix along each mode."""

from dataclasses import field
from typing import Any, Self

import numpy as np

from multimode.kernels.projections import expand
from multimode.models.arrays import as_array, for_tensorly
from multimode.models.base import Model
from multimode.solvers.linalg import phases
from multimode.support.types import Array, Ranges, Shape


class Tucker(Model):
    """The tensor core ×₀ factors[0] ×₁ factors[1] ⋯ .

    Attributes
    ----------
    core : (R₀, R₁, …)
    factors : list of (Iₙ, Rₙ)
        None for a mode that is not compressed. An unconstrained fit's have orthonormal columns.
    singular_values : list of arrays, or None
        Those of each mode's unfolding of the data, from `hosvd`.
    constraints
        For each constrained mode, the rules that it was fitted under, which `transform` keeps.
    """

    core: Array
    factors: list[Array | None]
    singular_values: list[Array] | None = field(default=None, kw_only=True)
    constraints: dict[int, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        self.factors = [
            None if factor is None else as_array(f"factors[{mode}]", factor, 2)
            for mode, factor in enumerate(self.factors)
        ]
        self.core = as_array("core", self.core, len(self.factors))
        for mode, factor in self.matrices.items():
            if factor.shape[1] != self.core.shape[mode]:
                raise ValueError(
                    f"factors[{mode}] has shape {factor.shape}, which does not match mode {mode} "
                    f"of a core of shape {self.core.shape}."
                )

    @property
    def matrices(self) -> dict[int, Array]:
        """The factor of each mode that has one."""
        return {mode: factor for mode, factor in enumerate(self.factors) if factor is not None}

    @property
    def shape(self) -> Shape:
        pairs = zip(self.core.shape, self.factors, strict=True)
        return tuple(size if factor is None else len(factor) for size, factor in pairs)

    @property
    def rank(self) -> Shape:
        return self.core.shape

    def decode(self, ranges: Ranges) -> Array:
        return expand(self.core, self.matrices, ranges)

    def scaled(self, factor: float) -> Self:
        spectra = self.singular_values and [values * factor for values in self.singular_values]
        return self.replace(core=self.core * factor, singular_values=spectra)

    def canonical(self) -> Self:
        """The same tensor with the largest entry of each factor's columns positive."""
        core, factors = np.array(self.core, self.dtype, order="C"), list(self.factors)
        for mode, factor in self.matrices.items():
            signs = phases(factor)
            factors[mode] = factor / signs
            core *= signs.reshape(-1, *[1] * (self.ndim - mode - 1))
        return self.replace(core=core, factors=factors)

    def to_tensorly(self) -> Any:
        """The model as a `TuckerTensor` of TensorLy's current backend."""
        from tensorly.tucker_tensor import TuckerTensor

        pairs = zip(self.shape, self.factors, strict=True)
        matrices = [np.eye(size) if factor is None else factor for size, factor in pairs]
        core, *factors = for_tensorly(self, [self.core, *matrices])
        return TuckerTensor((core, factors))

    @classmethod
    def from_tensorly(cls, model: Any) -> Self:
        """The model in a `TuckerTensor`, or in a pair (core, factors)."""
        return cls(*model)
