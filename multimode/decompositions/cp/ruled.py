"""CP for weighted data or under constraints: a sweep of update rules, sped up by momentum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.cp.equations import Equations, equations_of
from multimode.decompositions.cp.starts import random_start
from multimode.models import CP
from multimode.solvers.constraints import POSITIVE, Constraints, rule_for
from multimode.solvers.momentum import Swept, accelerate
from multimode.solvers.penalties import penalised_update, total_penalty
from multimode.solvers.rules import Rule, column_squares, steadied, times_gram
from multimode.support.types import Array


@dataclass(frozen=True)
class RuledSweep:
    """Updates each mode once, by its rule. `total` is the data's squared norm."""

    equations: Equations
    rules: Sequence[Rule]
    total: float
    penalised: bool

    def __call__(self, start: list[Array]) -> Swept:
        factors, gain = list(start), 0.0
        for mode, mttkrp, gram in self.equations(factors):
            current = factors[mode]
            system = steadied(mttkrp, gram, current, self.equations.eps)
            if self.penalised:
                factors[mode] = penalised_update(self.rules, factors, mode, *system)
            else:
                factors[mode] = self.rules[mode].update(*system, current)
            change = factors[mode] - current
            gain += np.vdot(change, times_gram(change, gram)).real
        last = factors[-1]
        misfit = self.total - np.vdot(last, 2 * mttkrp - times_gram(last, gram)).real
        penalty = total_penalty(self.rules, factors) if self.penalised else 0
        return Swept(factors, misfit, misfit + penalty, gain)


class RuledFit:
    """The fit of `tensor`, with its weights if it has any, at `rank` under `constraints`."""

    def __init__(
        self,
        tensor: Tensor,
        rank: int,
        constraints: Constraints,
        equations: Equations | None = None,
    ) -> None:
        self.tensor, self.rank, self.constraints = tensor, rank, constraints
        named = [constraints.get(mode, {}) for mode in range(tensor.ndim)]
        self.rules = [rule_for(one) for one in named]
        self.positive = [mode for mode, one in enumerate(named) if POSITIVE & one.keys()]
        self.fixed = {mode: one["fixed"] for mode, one in enumerate(named) if "fixed" in one}
        self.signed = [m for m in range(tensor.ndim) if m not in (*self.positive, *self.fixed)]
        self.equations = equations or equations_of(tensor, rank)

    def refine(
        self,
        start: list[Array],
        max_iter: int,
        tol: float,
        equations: Equations | None = None,
        momentum: bool = True,
    ) -> Swept:
        """The fit that `start` leads to: on the data, unless other `equations` stand for it."""
        total = self.tensor.squared_norm
        penalised = any(rule.penalty(np.eye(3)).any() for rule in self.rules)
        sweep = RuledSweep(equations or self.equations, self.rules, total, penalised)
        return accelerate(self.tensor, sweep, start, max_iter, tol, momentum)

    def random(self, rng: np.random.Generator) -> list[Array]:
        """A random start."""
        factors = random_start(self.tensor, self.rank, rng)
        return self.pinned([abs(a) if m in self.positive else a for m, a in enumerate(factors)])

    def pinned(self, factors: list[Array]) -> list[Array]:
        """`factors` with the fixed ones in their places."""
        return [self.fixed.get(mode, factor) for mode, factor in enumerate(factors)]

    def allowed(self, factors: list[Array]) -> list[Array]:
        """A start from unconstrained `factors`, with their order and signs made to suit."""
        factors = list(factors)
        for mode, known in islice(self.fixed.items(), 1):
            from scipy.optimize import linear_sum_assignment

            lengths = np.sqrt(np.outer(column_squares(known), column_squares(factors[mode])))
            overlaps = np.abs(known.conj().T @ factors[mode]) / np.where(lengths > 0, lengths, 1)
            order = linear_sum_assignment(overlaps, maximize=True)[1]
            factors = [factor[:, order] for factor in factors]
        factors = self._oriented(factors)
        return self.pinned([abs(a) if m in self.positive else a for m, a in enumerate(factors)])

    def model(self, factors: list[Array]) -> CP:
        """`factors` in canonical form, as far as the constraints allow; fixed ones keep order."""
        plain = {m: c | {"fixed": True} if "fixed" in c else c for m, c in self.constraints.items()}
        parts = [CP(None, [a[:, [r]] for a in factors]).canonical() for r in range(self.rank)]  # type: ignore[arg-type]
        if not self.fixed:
            parts.sort(key=lambda part: -part.weights[0])
        units = [np.hstack(columns) for columns in zip(*(p.factors for p in parts), strict=True)]
        weights = np.concatenate([part.weights for part in parts])
        return CP(weights, self._oriented(units), constraints=plain)

    def _oriented(self, factors: list[Array]) -> list[Array]:
        """Constrained columns turned the right way; the first free mode takes up the signs."""
        factors, signs = list(factors), []
        for mode in (*self.positive, *self.fixed):
            sign = np.sign(np.vecdot(self.fixed.get(mode, abs(factors[mode])).T, factors[mode].T))
            signs.append(sign + (sign == 0))
            factors[mode] = factors[mode] / signs[-1]
        for mode in self.signed[:1]:
            factors[mode] = factors[mode] * prod(signs)
        return factors
