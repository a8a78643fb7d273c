"""What a model leaves of its data, as a lazy tensor."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from math import prod
from typing import Any, TypeVar

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.preparing import prepare
from multimode.decompositions.traits import traits
from multimode.kernels.validation import Misfit
from multimode.models import Adjustment, Model
from multimode.models.scoring import check_suits
from multimode.support.types import Array, Ranges, extents

Result = TypeVar("Result")


def on_residual(
    measure: Callable[[Tensor, float], Result], model: Model, X: Any, **reading: Any
) -> Result:
    """`measure` of X − `model`, and of the unit that its values are in.

    The residual is that of the data as the model saw it: scaled if that was, and 0 where a cell is
    missing. It has the data's weights. `reading` goes to `prepare`.
    """
    if not isinstance(model, Model):
        raise TypeError(f"The model is a {type(model).__name__}; give the model first, and then X.")
    data = prepare(X, traits(missing=True), **reading)
    check_suits(model, data.tensor)
    scaling = _Scaling(model)

    def run(tensor: Tensor) -> Result:
        expected = _Times(model.values, 2.0**data.exponent)
        misfit = Misfit(expected, scaling if scaling.steps else None)
        residual = tensor.map(misfit, *weights_of(tensor), dtype=tensor.dtype)
        residual = residual.replace(weights=tensor.weights, labels=tensor.labels)
        return measure(residual, scaling.unit / expected.factor)

    with closing(data.tensor.monitor):
        return data.run(run)


def weights_of(tensor: Tensor) -> list[Tensor]:
    """The further operands of a kernel that honours weights: none for complete data."""
    return [] if tensor.weights is None else [tensor.weights]


@dataclass(frozen=True)
class _Times:
    decode: Callable[[Ranges], Array]
    factor: float

    def __call__(self, ranges: Ranges) -> Array:
        return self.decode(ranges) * np.float64(self.factor)


class _Scaling:
    """What scaled each cell before the fit, over `unit`, which keeps it at most 1."""

    def __init__(self, model: Model) -> None:
        scales = [np.abs(step.scale).astype(float) for step in model.adjustments]
        gains = [1 / np.where(scale > 0, scale, np.inf) for scale in scales]
        tops = [float(gain.max()) or 1.0 for gain in gains]
        self.unit = prod(tops)
        self.steps = [
            Adjustment(gain / top, np.zeros((1,) * model.ndim))
            for gain, top in zip(gains, tops, strict=True)
        ]

    def __call__(self, ranges: Ranges) -> Array:
        gain = np.ones(extents(ranges))
        for step in self.steps:
            gain = step.apply(gain, ranges)
        return gain
