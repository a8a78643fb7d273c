"""Recognising components that grow and cancel each other, where no best fit exists."""

from math import prod

import numpy as np

from multimode.models import CP

OPPOSED = -0.85
"""The cosine between two components below which they are taken to cancel."""


def diverging(model: CP, error: float, eps: float) -> tuple[int, ...]:
    """The degenerate components of a canonical `model` that has this relative `error`."""
    weights = model.weights.astype(float)
    cosines = np.real(prod(factor.conj().T @ factor for factor in model.factors))
    squared_norm = weights @ cosines @ weights
    if not squared_norm > 0:
        return ()
    inflation = weights @ weights / squared_norm
    # With more components than it needs, an exact fit may cancel a little without diverging.
    if error <= 10 * eps**0.5 and inflation < 1000:
        return ()
    matters = weights**2 > 100 * eps * squared_norm
    opposed = ((cosines < OPPOSED) & matters & matters[:, None]).any(axis=0)
    inflated = (inflation > 25) & (weights**2 > 2 * squared_norm)
    return tuple(np.flatnonzero(opposed | inflated).tolist())
