"""The Tucker decomposition."""

from collections.abc import Sequence

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.forecasts import forecast_tucker
from multimode.decompositions.traits import traits
from multimode.decompositions.tucker.orthogonal import fit_orthogonal
from multimode.models import Tucker
from multimode.solvers.limits import check_error, check_goal, mode_caps
from multimode.support.checks import check_count, check_nonnegative


@traits(forecast=forecast_tucker)
def tucker(
    tensor: Tensor,
    rank: int | Sequence[int] | None = None,
    *,
    error: float | None = None,
    modes: Sequence[int | str] | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    random_state: int = 0,
) -> Tucker:
    """Tucker: a small core, and an orthonormal factor for each mode.

    The modes are truncated one after another, and then refined by higher-order orthogonal
    iteration while that pays.

    Parameters
    ----------
    rank
        The core's size, for every mode or for each. With `error` it is a cap.
    error
        The relative error to keep within, with small ranks.
    modes
        The modes to compress, by number or name; by default all. `rank` follows their order.
    max_iter
        The most sweeps of refinement.
    tol
        Stop refining when a sweep removes less than this share of the squared error.
    """
    check_goal(rank, error)
    caps = mode_caps(rank, _chosen(tensor, modes), tensor.shape)
    target = check_error(error, tensor.dtype)
    max_iter, tol = check_count("max_iter", max_iter, 0), check_nonnegative("tol", tol)
    rng = np.random.default_rng(random_state)
    return fit_orthogonal(tensor, caps, target, max_iter, tol, rng).canonical()


def _chosen(tensor: Tensor, modes: Sequence[int | str] | int | str | None) -> list[int]:
    if modes is None:
        return list(range(tensor.ndim))
    listed = [modes] if isinstance(modes, int | str | np.integer) else modes
    chosen = [tensor.labels.mode(mode, tensor.ndim) for mode in listed]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"modes={modes!r}: give one mode or more, each once.")
    return chosen
