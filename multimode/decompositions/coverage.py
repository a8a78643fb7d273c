"""Which cells were observed, and so which of the others a model can be trusted with."""

from dataclasses import dataclass
from math import log, prod

import numpy as np

from multimode.backends import Tensor
from multimode.kernels.cells import Census
from multimode.kernels.coverage import Counts, all_but
from multimode.kernels.scores import Extremes
from multimode.kernels.weighted import Observed
from multimode.models import CP, Model, TensorTrain, Tucker
from multimode.support.types import Array
from multimode.support.warnings import DegeneracyWarning, warn

WILD = 10

SHORTEST_RECORD = 5
"""A shorter fibre is one reading, such as a pixel's colours, and may well be missing as a whole."""


@dataclass(frozen=True)
class Coverage:
    """The number of observed cells in each of a mode's `slices`, and the `empty` fibres along it.

    All the arrays broadcast to the tensor.
    """

    slices: list[Array]
    empty: dict[int, Array]

    @property
    def observed(self) -> int:
        return int(self.slices[0].sum())

    def undetermined(self, model: Model) -> list[Array]:
        """For each mode, the slices with fewer observed cells than `model` has unknowns there."""
        size = prod(counts.size for counts in self.slices)
        return [
            counts < min(_unknowns(model, mode), size // counts.size)
            for mode, counts in enumerate(self.slices)
        ]

    def never_observed(self) -> list[Array]:
        """Masks of the fibres that are empty for a reason, as over land, rather than by chance."""
        found: list[Array] = []
        for mode, empty in self.empty.items():
            others = [counts > 0 for at, counts in enumerate(self.slices) if at != mode]
            possible = np.asarray(prod(others, start=np.ones_like(empty)), bool)
            for earlier in found:
                possible &= ~earlier.all(mode, keepdims=True)
            count, fibres = int(np.sum(empty & possible)), int(np.sum(~empty))
            by_chance = (fibres + count) * np.prod(1 - self.slices[mode] / fibres)
            # Chernoff's bound on a Poisson count this large: one in a million.
            if count > 2 * by_chance and count * (log(count / (by_chance + 1e-300)) - 1) > 14:
                found.append(_collapsed(empty & possible))
        return found


def survey(tensor: Tensor, weights: Tensor) -> tuple[Census, Coverage]:
    """The census of the cells that have a positive weight, and where they lie, in one read."""
    shape, ndim = tensor.shape, tensor.ndim
    long = [
        mode
        for mode in sorted(range(ndim), key=lambda mode: -shape[mode])
        if ndim > 2
        and shape[mode] >= SHORTEST_RECORD
        and tensor.affords(16 * ndim * tensor.size // shape[mode])
    ]
    groups = [*(all_but(mode, ndim) for mode in range(ndim)), *((mode,) for mode in long)]
    census, counts = tensor.map(Observed(), weights).reduce(Counts(groups, shape), weights)
    empty = {mode: fibres == 0 for mode, fibres in zip(long, counts[ndim:], strict=True)}
    return census, Coverage(counts[:ndim], empty)


def warn_if_wild(model: Model, weights: Tensor) -> None:
    """Least squares can buy a slightly better fit with absurd values where nothing is observed."""
    observed, anywhere = (census.largest for census in weights.reduce(Extremes(model.values)))
    if anywhere > WILD * observed > 0:
        warn(
            f"In the gaps the model reaches {anywhere / observed:.3g} times its largest value in "
            "the observed cells, which are too few to hold it there. Try a lower rank, or for cp a "
            "constraint such as nonnegative=True or a ridge.",
            DegeneracyWarning,
        )


def _unknowns(model: Model, mode: int) -> int:
    """How many of `model`'s numbers only one slice along `mode` can determine."""
    if {"fixed", "smooth"} & set(getattr(model, "constraints", {}).get(mode, ())):
        return 0
    if isinstance(model, CP):
        return model.rank
    if isinstance(model, Tucker):
        size = model.rank[mode]
        return size if mode in model.matrices else model.core.size // size
    return model.rank[mode] * model.rank[mode + 1] if isinstance(model, TensorTrain) else 1


def _collapsed(mask: Array) -> Array:
    """`mask` with size 1 along each mode that it does not vary along."""
    for mode in range(mask.ndim):
        if (mask == (first := mask.take([0], mode))).all():
            mask = first
    return mask
