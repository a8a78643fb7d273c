"""The tensor-train decomposition."""

from collections.abc import Sequence
from math import prod

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.forecasts import forecast_tt
from multimode.decompositions.traits import traits
from multimode.decompositions.tt.svd import fit_train
from multimode.models import TensorTrain
from multimode.solvers.limits import check_error, check_goal, check_ranks
from multimode.support.types import Shape


@traits(forecast=forecast_tt)
def tt(
    tensor: Tensor,
    rank: int | Sequence[int] | None = None,
    *,
    error: float | None = None,
    random_state: int = 0,
) -> TensorTrain:
    """Tensor train: one three-way core for each mode, by truncated SVDs.

    Parameters
    ----------
    rank
        The rank between neighbouring cores: one number, N − 1 of them, or N + 1 with a 1 at each
        end. With `error` it is a cap.
    error
        The relative error to keep within, with small ranks.
    """
    check_goal(rank, error)
    caps, target = bond_caps(rank, tensor.shape), check_error(error, tensor.dtype)
    return fit_train(tensor, caps, target, np.random.default_rng(random_state)).canonical()


def bond_caps(rank: int | Sequence[int] | None, shape: Shape) -> list[int | None]:
    """`rank` for each of the N − 1 bonds, clipped to what the shape allows."""
    if isinstance(rank, Sequence | np.ndarray) and np.shape(rank) == (len(shape) + 1,):
        if rank[0] != 1 or rank[-1] != 1:
            raise ValueError(f"rank={rank}: the first and the last rank of a train are 1.")
        rank = rank[1:-1]
    caps = check_ranks(rank, len(shape) - 1, "bond")
    return [
        cap and min(cap, prod(shape[: bond + 1]), prod(shape[bond + 1 :]))
        for bond, cap in enumerate(caps)
    ]
