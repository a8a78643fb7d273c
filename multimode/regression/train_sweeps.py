"""Fitting tensor trains of weights by alternating sweeps, one train for each output.

The cores on both sides of the one being solved are orthogonal, so a ridge on that core is a ridge
on the whole weight tensor and no step raises the objective. The code sweeps from left to right
only: after each sweep the trains are mirrored.
"""

from dataclasses import dataclass, field
from math import ceil, sqrt

import numpy as np

from multimode.backends import Tensor
from multimode.kernels.train_weights import Extend, Links, NormalEquations, Site, TrialLosses
from multimode.solvers.linalg import orthonormal
from multimode.support.types import Array

STEP_LENGTHS = np.array([1, 0.6, 0.3, 0.1, 0.02, 0])
"""The shares of a Newton step that are tried under the hinge loss."""


@dataclass
class Side:
    """The links from one end of the trains up to the site, and partial products along them.

    Every `stride`-th product is kept, and kernels work out the rest from the nearest. With room
    for all, a sweep takes time linear in the features.
    """

    features: Tensor
    stride: int
    links: list[tuple[int, Array]] = field(default_factory=list)
    kept: list[Tensor] = field(default_factory=list)

    def nearest(self) -> tuple[Tensor, Links]:
        """The last product kept, and the links after it."""
        start = self.kept[-1] if self.kept else self.features.local(np.ones((1, 1, 1)))
        return start, self.links[len(self.kept) * self.stride :]

    def push(self, feature: int, core: Array) -> None:
        self.links.append((feature, core))
        start, links = self.nearest()
        if len(links) == self.stride:
            self.kept.append(self.features.map(Extend(links), start).persist())

    def pop(self) -> tuple[int, Array]:
        link = self.links.pop()
        del self.kept[len(self.links) // self.stride :]
        return link


class Trains:
    """The state of a fit: all but the `core` at `feature` lies `behind` or `ahead` of it."""

    def __init__(
        self,
        features: Tensor,
        targets: Tensor,
        intercept: Array,
        *,
        rank: int,
        alpha: float,
        hinge: bool,
        rng: np.random.Generator,
    ) -> None:
        affords = features.affords  # of the backend that was asked for, which persisting leaves
        if affords(features.nbytes + targets.nbytes):
            features, targets = features.persist(), targets.persist()
        (n, n_features, _), outputs = features.shape, targets.shape[1]
        self.features, self.targets, self.alpha, self.hinge = features, targets, alpha, hinge
        ranks = [min(rank, 2 ** min(at, n_features - at)) for at in range(n_features + 1)]
        each = n * outputs * max(ranks) * features.dtype.itemsize
        strides = range(1, n_features)
        stride = next((s for s in strides if affords(each * ceil(n_features / s))), n_features)
        self.behind, self.ahead = Side(features, stride), Side(features, stride)
        for feature in range(n_features - 1, 0, -1):
            core = _first_core(ranks[feature + 1], ranks[feature], rng)
            self.ahead.push(feature, np.broadcast_to(core, (outputs, *core.shape)))
        self.feature, self.core = 0, np.zeros((outputs, 1, 2, ranks[1]))
        self.intercept, self.first_objective = intercept, 0.0

    def sweep(self) -> tuple["Trains", float]:
        """Solve the cores in turn. Returns the root of the objective, relative to the first."""
        objective = self._solve()
        while self.ahead.links:
            self._advance()
            if self.ahead.links:  # the last core is the next sweep's first
                objective = self._solve()
        self.behind, self.ahead, self.core = self.ahead, self.behind, _mirrored(self.core)
        return self, sqrt(objective / (self.first_objective or 1))

    def cores(self) -> list[Array]:
        """The cores between sweeps, in the order of the features."""
        cores = [self.core, *(_mirrored(core) for _, core in reversed(self.ahead.links))]
        return cores if self.feature == 0 else [_mirrored(core) for core in reversed(cores)]

    def _advance(self) -> None:
        outputs, rank, _, next_rank = self.core.shape
        basis, rest = np.linalg.qr(self.core.reshape(outputs, 2 * rank, next_rank))
        feature, core = self.ahead.pop()
        self.behind.push(self.feature, basis.reshape(self.core.shape))
        self.feature, self.core = feature, np.einsum("kab,kcib->kaic", rest, core)

    def _solve(self) -> float:
        """Take a Newton step in the core and the intercept; returns the objective after it."""
        (left, behind), (right, ahead) = self.behind.nearest(), self.ahead.nearest()
        site = Site(behind, ahead, self.feature, self.core, self.intercept, self.hinge)
        operands, weights = (self.targets, left, right), self.core.reshape(len(self.core), -1, 1)
        gram, mixed, rest = self.features.reduce(NormalEquations(site), *operands)
        (sums, slope), (count, error_sum, _, loss) = np.split(mixed, 2, 2), rest.reshape(-1, 4).T
        objective = loss + self._penalty(self.core)
        self.first_objective = self.first_objective or float(objective.sum())
        # Centring the design takes the intercept out of the equations.
        count = np.maximum(count, 1)
        means = sums / count[:, None, None]
        slope = slope - means * error_sum[:, None, None] - self.alpha * weights
        floor = 1e-13 * (1 + np.trace(gram, axis1=1, axis2=2))  # for rounding, if alpha is 0
        ridge = np.maximum(self.alpha, floor)[:, None, None] * np.eye(gram.shape[1])
        step = np.linalg.solve(gram - means * sums.mT + ridge, slope)
        shift = error_sum / count - (means.mT @ step).ravel()
        objective = objective - (slope.mT @ step).ravel() - error_sum**2 / count
        step = step.reshape(self.core.shape)
        if self.hinge:  # the samples that count change on the way, so the step may overshoot
            trials = self.features.reduce(TrialLosses(site, (step, shift), STEP_LENGTHS), *operands)
            trials = trials + [self._penalty(self.core + length * step) for length in STEP_LENGTHS]
            lengths, objective = STEP_LENGTHS[trials.argmin(axis=0)], trials.min(axis=0)
            step, shift = step * lengths[:, None, None, None], shift * lengths
        self.core, self.intercept = self.core + step, self.intercept + shift
        return max(float(objective.sum()), 0)

    def _penalty(self, core: Array) -> Array:
        return np.asarray(self.alpha * np.square(core).sum(axis=(1, 2, 3)))


def _first_core(rank: int, next_rank: int, rng: np.random.Generator) -> Array:
    """An orthogonal core whose first channel carries the product of the cosines.

    Samples lie near that direction; a wholly random train would have next to nothing in common
    with them. The other channels start as the sines of the nearest features, a little mixed.
    """
    matrix = np.eye(2 * rank, next_rank)
    matrix[:, 1:] += 0.1 * rng.standard_normal((2 * rank, next_rank - 1))
    return orthonormal(matrix).reshape(rank, 2, next_rank)


def _mirrored(core: Array) -> Array:
    return core.transpose(0, 3, 2, 1)
