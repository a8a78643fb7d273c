"""Exact conversions between kinds of model."""

import numpy as np

from multimode.models.cp import CP
from multimode.models.train import TensorTrain
from multimode.models.tucker import Tucker
from multimode.support.memory import check_fits

_MOST_MODES = 64
"""NumPy's limit."""


def cp_to_tucker(model: CP) -> Tucker:
    """The Tucker model with orthonormal factors, of ranks min(Iₙ, R)."""
    if len(model.shape) > _MOST_MODES:
        raise ValueError(
            f"The core would have {len(model.shape)} modes; an array has at most {_MOST_MODES}. "
            "Use to_tt() instead."
        )
    ranks = tuple(min(size, model.rank) for size in model.shape)
    check_fits(ranks, model.dtype, "That is the core alone; use to_tt() instead.")
    bases, triangles = zip(*map(np.linalg.qr, model.factors), strict=True)
    core = CP(model.weights, list(triangles)).to_dense()
    return Tucker(core, list(bases), labels=model.labels, adjustments=model.adjustments)


def cp_to_tt(model: CP) -> TensorTrain:
    """The train of ranks R, whose inner cores are diagonal."""
    first, *others = model.factors
    size = sum(model.shape[1:-1]) * model.rank**2
    check_fits((size,), model.dtype, "Keep the CP model, or use one of lower rank.")
    cores = [(first * model.weights)[None]]
    if others:
        identity = np.eye(model.rank, dtype=model.dtype)[:, None]
        cores += [*(identity * factor for factor in others[:-1]), others[-1].T[..., None]]
    else:
        cores = [cores[0].sum(axis=2, keepdims=True)]
    return TensorTrain(cores, labels=model.labels, adjustments=model.adjustments)
