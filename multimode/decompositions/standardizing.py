"""Centring across modes and scaling within them, as Bro and Smilde (2003) define these."""

from collections.abc import Sequence

import numpy as np

from multimode.backends import Tensor
from multimode.kernels.coverage import Standardized, Totals, all_but
from multimode.models import Adjustment
from multimode.support.types import Array

MOST_SCALINGS = 20


def standardize(
    values: Tensor, weights: Tensor, center: Sequence[int], scale: Sequence[int]
) -> tuple[Tensor, list[Adjustment]]:
    """The lazy result for `values`, which are finite, and the steps that undo it, last first."""
    one, zero = np.ones((1,) * values.ndim), np.zeros((1,) * values.ndim)
    steps: list[Adjustment] = []
    for mode in center:
        ((total, weight),) = values.reduce(Totals([(mode,)], values.shape), weights)
        mean = (total / np.where(weight > 0, weight, 1)).astype(values.dtype)
        values = values.map(Standardized(one, mean))
        steps.insert(0, Adjustment(one, np.where(weight > 0, mean, np.nan)))
    scales = _scales(values, weights, scale, [step.offset for step in steps])
    return _divided(values, scales), [*(Adjustment(size, zero) for size in scales), *steps]


def _scales(
    values: Tensor, weights: Tensor, modes: Sequence[int], means: list[Array]
) -> list[Array]:
    """What gives each slice along each of `modes` a root mean square of 1."""
    scales = [np.ones((1,) * values.ndim) for _ in modes]
    # Scaling within one mode disturbs the others, so several take turns until they settle.
    for _ in range(MOST_SCALINGS if len(modes) > 1 else 1):
        settled = True
        for at, mode in enumerate(modes):
            across = all_but(mode, values.ndim)
            kernel = Totals([across], values.shape, squared=True)
            ((total, weight),) = _divided(values, scales).reduce(kernel, weights)
            size = np.sqrt(total / np.where(weight > 0, weight, 1))
            # What centring leaves of a constant slice is rounding, which must not be magnified.
            level = sum(np.abs(np.nan_to_num(mean)).max(across, keepdims=True) for mean in means)
            rest = np.prod([other.min() for other in scales[:at] + scales[at + 1 :]])
            size = np.where(size * scales[at] * rest > 4 * values.eps * level, size, 1)
            scales[at], settled = scales[at] * size, settled and np.abs(size - 1).max() < 1e-3
        if settled:
            break
    return scales


def _divided(values: Tensor, scales: list[Array]) -> Tensor:
    for scale in scales:
        values = values.map(Standardized(scale, np.zeros((1,) * values.ndim)))
    return values
