"""The Tucker decomposition."""

from collections.abc import Sequence

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.forecasts import forecast_tucker
from multimode.decompositions.traits import traits
from multimode.decompositions.tucker.incomplete import TuckerCompletion
from multimode.decompositions.tucker.nonnegative import fit_nonnegative
from multimode.decompositions.tucker.orthogonal import fit_orthogonal
from multimode.models import Tucker
from multimode.solvers.constraints import check_flag
from multimode.solvers.limits import check_error, check_goal, chosen_modes, mode_caps
from multimode.solvers.weighting import weighted
from multimode.support.checks import check_count, check_nonnegative


@traits(missing=True, forecast=forecast_tucker)
def tucker(
    tensor: Tensor,
    rank: int | Sequence[int] | None = None,
    *,
    error: float | None = None,
    modes: Sequence[int | str] | None = None,
    nonnegative: bool = False,
    max_iter: int = 500,
    tol: float = 1e-4,
    random_state: int = 0,
) -> Tucker:
    """Tucker: a small core, and an orthonormal factor for each mode.

    The modes are truncated one after another, and then refined by higher-order orthogonal
    iteration while that pays. Incomplete data is fitted by quasi-Newton steps as the ranks rise.

    Parameters
    ----------
    rank
        The core's size, for every mode or for each. With `error` it is a cap.
    error
        The relative error to keep within, with small ranks.
    modes
        The modes to compress, by number or name; by default all. `rank` follows their order.
    nonnegative
        Keep the core and the factors non-negative; the factors are then not orthogonal.
    max_iter
        The most sweeps of refinement.
    tol
        Stop refining when a sweep removes less than this share of the squared error.
    """
    check_goal(rank, error)
    caps = mode_caps(rank, chosen_modes(modes, tensor), tensor.shape)
    target = check_error(error, tensor.dtype)
    max_iter, tol = check_count("max_iter", max_iter, 0), check_nonnegative("tol", tol)
    rng = np.random.default_rng(random_state)
    check_flag("nonnegative", nonnegative)
    if nonnegative:
        return fit_nonnegative(weighted(tensor), _ranks(tensor, caps, error), max_iter, tol, rng)
    if tensor.weights is None:
        return fit_orthogonal(tensor, caps, target, max_iter, tol, rng).canonical()
    most = mode_caps([cap or tensor.size for cap in caps.values()], list(caps), tensor.shape)
    completion = TuckerCompletion(weighted(tensor), tensor.weights, rng, list(caps))
    return completion.fit([cap or 1 for cap in most.values()], target, max_iter, tol).canonical()


def _ranks(tensor: Tensor, caps: dict[int, int | None], error: float | None) -> dict[int, int]:
    """The ranks of a non-negative model, which the data and the options must allow."""
    if tensor.dtype.kind == "c":
        raise ValueError("X is complex, so nonnegative=True cannot hold; fit abs(X) instead.")
    ranks = {mode: cap for mode, cap in caps.items() if cap}
    if error is not None or len(ranks) < len(caps):
        raise ValueError(
            "With nonnegative=True no error can be promised: give every rank, and no error."
        )
    return ranks
