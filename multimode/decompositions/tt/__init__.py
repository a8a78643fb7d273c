"""The tensor-train decomposition."""

from collections.abc import Sequence

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.forecasts import forecast_tt
from multimode.decompositions.traits import traits
from multimode.decompositions.tt.incomplete import TrainCompletion
from multimode.decompositions.tt.svd import fit_train
from multimode.models import TensorTrain
from multimode.solvers.limits import bond_caps, check_error, check_goal
from multimode.solvers.weighting import weighted
from multimode.support.checks import check_count, check_nonnegative


@traits(missing=True, forecast=forecast_tt)
def tt(
    tensor: Tensor,
    rank: int | Sequence[int] | None = None,
    *,
    error: float | None = None,
    max_iter: int = 500,
    tol: float = 1e-4,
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
    max_iter
        The most iterations, for incomplete or weighted data; complete data needs none.
    tol
        Stop those when further ones would remove less than this share of the squared error.
    """
    check_goal(rank, error)
    caps, target = bond_caps(rank, tensor.shape), check_error(error, tensor.dtype)
    max_iter, tol = check_count("max_iter", max_iter, 0), check_nonnegative("tol", tol)
    rng = np.random.default_rng(random_state)
    if tensor.weights is None:
        return fit_train(tensor, caps, target, rng).canonical()
    most = bond_caps([cap or tensor.size for cap in caps], tensor.shape)
    completion = TrainCompletion(weighted(tensor), tensor.weights, rng)
    return completion.fit([cap or 1 for cap in most], target, max_iter, tol).canonical()
