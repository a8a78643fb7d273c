"""Far more features than samples: regress within the span of the samples, then map back.

Ridge and minimum-norm coefficients lie in that span, so nothing is lost, and the largest thing
held besides the coefficients is samples × samples.
"""

from dataclasses import replace

import numpy as np

from multimode.backends import Tensor
from multimode.kernels.wide import CombineSamples, SampleRoot
from multimode.regression.predictor import Predictor
from multimode.regression.spectrum import spectrum
from multimode.support.types import Array

FEW_FEATURES = 1000
"""Up to this many features, moments are small whatever the number of samples."""

ACCURATE = 1e-9
MOST_READS = 5


def is_wide(n_samples: int, n_features: int) -> bool:
    return n_features > max(n_samples, FEW_FEATURES)


class SampleSpace:
    """The samples' `coordinates` in an orthonormal basis of their span, which is never formed.

    If `shifted`, the samples are measured from the first, which an intercept makes up for.
    """

    def __init__(self, x: Tensor, shifted: bool) -> None:
        self.x, self.shifted = x, shifted
        root = x.reduce(SampleRoot(x.shape, shifted)).factor
        _, values, right = spectrum(root, x.size // x.shape[0], own_units=False)
        self.coordinates = right.T * values if len(values) else np.zeros((x.shape[0], 1))
        self.axes: Array = right if len(values) else self.coordinates.T
        self.values: Array = values if len(values) else np.ones(1)

    def expand(self, predictor: Predictor) -> Predictor:
        """A predictor from the coordinates as one from X. One read, unless X is ill-conditioned.

        A read leaves an error of ε·κ² in the scores, and each further one divides it by 1/(ε·κ).
        """
        scores = self.coordinates @ predictor.inward
        residual, inward, largest = scores, 0, float(self.values[0])
        for _ in range(MOST_READS):
            gains = largest / self.values / self.values
            mixtures = self.axes.T @ (gains[:, None] * (self.axes @ residual))
            kernel = CombineSamples(self.x.shape, self.shifted, mixtures, largest)
            first, step, reached = self.x.reduce(kernel)
            inward, residual = inward + step, residual - reached
            if np.abs(self.axes @ residual).max() <= ACCURATE * np.abs(scores).max():
                break
        return replace(
            predictor,
            origin=first.ravel() * self.shifted,
            inward=np.reshape(inward, (-1, predictor.rank)),
            offset=predictor.offset + predictor.origin @ predictor.inward,
        )
