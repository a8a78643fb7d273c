"""The tensor-product embedding of points."""

from math import pi, sqrt
from numbers import Real
from typing import Any

import numpy as np

from multimode.backends import BackendLike, Tensor, as_tensors
from multimode.kernels.embedded import ColumnSpread, Embed, Expand
from multimode.sources import as_source
from multimode.support.memory import TooLargeError, check_fits
from multimode.support.types import Block

WIDEST_SPAN = pi / 2
"""The most that the automatic rule lets one feature's angles span."""

MARGIN = 0.25
"""The share of its training range by which a feature may exceed it before it is clipped."""

FACTOR_IT = "Ask for factored=True instead."


def embed(
    points: Any, theta: float = pi / 4, *, factored: bool = False, backend: BackendLike = "auto"
) -> Block:
    """Map each feature x to (cos θx, sin θx), and each point to the tensor product of these.

    Parameters
    ----------
    points
        Real values of shape (n, d), or (d,) for one point, whose result lacks the first mode.
    theta
        The angle θ for one unit of a feature.
    factored
        Whether to return the d pairs themselves, since their product has 2ᵈ entries.

    Returns
    -------
    array of shape (n, 2, …, 2), or (n, d, 2) if `factored`
    """
    if not isinstance(theta, Real) or not np.isfinite(theta):
        raise ValueError(f"theta={theta!r}: give a finite angle in radians.")
    source = as_source(points)
    if source.ndim not in (1, 2) or 0 in source.shape or source.dtype.kind == "c":
        raise ValueError(
            f"points has shape {source.shape} and dtype {source.dtype}; "
            "give real values of shape (points, features)."
        )
    (x,) = as_tensors(source, backend=backend)
    if x.ndim == 1:
        x = x.local(x.to_numpy()[None]).replace(backend=x.backend)
    result = x.map(Embed(x.shape, float(theta)))
    try:
        embedded = x.backend.collect(result if factored else _expanded(result))
    except TooLargeError:
        if not factored:
            check_fits((x.shape[0], *[2] * x.shape[1]), x.dtype, FACTOR_IT)
        raise
    return embedded[0] if source.ndim == 1 else embedded


def _expanded(pairs: Tensor) -> Tensor:
    check_fits((2,) * pairs.shape[1], pairs.dtype, FACTOR_IT)  # even a lazy result holds a point
    return pairs.map(Expand(pairs.shape[1]))


def fitted_embedding(x: Tensor, span: float | None) -> tuple[Embed, float]:
    """The embedding in which each feature of `x` has mean angle 0 and covers `span` radians.

    Returns the sum of the angles' variances too. Without a `span` that is 1, or less for few
    features. The inner product of two embeddings is the product of the cosines of their angles'
    differences; with any fixed span it would vanish as features multiply, and no sample would say
    anything about another.
    """
    spread = x.reduce(ColumnSpread(x.ndim, "X"))
    width = spread.high - spread.low
    per_unit = np.divide(1, width, out=np.zeros_like(width), where=width > 0)
    variance = float(np.sum(np.square(spread.deviation * per_unit)))
    if span is None:
        span = 1 / sqrt(max(variance, WIDEST_SPAN**-2))
    bounds = spread.low - MARGIN * width, spread.high + MARGIN * width
    return Embed(x.shape, span * per_unit, spread.mean, bounds), span**2 * variance
