"""The CP decomposition, also known as PARAFAC."""

from typing import Any, Literal

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.cp.als import alternate
from multimode.decompositions.cp.degeneracy import diverging
from multimode.decompositions.cp.search import best_fit, polish
from multimode.decompositions.cp.starts import given_start, random_start
from multimode.decompositions.forecasts import forecast_cp
from multimode.decompositions.traits import traits
from multimode.models import CP, Report
from multimode.support.checks import check_choice, check_count, check_nonnegative


@traits(forecast=forecast_cp)
def cp(
    tensor: Tensor,
    rank: int,
    *,
    solver: Literal["auto", "als"] = "auto",
    init: Any = None,
    starts: int | None = None,
    max_iter: int = 1000,
    tol: float = 1e-7,
    random_state: int = 0,
) -> CP:
    """CP (PARAFAC): a sum of rank-one components.

    Parameters
    ----------
    rank
        The number of components.
    solver
        "auto" compresses the tensor, solves the small problem by damped Gauss-Newton from an
        algebraic start, and polishes on the data. "als" is plain alternating least squares.
    init
        Where to start: a list of factors, a CP model, or "random".
    starts
        How many starts "auto" tries on the compressed tensor; by default, until it is sure.
    max_iter
        The most iterations on the data.
    tol
        Stop when further iterations would remove less than this share of the squared error.
    """
    rank = check_count("rank", rank)
    check_choice("solver", solver, ("auto", "als"))
    max_iter, tol = check_count("max_iter", max_iter, 0), check_nonnegative("tol", tol)
    starts = None if starts is None else check_count("starts", starts)
    rng = np.random.default_rng(random_state)
    if solver == "auto" and init is None:
        factors, error = best_fit(tensor, rank, starts, max_iter, tol, rng)
    else:
        random = init is None or (isinstance(init, str) and init == "random")
        start = random_start(tensor, rank, rng) if random else given_start(tensor, rank, init)
        factors, error = (alternate if solver == "als" else polish)(tensor, start, max_iter, tol)
    model = CP(np.ones(rank), factors).canonical()
    return model.replace(report=Report(error, diverging=diverging(model, error, tensor.eps)))
