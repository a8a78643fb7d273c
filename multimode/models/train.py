"""A tensor whose entries are products of small matrices, one for each mode."""

from __future__ import annotations

from itertools import pairwise
from math import prod
from numbers import Complex, Integral
from typing import Any, Self

import numpy as np

from multimode.models.arrays import as_array, for_tensorly
from multimode.models.base import Model
from multimode.models.cores import (
    Scaled,
    added,
    centered,
    ldexp,
    multiplied,
    split,
    squeezed,
    truncated,
)
from multimode.models.indexing import split_index
from multimode.solvers.limits import bond_caps, check_error
from multimode.solvers.linalg import phases
from multimode.support.types import Array, Ranges, Shape

MOST_MODES = 64
"""NumPy's limit. A longer train drops the modes that it is indexed along before it decodes."""


class TensorTrain(Model):
    """The tensor X[i₀, i₁, …] = cores[0][:, i₀, :] @ cores[1][:, i₁, :] @ ⋯ .

    Trains and numbers add, subtract and multiply entry by entry, with the usual operators. Ranks
    add up in a sum and multiply in a product; `round` lowers them again. With a NumPy array
    the result is an array.

    Attributes
    ----------
    cores : list of (Rₙ, Iₙ, Rₙ₊₁)
        The first and the last rank are 1. A fit's cores are left-orthogonal, but for the last.
    """

    cores: list[Array]

    __array_priority__ = 100  # or a NumPy number on the left would make the train dense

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

    def round(self, error: float | None = None, rank: Any = None) -> TensorTrain:
        """A left-orthogonal train of lower ranks that is close to this one.

        Parameters
        ----------
        error
            The relative error to keep within. With neither argument, only what rounding has
            left is cut: 10⁻¹² in double precision, and 10⁻⁵ in single.
        rank
            The most for every bond, or for each. It wins over `error`.
        """
        if error is None and rank is None:
            error = 1e-5 if np.finfo(self.dtype).bits == 32 else 1e-12
        caps = bond_caps(rank, self.shape)
        rounded, _ = truncated(self._plain_cores(), caps, check_error(error, self.dtype))
        return self._with(rounded.gathered(self.dtype)).canonical()

    def orthogonalize(self, mode: int | str = -1) -> TensorTrain:
        """The same tensor with left-orthogonal cores before `mode`, and right-orthogonal after.

        The core at `mode` then has the train's norm. If that is near the limits of the dtype, it
        is shared among all the cores as powers of 2.
        """
        mode = self.labels.mode(mode, self.ndim)
        return self._with(centered(self._plain_cores(), mode).gathered(self.dtype, mode))

    def schmidt_values(self, *, normalize: bool = False) -> list[Array]:
        """For each bond, the singular values of the matrix with the modes before it on its rows.

        With `normalize` they are those of the train over its norm, which cannot overflow.
        """
        train, spectra = truncated(self._plain_cores(), [None] * (self.ndim - 1), None)
        if normalize:
            return [values / (np.linalg.norm(values) or 1) for values in spectra]
        return [ldexp(values, train.exponent) for values in spectra]

    def __getitem__(self, key: Any) -> Any:
        if self.ndim <= MOST_MODES:
            return super().__getitem__(key)
        ranges, within = split_index(key, self.shape)
        indices = [index for index in within if index is not None]
        gone = {mode for mode, index in enumerate(indices) if isinstance(index, Integral)}
        cores = [core[:, span] for core, span in zip(self._plain_cores(), ranges, strict=True)]
        rest = squeezed(cores, gone, self.dtype)
        rest = TensorTrain(rest).to_dense() if len(gone) < self.ndim else rest
        return rest[tuple(index for index in within if not isinstance(index, Integral))]

    def __add__(self, other: Any) -> Any:
        if isinstance(other, TensorTrain):
            return self._with(added(*self._paired(other)), other)
        if (number := _number(other)) is None:
            return self.to_dense() + other if isinstance(other, np.ndarray) else NotImplemented
        ones = [np.ones((1, size, 1), self.dtype) for size in self.shape]
        return self + TensorTrain(ones) * number if number else self._with(self._plain_cores())

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, TensorTrain):
            dtype = np.result_type(self.dtype, other.dtype)
            return self._with(multiplied(*self._paired(other), dtype), other)
        if (number := _number(other)) is None:
            return self.to_dense() * other if isinstance(other, np.ndarray) else NotImplemented
        *cores, last = self._plain_cores()
        dtype, (unit, exponent) = np.result_type(self.dtype, number), split(np.array(number))
        return self._with(Scaled([*cores, last * unit], exponent).gathered(dtype))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, TensorTrain):
            return self + -other
        if (number := _number(other)) is None:
            return self.to_dense() - other if isinstance(other, np.ndarray) else NotImplemented
        return self + -number

    def __rsub__(self, other: Any) -> Any:
        if (number := _number(other)) is None:
            return other - self.to_dense() if isinstance(other, np.ndarray) else NotImplemented
        return -self + number

    def __truediv__(self, other: Any) -> Any:
        number = _number(other)
        return NotImplemented if number is None else self * (1 / number)

    def __rtruediv__(self, other: Any) -> Any:
        return other / self.to_dense() if isinstance(other, np.ndarray) else NotImplemented

    def to_tensorly(self) -> Any:
        """The model as a `TTTensor` of TensorLy's current backend."""
        from tensorly.tt_tensor import TTTensor

        return TTTensor(for_tensorly(self, self.cores))

    @classmethod
    def from_tensorly(cls, model: Any) -> Self:
        """The model in a `TTTensor`, or in a list of cores."""
        return cls(list(model))

    def _plain_cores(self) -> list[Array]:
        if self.adjustments:
            raise ValueError(
                "This train's cores do not hold its centring, scaling or unknown cells. For the "
                "train of the preprocessed data, use m.replace(adjustments=())."
            )
        return self.cores

    def _paired(self, other: TensorTrain) -> tuple[list[Array], list[Array]]:
        check_alike(self, other)
        return self._plain_cores(), other._plain_cores()

    def _with(self, cores: list[Array], other: TensorTrain | None = None) -> TensorTrain:
        """A train with the same labels, and without the report, which is no longer true."""
        named = self if self.dims or other is None else other
        return TensorTrain(cores, labels=named.labels)


def _number(value: Any) -> complex | None:
    """`value` as a Python number, which does not widen single precision; None if it is not one."""
    if isinstance(value, np.ndarray | np.generic) and not value.ndim:
        value = value.item()
    if not isinstance(value, Complex):
        return None
    return complex(value) if isinstance(value, complex) else float(value.real)


def check_alike(first: Any, second: Any) -> None:
    """Refuse two tensors whose entries do not correspond, by their shapes or their modes' names."""
    if first.shape != second.shape:
        pairs = enumerate(zip(first.shape, second.shape, strict=False))
        mode = next((m for m, (a, b) in pairs if a != b), min(first.ndim, second.ndim))
        raise ValueError(
            f"Shapes {first.shape} and {second.shape} do not match along mode {mode}: "
            "give two tensors of one shape."
        )
    ours, theirs = (hasattr(one, "labels") and one.labels.dims for one in (first, second))
    if ours and theirs and ours != theirs and set(ours) == set(theirs):
        raise ValueError(f"The modes {ours} and {theirs} are in different orders; transpose one.")
