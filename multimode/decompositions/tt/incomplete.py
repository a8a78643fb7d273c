"""The tensor train for weighted data."""

from collections.abc import Callable

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.completion import Completion, Ranks
from multimode.decompositions.tt.svd import fit_train
from multimode.kernels.gradients import OnResidual, TrainGradient
from multimode.models import TensorTrain
from multimode.models.cores import left_orthogonal, mirrored
from multimode.solvers.linalg import double, gram_inverse
from multimode.solvers.quasi_newton import Arrays, Slope
from multimode.support.types import Array


class TrainCompletion(Completion[TensorTrain]):
    """Its arrays are the cores."""

    def truncate(self, filled: Tensor, caps: Ranks, error: float | None) -> Arrays:
        return [double(core) for core in fit_train(filled, caps, error, self.rng).cores]

    def model(self, arrays: Arrays) -> TensorTrain:
        return TensorTrain(arrays)

    def evaluate(self, arrays: Arrays) -> Slope:
        kernel = OnResidual(self.model(arrays).decode, TrainGradient(arrays))
        loss, descents = self.values.reduce(kernel, self.weights)
        return Slope(arrays, loss, descents)

    def precondition(self, point: Slope) -> Callable[[Arrays], Arrays]:
        cores, profiles = point.arrays, self.profiles
        lefts = [gram_inverse(gram) for gram in _interface_grams(cores, profiles)]
        behind = _interface_grams(mirrored(cores), profiles[::-1])[-2:0:-1]
        rights = [self.damped_inverse(gram.T, point) for gram in behind]

        def apply(descents: Arrays) -> Arrays:
            changes = []
            for mode, (core, descent) in enumerate(zip(cores, descents, strict=True)):
                change = np.tensordot(lefts[mode], descent, 1) / profiles[mode][:, None]
                if mode < len(rights):  # a change within the core's own span is the next one's
                    overlap = np.tensordot(core.conj(), descent, ((0, 1), (0, 1)))
                    change = (change - core @ (lefts[mode + 1] @ overlap)) @ rights[mode]
                changes.append(change / self.density)
            return changes

        return apply

    def orthogonal(self, arrays: Arrays) -> TensorTrain:
        return TensorTrain(left_orthogonal(arrays).gathered(arrays[0].dtype))


def _interface_grams(cores: Arrays, profiles: Arrays) -> list[Array]:
    """LᴴL for the product L of the first 0, 1, 2, … cores, with each slice weighted."""
    grams = [np.ones((1, 1))]
    for core, profile in zip(cores, profiles, strict=True):
        weighted = np.tensordot(grams[-1], core, 1) * profile[:, None]
        grams.append(np.tensordot(core.conj(), weighted, ((0, 1), (0, 1))))
    return grams
