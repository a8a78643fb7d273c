"""The core consistency diagnostic of Bro and Kiers."""

from typing import Any

import numpy as np

from multimode.backends import BackendLike, Tensor
from multimode.kernels.projections import ModeProducts
from multimode.models import CP
from multimode.selection.residuals import on_residual
from multimode.solvers.linalg import double, gram_inverse


def core_consistency(
    model: CP, X: Any, *, mask: Any = None, backend: BackendLike = "auto"
) -> float:
    """How well a CP model suits `X`, in per cent: near 100 if it does, low with too high a rank.

    This is 100 (1 − ‖G − I‖² / R), for the Tucker core G that fits `X` best with the model's
    factors, and the superdiagonal core I that CP assumes. It takes one read, and can be negative.

    Parameters
    ----------
    model
        Its weights go into the first mode's factor. The figure depends on that convention.
    X, mask, backend
        The data, as for a fit. Missing cells count as the model predicts them.
    """
    if not isinstance(model, CP):
        raise TypeError(f"The model is a {type(model).__name__}; give a CP model, and then X.")
    return on_residual(
        lambda residual, unit: consistency(model, residual, unit),
        model,
        X,
        mask=mask,
        backend=backend,
    )


def consistency(model: CP, residual: Tensor, unit: float = 1.0) -> float:
    """The core consistency of `model`, given what it leaves of the data, in this `unit`.

    G − I is the residual times the factors' pseudo-inverses. Where factors have dependent columns
    and G is not unique, that picks the G nearest to I.
    """
    model = model.with_precision(np.dtype(float)).scaled(1 / unit).canonical()
    inverses = {
        mode: gram_inverse(factor.conj().T @ factor) @ factor.conj().T
        for mode, factor in enumerate(model.factors)
    }
    # A component of no weight is as inconsistent as can be, but must not overflow.
    largest = model.weights[0] or 1.0
    inverses[0] = inverses[0] / np.maximum(model.weights / largest, residual.eps)[:, None]
    # Only the norm is wanted, so a mode shorter than the rank need not grow.
    short = {mode: np.linalg.qr(inverse).R for mode, inverse in inverses.items()}
    deviation = double(residual.map(ModeProducts(short)).to_numpy()) / largest
    return float(100 * (1 - np.vdot(deviation, deviation).real / model.rank))
