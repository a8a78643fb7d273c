"""Finding a start for a constrained or weighted CP fit, with most sweeps spent on a small core."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from math import prod

import numpy as np

from multimode.backends import Tensor
from multimode.backends.tensor import SMALL
from multimode.decompositions.cp.equations import Equations, WeightedEquations
from multimode.decompositions.cp.ruled import RuledFit
from multimode.decompositions.cp.search import MOST_STARTS, compress_for, fit_core
from multimode.kernels.mttkrp import AllMttkrps
from multimode.kernels.weighted import Blended, Total
from multimode.models import CP
from multimode.solvers.compression import project
from multimode.solvers.linalg import double, orthonormal
from multimode.solvers.momentum import Swept
from multimode.solvers.weighting import held
from multimode.support.types import Array

HEAT = 25
"""The sweeps that every start gets."""

NEARLY_COMPLETE = 0.9
"""The mean weight from which data with its gaps filled is a fair stand-in for the data."""

MOST_ZOOMS = 12


def best_start(
    fit: RuledFit, starts: int | None, tol: float, rng: np.random.Generator
) -> list[Array]:
    """Factors near the best fit found, from `starts` starts or else until two agree."""
    tensor = fit.tensor
    if not isinstance(fit.equations, WeightedEquations):
        small = compress_for(tensor, fit.rank, rng)
        first = fit.allowed(fit_core(tensor, small, fit.rank, 1, rng, HEAT))
        best = _race(fit, _on_core(fit, small.core, small.bases), first, starts, rng)
        return _zoom(fit, best.arrays, tol)

    products, weights = fit.equations.tensor, fit.equations.weights
    density = weights.reduce(Total()) / weights.size
    # Zeros in the gaps would pass for a component, so the strongest one fills them first.
    start = fit_core(products, compress_for(products, 1, rng), 1, 1, rng)
    strongest = RuledFit(tensor, 1, {}, WeightedEquations(products, weights, 1)).refine(
        start, 3, 1e-2
    )
    filled = _filled(fit, weights, strongest.arrays, 1 / density)
    first = fit.allowed(fit_core(filled, compress_for(filled, fit.rank, rng), fit.rank, 1, rng))
    if starts != 1 and density >= NEARLY_COMPLETE:
        rough = fit.refine(first, HEAT // 3, 1e-3)
        filled = _filled(fit, weights, rough.arrays, 1)
        if filled.squared_norm <= 1.3 * tensor.squared_norm:  # the gaps have not blown up
            again = best_start(RuledFit(filled, fit.rank, fit.constraints), starts, 1e-5, rng)
            return min(rough, fit.refine(again, HEAT // 3, 1e-3), key=_loss).arrays
    return _race(fit, fit.equations, first, starts, rng).arrays


def _filled(fit: RuledFit, weights: Tensor, factors: list[Array], step: float) -> Tensor:
    model = CP(np.ones(factors[0].shape[1]), factors)
    return held(fit.tensor.map(Blended(model.decode, step), weights))


def _race(
    fit: RuledFit,
    equations: Equations,
    first: list[Array],
    starts: int | None,
    rng: np.random.Generator,
) -> Swept:
    """The best of several starts after a few sweeps; if in doubt, the best two go on."""

    def candidates() -> Iterator[list[Array]]:
        yield first
        while True:
            yield fit.random(rng)

    fits: list[Swept] = []
    exact = 1e3 * fit.tensor.eps * fit.tensor.squared_norm
    for start in islice(candidates(), starts or MOST_STARTS):
        fits = sorted([*fits, fit.refine(start, HEAT, 1e-4, equations)], key=_loss)
        best, *others = map(_loss, fits)
        if starts is None and (best <= exact or (others and others[0] <= 1.0002 * best)):
            return fits[0]
    return min((fit.refine(one.arrays, 2 * HEAT, 1e-4, equations) for one in fits[:2]), key=_loss)


def _zoom(fit: RuledFit, factors: list[Array], tol: float) -> list[Array]:
    """Sweeps on compressions made for the point at hand: two reads stand for a hundred.

    With each factor and its MTTKRP in the bases, the core has the data's loss and gradient there.
    """
    tensor, earlier, loss = fit.tensor, factors, np.inf
    size = prod(min(size, 3 * fit.rank) for size in tensor.shape)
    quick = tensor.resident and tensor.size <= SMALL
    if quick or size > tensor.size // 8 or not tensor.affords(16 * size):
        return factors
    for _ in range(MOST_ZOOMS):
        mttkrps = tensor.reduce(AllMttkrps([factor.conj() for factor in factors]))
        spans = zip(factors, mttkrps, earlier, strict=True)
        bases = {m: orthonormal(np.hstack([a, b.T, c])) for m, (a, b, c) in enumerate(spans)}
        equations = _on_core(fit, project(tensor, bases), bases)
        found = fit.refine(factors, 2 * HEAT, tol, equations)
        earlier, factors, gain, loss = factors, found.arrays, loss - found.loss, found.loss
        if gain <= 100 * tol * loss + 100 * tensor.eps * tensor.squared_norm:
            break
    return factors


def _on_core(fit: RuledFit, core: Tensor, bases: Mapping[int, Array]) -> Equations:
    exact = {mode: double(basis) for mode, basis in bases.items()}
    return Equations(core.local(double(core.to_numpy())), fit.rank, exact)


def _loss(point: Swept) -> float:
    return point.loss
