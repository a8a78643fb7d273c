"""The handle through which algorithms reach their data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from multimode.backends.kernel import Assemble, Identity, Kernel, SquaredNorm, Transform
from multimode.backends.monitor import Monitor
from multimode.backends.planner import KEPT_SHARE
from multimode.backends.views import Call, Mapped, Stored, View
from multimode.sources import ArraySource, Labels
from multimode.support.memory import check_fits
from multimode.support.types import Array, Shape

if TYPE_CHECKING:
    from multimode.backends.base import Backend

SMALL = 2**18
"""Entries up to which an array is best left to NumPy, in one block."""


@dataclass(eq=False)
class Tensor:
    """A lazy tensor on a backend. Its values are floats, and are only reached through kernels.

    Attributes
    ----------
    weights
        None for complete data. Otherwise a tensor of this shape with each cell's weight in the
        fit: 0 where the cell is missing, and there this tensor holds 0.
    """

    view: View
    backend: Backend
    monitor: Monitor = field(default_factory=Monitor)
    labels: Labels = field(default_factory=Labels)
    weights: Tensor | None = None

    @property
    def shape(self) -> Shape:
        return self.view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.view.dtype

    @property
    def ndim(self) -> int:
        return len(self.view.shape)

    @property
    def size(self) -> int:
        return prod(self.view.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def eps(self) -> float:
        """The precision of the arithmetic inside a block."""
        return float(np.finfo(self.dtype).eps)

    @property
    def resident(self) -> bool:
        """Whether the values come from memory, so that another pass costs no read."""
        return all(leaf.source.resident for leaf in self.view.leaves)

    @property
    def squared_norm(self) -> float:
        """‖X‖². For a fit's data it is free after any other pass, so ask for it late."""
        if self.view.squared_norm is None:
            self.view.squared_norm = self.reduce(SquaredNorm())
        return self.view.squared_norm

    def reduce(self, kernel: Kernel, *others: Tensor) -> Any:
        """The sum of `kernel` over the blocks of this tensor and `others`: one read."""
        return self.backend.reduce(kernel, self, *others)

    def map(self, transform: Transform, *others: Tensor, dtype: Any = None) -> Tensor:
        """The lazy result of `transform` on this tensor and `others`."""
        return self.backend.map(transform, self, *others, dtype=dtype)

    def persist(self) -> Tensor:
        """This tensor computed and kept, if the budget has room for it; or else itself."""
        if not self.affords(self.nbytes):
            return self
        return self.local(self.to_numpy()) if self.size <= SMALL else self.backend.persist(self)

    def to_numpy(self) -> Array:
        """All the values, for a tensor that is small. Do not write to them."""
        check_fits(self.shape, self.dtype, "Work on it block by block instead.")
        transform, operands = self.recipe()
        values: Array = self.backend.reduce(Assemble(transform, self.shape), *operands)
        return values

    def recipe(self) -> tuple[Transform, list[Tensor]]:
        """The last step in making this tensor, and its operands."""
        if isinstance(self.view, Mapped):
            return self.view.transform, [self.derive(view) for view in self.view.call.operands]
        return Identity(), [self]

    def affords(self, nbytes: int) -> bool:
        """Whether the budget has room to keep an intermediate of this size between passes."""
        return nbytes <= KEPT_SHARE * self.backend.memory_for(nbytes / KEPT_SHARE)

    def fits(self, kernel: Kernel, *others: Tensor) -> bool:
        """Whether `kernel` can run within the budget, on blocks that follow the chunks."""
        return self.backend.fits(Call(kernel, [tensor.view for tensor in (self, *others)]))

    def derive(self, view: View) -> Tensor:
        """Another tensor of the same fit."""
        return Tensor(view, self.backend, self.monitor)

    def local(self, array: Array) -> Tensor:
        """A small array as a tensor of the same fit, worked on in this process with NumPy."""
        return Tensor(Stored(ArraySource(array)), self.backend.local, self.monitor)

    def replace(self, **changes: Any) -> Tensor:
        """A copy of this handle with other attributes."""
        return replace(self, **changes)
