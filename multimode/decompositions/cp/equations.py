"""The normal equations of each CP factor in turn: for complete, compressed or weighted data."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

import numpy as np

from multimode.backends import NUMPY, Axes, Tensor
from multimode.kernels.mttkrp import PartialContraction, narrow
from multimode.kernels.weighted import Paired, Product
from multimode.solvers.linalg import double
from multimode.solvers.weighting import held
from multimode.support.types import Array

Equation = tuple[int, Array, Array]
"""A mode, its MTTKRP (I, R), and its Gram matrix (R, R) or one for each row (I, R, R)."""


class Equations:
    """The equations of a complete tensor, or of a core that stands for one through `bases`.

    The contraction that keeps a group of modes serves all of them, so a sweep takes two reads
    where the budget has room for those, and one for each mode where not.
    """

    def __init__(self, tensor: Tensor, rank: int, bases: Mapping[int, Array] | None = None) -> None:
        self.tensor, self.bases, self.eps = tensor, bases or {}, tensor.eps
        self.groups = _groups(tensor, rank)

    def __call__(self, factors: list[Array]) -> Iterator[Equation]:
        """Each mode's equations. The caller replaces that entry of `factors` before the next."""
        columns = [self.columns(mode, factor) for mode, factor in enumerate(factors)]

        def descend(partials: list[Array], modes: Axes) -> Iterator[Equation]:
            if len(modes) == 1:
                (mode,) = modes
                yield mode, *self.assemble(mode, partials, factors)
                columns[mode] = self.columns(mode, factors[mode])
                return
            for half in (modes[: len(modes) // 2], modes[len(modes) // 2 :]):
                pairs = zip(partials, zip(*columns, strict=True), strict=True)
                yield from descend([narrow(NUMPY, p, modes, own, half) for p, own in pairs], half)

        for group in self.groups:
            shape = self.tensor.shape
            kernels = [PartialContraction(own, group, shape) for own in zip(*columns, strict=True)]
            yield from descend(self.contract(kernels), group)

    def columns(self, mode: int, factor: Array) -> list[Array]:
        """What each operand is contracted with along `mode`."""
        return [self.bases[mode].T @ factor.conj() if mode in self.bases else factor.conj()]

    def contract(self, kernels: Sequence[PartialContraction]) -> list[Array]:
        return [self.tensor.reduce(kernels[0])]

    def assemble(
        self, mode: int, partials: list[Array], factors: list[Array]
    ) -> tuple[Array, Array]:
        mttkrp = double(partials[0].T)
        gram = prod(one.T @ one.conj() for other, one in enumerate(factors) if other != mode)
        return self.bases[mode] @ mttkrp if mode in self.bases else mttkrp, np.asarray(gram)


class WeightedEquations(Equations):
    """Each row's Gram matrix is the MTTKRP of the weights with products of pairs of columns.

    `tensor` holds the data times its `weights`.
    """

    def __init__(self, tensor: Tensor, weights: Tensor, rank: int) -> None:
        self.weights, self.pairs = weights, np.triu_indices(rank)
        super().__init__(tensor, rank + len(self.pairs[0]))

    def columns(self, mode: int, factor: Array) -> list[Array]:
        conjugate = factor.conj()
        return [conjugate, factor[:, self.pairs[0]] * conjugate[:, self.pairs[1]]]

    def contract(self, kernels: Sequence[PartialContraction]) -> list[Array]:
        return list(self.tensor.reduce(Paired(kernels, self.tensor.dtype), self.weights))

    def assemble(
        self, mode: int, partials: list[Array], factors: list[Array]
    ) -> tuple[Array, Array]:
        mttkrp, upper = (double(partial.T) for partial in partials)
        grams = np.empty((*mttkrp.shape, mttkrp.shape[1]), mttkrp.dtype)
        grams[:, self.pairs[1], self.pairs[0]] = upper.conj()
        grams[:, self.pairs[0], self.pairs[1]] = upper
        return mttkrp, grams


def equations_of(tensor: Tensor, rank: int) -> Equations:
    """The equations of `tensor`, under its weights if it has any."""
    if tensor.weights is None:
        return Equations(tensor, rank)
    weights = held(tensor.weights)
    return WeightedEquations(held(tensor.map(Product(), weights)), weights, rank)


def _groups(tensor: Tensor, width: int) -> list[Axes]:
    shape, modes = tensor.shape, tuple(range(tensor.ndim))
    split = min(modes[1:], key=lambda at: prod(shape[:at]) + prod(shape[at:]))
    groups: list[Axes] = []
    for half in (modes[:split], modes[split:]):
        entries = width * prod(shape[mode] for mode in half)
        together = entries <= 2 * tensor.size and tensor.affords(
            2 * entries * tensor.dtype.itemsize
        )
        groups += [half] if together else [(mode,) for mode in half]
    return groups
