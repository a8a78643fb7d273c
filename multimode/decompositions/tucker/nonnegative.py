"""Tucker with a non-negative core and factors, by block updates with momentum."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from multimode.backends import NUMPY, Tensor
from multimode.backends.kernel import Assemble
from multimode.decompositions.accuracy import relative
from multimode.decompositions.tucker.incomplete import mode_gram, mode_inner
from multimode.kernels.blocks import multiply_all
from multimode.kernels.coverage import all_but
from multimode.kernels.gradients import OnResidual, RowEquations
from multimode.kernels.projections import ModeProducts
from multimode.models import Report, Tucker
from multimode.solvers.columns import NonNegative
from multimode.solvers.compression import compress
from multimode.solvers.limits import Allowance, mode_caps
from multimode.solvers.linalg import double
from multimode.solvers.momentum import Swept, accelerate
from multimode.solvers.rules import steadied, times_gram
from multimode.solvers.weighting import held
from multimode.support.types import Array

STARTS = 3
CORE_STEPS = 20


def fit_nonnegative(
    tensor: Tensor, ranks: Mapping[int, int], max_iter: int, tol: float, rng: np.random.Generator
) -> Tucker:
    """The best of a few rough fits, on a compression if the data is complete, then refined."""
    modes, total = list(ranks), tensor.squared_norm
    rough: Sweep | WeightedSweep
    exact: Sweep | WeightedSweep
    if tensor.weights:
        rough = exact = WeightedSweep(held(tensor), modes, total, held(tensor.weights))
    else:
        widths = mode_caps([rank + 4 for rank in ranks.values()], modes, tensor.shape)
        small = compress(tensor, widths, Allowance(None, float, resolve="nothing"), rng)
        core = tensor.local(double(small.core.to_numpy()))
        rough, exact = Sweep(core, modes, total, small.bases), Sweep(tensor, modes, total, {})
    shape = [ranks.get(mode, size) for mode, size in enumerate(tensor.shape)]
    fits = []
    for _ in range(STARTS):
        # Fourth powers make the columns differ, which nearly constant ones are slow to do.
        factors = [rng.random((tensor.shape[mode], rank)) ** 4 for mode, rank in ranks.items()]
        fits.append(accelerate(tensor, rough, [np.zeros(shape), *factors], 20, 1e-2))
    best = min(fits, key=lambda fit: fit.loss)
    if rough is not exact:
        best = accelerate(tensor, rough, best.arrays, 2 * max_iter, tol)
    best = accelerate(tensor, exact, best.arrays, max_iter, tol)
    return _canonical(exact.model(best.arrays)).replace(
        report=Report(relative(best.misfit, tensor)),
        constraints={mode: {"nonnegative": True} for mode in range(tensor.ndim)},
    )


@dataclass
class Sweep:
    """Updates the core and then the factors of `modes`: the arrays, in that order.

    `tensor` may stand for the data through `bases`. `total` is the data's squared norm.
    """

    tensor: Tensor
    modes: list[int]
    total: float
    bases: Mapping[int, Array]

    def __call__(self, start: list[Array]) -> Swept:
        arrays = list(start)
        model = self.model(arrays)
        grams = {mode: factor.T @ factor for mode, factor in model.matrices.items()}
        arrays[0] = _best_core(self.core_target(model, grams), grams, model.core)
        change = arrays[0] - model.core
        gain = np.vdot(change, multiply_all(NUMPY, change, grams))
        for at, mode in enumerate(self.modes, 1):
            mttkrp, gram = self.equations(self.model(arrays), mode)
            system = steadied(mttkrp, gram, arrays[at], self.tensor.eps)
            arrays[at] = NonNegative().update(*system, arrays[at])
            change = arrays[at] - start[at]
            gain += np.vdot(change, times_gram(change, gram))
        misfit = self.total - np.vdot(arrays[-1], 2 * mttkrp - times_gram(arrays[-1], gram))
        return Swept(arrays, misfit, misfit, gain)

    def model(self, arrays: list[Array]) -> Tucker:
        factors = dict(zip(self.modes, arrays[1:], strict=True))
        return Tucker(arrays[0], [factors.get(mode) for mode in range(self.tensor.ndim)])

    def core_target(self, model: Tucker, grams: dict[int, Array]) -> Array:
        """The right-hand side of the core's normal equations."""
        return self._projected(model.matrices)

    def equations(self, model: Tucker, mode: int) -> tuple[Array, Array]:
        """The normal equations of `mode`'s factor."""
        others = {other: factor for other, factor in model.matrices.items() if other != mode}
        sides = mode_inner(self._projected(others), model.core, mode)
        gram = mode_gram(model.core, {m: factor.T @ factor for m, factor in others.items()}, mode)
        return self.bases[mode] @ sides if self.bases else sides, gram

    def _projected(self, factors: dict[int, Array]) -> Array:
        matrices = {m: u.T @ self.bases[m] if self.bases else u.T for m, u in factors.items()}
        return double(self.tensor.map(ModeProducts(matrices)).to_numpy())


class WeightedSweep(Sweep):
    """The factors are solved under the weights; for the core, the model fills the gaps."""

    def __init__(self, tensor: Tensor, modes: list[int], total: float, weights: Tensor) -> None:
        super().__init__(tensor, modes, total, {})
        self.weights = weights

    def core_target(self, model: Tucker, grams: dict[int, Array]) -> Array:
        project = ModeProducts({mode: factor.T for mode, factor in model.matrices.items()})
        kernel = OnResidual(model.decode, Assemble(project, model.rank))
        _, descent = self.tensor.reduce(kernel, self.weights)
        return np.asarray(descent + multiply_all(NUMPY, model.core, grams))

    def equations(self, model: Tucker, mode: int) -> tuple[Array, Array]:
        slices = model.replace(factors=[*model.factors[:mode], None, *model.factors[mode + 1 :]])
        kernel = RowEquations(slices.decode, mode, model.shape[mode], model.rank[mode], True)
        sides, grams = self.tensor.reduce(kernel, self.weights)
        return double(sides), double(grams)


def _best_core(target: Array, grams: dict[int, Array], current: Array) -> Array:
    """A better non-negative core, by accelerated projected gradient steps."""
    # Each row's sum bounds a matrix from above, and the bound is tight for non-negative ones.
    sums = (np.expand_dims(np.abs(g).sum(1), all_but(m, target.ndim)) for m, g in grams.items())
    bound = np.asarray(prod(sums))
    rate = 1 / np.where(bound > 0, bound, np.inf)

    def loss(core: Array) -> float:
        return float(np.vdot(core, multiply_all(NUMPY, core, grams) - 2 * target))

    start = last = ahead = np.maximum(current, 0)
    for count in range(CORE_STEPS):
        new = np.maximum(ahead + rate * (target - multiply_all(NUMPY, ahead, grams)), 0)
        last, ahead = new, new + count / (count + 3) * (new - last)
    return min(last, start, key=loss)


def _canonical(model: Tucker) -> Tucker:
    """`model` with unit columns, in the order of the norms of their slices of the core."""
    norms = {mode: np.linalg.norm(factor, axis=0) for mode, factor in model.matrices.items()}
    core = multiply_all(NUMPY, model.core, {mode: np.diag(norm) for mode, norm in norms.items()})
    factors = list(model.factors)
    for mode, factor in model.matrices.items():
        order = np.argsort(-mode_inner(core, core, mode).diagonal(), kind="stable")
        core = core.take(order, mode)
        factors[mode] = (factor / np.where(norms[mode] > 0, norms[mode], 1))[:, order]
    return Tucker(core, factors)
