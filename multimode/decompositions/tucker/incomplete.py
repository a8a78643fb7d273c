"""Tucker for weighted data."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from multimode.backends import NUMPY, Tensor
from multimode.decompositions.completion import Completion, Ranks
from multimode.decompositions.tucker.orthogonal import fit_orthogonal
from multimode.kernels.blocks import multiply, multiply_all
from multimode.kernels.coverage import all_but
from multimode.kernels.gradients import OnResidual
from multimode.kernels.projections import AllButOne
from multimode.models import Tucker
from multimode.solvers.linalg import adjoints, double, gram_inverse, qr
from multimode.solvers.quasi_newton import Arrays, Slope
from multimode.support.types import Array


class TuckerCompletion(Completion[Tucker]):
    """Its arrays are the core, and then the factors of `modes`."""

    def __init__(
        self, tensor: Tensor, weights: Tensor, rng: np.random.Generator, modes: Sequence[int]
    ) -> None:
        super().__init__(tensor, weights, rng)
        self.modes = modes

    def truncate(self, filled: Tensor, caps: Ranks, error: float | None) -> Arrays:
        limits = dict(zip(self.modes, caps, strict=True))
        found = fit_orthogonal(filled, limits, error, 0, 0, self.rng)
        return [double(found.core), *(double(found.matrices[mode]) for mode in self.modes)]

    def model(self, arrays: Arrays) -> Tucker:
        factors = dict(zip(self.modes, arrays[1:], strict=True))
        return Tucker(arrays[0], [factors.get(mode) for mode in range(self.tensor.ndim)])

    def evaluate(self, arrays: Arrays) -> Slope:
        model, first = self.model(arrays), self.modes[0]
        inverses = adjoints(model.matrices)
        kernel = OnResidual(model.decode, AllButOne(inverses, self.modes, model.shape))
        loss, partials = self.values.reduce(kernel, self.weights)
        core = multiply(NUMPY, double(partials[first]), inverses[first], first)
        factors = [mode_inner(partials[mode], model.core, mode) for mode in self.modes]
        return Slope(arrays, loss, [core, *factors])

    def precondition(self, point: Slope) -> Callable[[Arrays], Arrays]:
        model, profiles = self.model(point.arrays), self.profiles
        grams = {m: u.conj().T * profiles[m] @ u for m, u in model.matrices.items()}
        inverses = {mode: gram_inverse(gram) for mode, gram in grams.items()}
        spread = np.ones((1,) * model.ndim)
        for mode in set(range(model.ndim)) - grams.keys():
            spread = spread * np.expand_dims(profiles[mode], all_but(mode, model.ndim))
        rights = {
            mode: self.damped_inverse(mode_gram(model.core * spread**0.5, grams, mode), point)
            for mode in self.modes
        }

        def apply(descents: Arrays) -> Arrays:
            changes = [multiply_all(NUMPY, descents[0], inverses) / spread]
            for mode, descent in zip(self.modes, descents[1:], strict=True):
                # A change within the factor's own span is the core's to make.
                factor = model.matrices[mode]
                inside = factor @ (inverses[mode] @ (factor.conj().T @ descent))
                changes.append((descent / profiles[mode][:, None] - inside) @ rights[mode])
            return [change / self.density for change in changes]

        return apply

    def orthogonal(self, arrays: Arrays) -> Tucker:
        split = {mode: qr(factor) for mode, factor in self.model(arrays).matrices.items()}
        core = multiply_all(NUMPY, arrays[0], {mode: r for mode, (_, r) in split.items()})
        bases = {mode: q for mode, (q, _) in split.items()}
        # Ordering each mode's vectors by what they explain is a rotation of the core.
        turns = {m: np.linalg.eigh(mode_inner(core, core, m))[1][:, ::-1] for m in self.modes}
        core = multiply_all(NUMPY, core, adjoints(turns))
        return self.model([core, *(bases[mode] @ turns[mode] for mode in self.modes)])


def mode_inner(left: Array, right: Array, mode: int) -> Array:
    """The unfolding of `left` along `mode` times the adjoint of that of `right`."""
    others = all_but(mode, left.ndim)
    return np.tensordot(left, right.conj(), (others, others))


def mode_gram(core: Array, grams: dict[int, Array], mode: int) -> Array:
    """The matrix of `mode`'s normal equations, given the `grams` UᴴU of the factors."""
    others = {other: gram for other, gram in grams.items() if other != mode}
    return mode_inner(multiply_all(NUMPY, core, others), core, mode)
