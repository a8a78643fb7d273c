"""The CP decomposition, also known as PARAFAC."""

from typing import Any, Literal

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import relative
from multimode.decompositions.cp.als import alternate
from multimode.decompositions.cp.degeneracy import diverging
from multimode.decompositions.cp.ruled import RuledFit
from multimode.decompositions.cp.ruled_search import best_start
from multimode.decompositions.cp.search import best_fit, polish
from multimode.decompositions.cp.starts import given_start, random_start
from multimode.decompositions.forecasts import forecast_cp
from multimode.decompositions.traits import traits
from multimode.models import CP, Report
from multimode.solvers.constraints import parse
from multimode.solvers.weighting import weighted
from multimode.support.checks import check_choice, check_count, check_nonnegative


@traits(missing=True, forecast=forecast_cp)
def cp(
    tensor: Tensor,
    rank: int,
    *,
    nonnegative: bool = False,
    constraints: Any = None,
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
    nonnegative
        Keep every factor non-negative.
    constraints
        Rules for each mode: nonnegative, unimodal, orthogonal or fixed, and the penalties ridge,
        l1 and smooth, each with a strength. Give text such as
        "0: nonnegative; emission: unimodal, smooth=0.1", or a dict such as
        {0: "nonnegative", 2: {"fixed": factor}}.
    solver
        "auto" compresses the tensor, solves the small problem by damped Gauss-Newton from an
        algebraic start, and polishes on the data. "als" is plain alternating least squares.
        With constraints or incomplete data, "auto" is that with momentum and several starts.
    init
        Where to start: a list of factors, a CP model, or "random".
    starts
        How many starts "auto" tries; by default, until it is sure.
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
    tensor, rules = weighted(tensor), parse(constraints, nonnegative, tensor, rank)
    searches = solver == "auto" and init is None
    random = init is None or (isinstance(init, str) and init == "random")
    given = None if random else given_start(tensor, rank, init)
    if rules or tensor.weights:
        fit = RuledFit(tensor, rank, rules)
        start = (
            best_start(fit, starts, tol, rng) if searches else fit.pinned(given or fit.random(rng))
        )
        found = fit.refine(start, max_iter, tol, momentum=solver == "auto")
        model, error = fit.model(found.arrays), relative(found.misfit, tensor)
    else:
        if searches:
            factors, error = best_fit(tensor, rank, starts, max_iter, tol, rng)
        else:
            start = given or random_start(tensor, rank, rng)
            method = alternate if solver == "als" else polish
            factors, error = method(tensor, start, max_iter, tol)
        model = CP(np.ones(rank), factors).canonical()
    return model.replace(report=Report(error, diverging=diverging(model, error, tensor.eps)))
