"""The tensor-ring model."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import multimode as mm

Array = NDArray[Any]


def chain(cores: Sequence[Array]) -> Array:
    """Neighbouring cores as one, of shape (first rank, product of their sizes, last rank)."""

    def join(left: Array, right: Array) -> Array:
        product = left.reshape(-1, len(right)) @ right.reshape(len(right), -1)
        return product.reshape(len(left), -1, right.shape[2])

    return reduce(join, cores)


class TensorRing(mm.Model):
    """The tensor whose cell (i, j, …) is the trace of ``cores[0][:, i] @ cores[1][:, j] @ …``.

    Attributes
    ----------
    cores : list of (Rₙ, Iₙ, Rₙ₊₁)
        The last rank is the first again. A fit's cores have equal norms.
    """

    cores: list[Array]

    def __post_init__(self) -> None:
        self.cores = [np.asarray(core) for core in self.cores]
        shapes = [core.shape for core in self.cores]
        if len(shapes) < 2 or any(
            len(shape) != 3 or shape[:1] != shapes[mode - 1][2:]
            for mode, shape in enumerate(shapes)
        ):
            raise ValueError(
                f"cores of shapes {shapes} do not close a ring: give two or more of three modes, "
                "each ending with the rank that the next begins with."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(core.shape[1] for core in self.cores)

    @property
    def rank(self) -> tuple[int, ...]:
        """The rank before each core, and the first again, as in TensorLy."""
        return (*map(len, self.cores), len(self.cores[0]))

    def decode(self, ranges: tuple[slice, ...]) -> Array:
        cores = [core[:, span] for core, span in zip(self.cores, ranges, strict=True)]
        shape = [core.shape[1] for core in cores]
        # One matrix product of two halves, split where those are smallest.
        at = min(range(1, self.ndim), key=lambda at: prod(shape[:at]) + prod(shape[at:]))
        left = chain(cores[:at]).transpose(1, 0, 2).reshape(prod(shape[:at]), -1)
        right = chain(cores[at:]).transpose(2, 0, 1).reshape(left.shape[1], -1)
        return np.asarray(left @ right).reshape(shape)

    def scaled(self, factor: float) -> Self:
        return self.replace(cores=[core * factor ** (1 / self.ndim) for core in self.cores])

    def to_tensorly(self) -> Any:
        """The model as a `TRTensor` of TensorLy's current backend."""
        import tensorly
        from tensorly.tr_tensor import TRTensor

        if self.adjustments:
            raise ValueError(
                "A TRTensor cannot hold centring or scaling; use m.replace(adjustments=())."
            )
        return TRTensor([tensorly.tensor(core.astype(self.dtype)) for core in self.cores])
