"""Replacing a very long mode by a short one, without loss.

If the unfolding A along a mode has far more rows than columns, then A = Q L for a square L and
orthonormal Q. A least-squares fit to L is the fit to A with that mode's factor multiplied by Q,
so all the iterations can run on L, and the long factor is made once, at the end.
"""

from dataclasses import dataclass

import numpy as np

from multimode.backends import Axes, Tensor
from multimode.kernels.projections import MergeModes
from multimode.solvers.limits import Allowance
from multimode.solvers.truncation import whole_spectrum
from multimode.support.types import Array

LONGEST_OTHER_SIDE = 600


@dataclass(frozen=True)
class Shortened:
    """`small` stands for `tensor`, whose `mode` is long. Q is A times `to_basis`."""

    tensor: Tensor
    mode: int
    others: Axes
    small: Tensor
    to_basis: Array

    def lengthen(self, factor: Array) -> Array:
        """Q times a `factor` of `small`, in one read."""
        sizes = (self.tensor.shape[mode] for mode in self.others)
        merge = MergeModes((self.to_basis @ factor).T.reshape(-1, *sizes), self.others)
        return np.moveaxis(self.tensor.map(merge).to_numpy(), self.others[0], -1)


def long_mode(tensor: Tensor) -> int | None:
    """The mode that is worth shortening, if there is one."""
    length = max(tensor.shape)
    rest = tensor.size // length
    worthwhile = length >= max(8 * rest, 1000) and rest <= LONGEST_OTHER_SIDE
    return tensor.shape.index(length) if worthwhile and tensor.affords(12 * rest**2) else None


def shorten(tensor: Tensor, mode: int, rank: int | None, allowance: Allowance) -> Shortened:
    """`tensor` with a short `mode`, accurate enough for a fit of this `rank` or `allowance`."""
    others = tuple(other for other in range(tensor.ndim) if other != mode)
    found = whole_spectrum(tensor, others, rank, allowance)
    values = np.sqrt(found.squares)
    rows = (found.vectors * values).T.reshape(-1, *(tensor.shape[other] for other in others))
    small = tensor.local(np.ascontiguousarray(np.moveaxis(rows, 0, mode)))
    to_basis = found.vectors.conj() / np.where(values > tensor.eps * values[0], values, np.inf)
    return Shortened(tensor, mode, others, small, to_basis)
