"""Choosing the rank of a decomposition."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import nan
from time import perf_counter
from typing import Any, cast

import numpy as np

from multimode import registry
from multimode.backends import Tensor
from multimode.decompositions.arguments import as_seed, split_options
from multimode.decompositions.fitting import fit
from multimode.decompositions.preparing import prepare
from multimode.decompositions.traits import traits
from multimode.kernels.validation import Misfit
from multimode.models import CP, Model, Report
from multimode.selection.candidates import Candidates
from multimode.selection.consistency import consistency
from multimode.selection.residuals import weights_of
from multimode.selection.sharing import side_by_side
from multimode.selection.validation import held_out, split_halves, worst_match
from multimode.selection.verdict import Selection, Table, recommend
from multimode.support.blas import serial_blas
from multimode.support.checks import check_count


def select_rank(
    X: Any,
    method: str = "cp",
    ranks: Iterable[int | Sequence[int]] = range(1, 9),
    *,
    samples: int | str = 0,
    restarts: int = 2,
    random_state: Any = 0,
    **options: Any,
) -> Selection:
    """Fit `X` at each of `ranks`, judge the fits, and recommend one.

    Every method is judged by its error on cells that were hidden from the fit. CP, whose components
    are meant to be read, is also judged by core consistency, by whether restarts and two halves of
    the samples find the same components, and by degeneracy. All ranks and restarts share reads.

    Parameters
    ----------
    X
        The data, as for a fit.
    method
        Any decomposition in `list_decompositions` that has a rank.
    ranks
        The ranks to try. For Tucker and TT, each may be a tuple.
    samples
        The mode that is split in halves, by number or name.
    restarts
        How many random starts of CP are compared with the usual one.
    random_state
        Seeds the fits, the hidden cells and the halves.
    **options
        As for the method itself: `mask`, `nonnegative`, `center`, `backend` and so on.
    """
    started = perf_counter()
    function = registry.decompositions.load(method)
    listed, seed = _listed(ranks), as_seed(random_state)
    restarts = check_count("restarts", restarts, 0)
    for key in sorted(options.keys() & {"rank", "error", "init", "checkpoint"}):
        raise TypeError(f"select_rank fits each of ranks=, so it takes no {key}=.")
    shared, own = split_options(options)
    candidates = Candidates(method, function, own, seed, listed)
    candidates.settings(listed[0])  # so that a wrong option is refused before any read
    if candidates.is_cp:
        for rank in listed:
            check_count("rank", rank)
    data = prepare(X, traits.of(function), **shared)
    data.tensor.monitor.title = method
    mode = data.tensor.labels.mode(samples, data.tensor.ndim)
    with serial_blas, closing(data.tensor.monitor):
        found = data.run(partial(_select, candidates, mode, restarts))
    start: dict[str, Any] = {"init": found.model} if candidates.is_cp else {}
    model = fit(method, function, X, rank=found.rank, random_state=seed, **options, **start)
    passes = data.tensor.monitor.passes + _report(model).passes
    report = replace(_report(model), passes=passes, seconds=perf_counter() - started)
    return replace(found, model=model.replace(report=report))


def _select(candidates: Candidates, mode: int, restarts: int, tensor: Tensor) -> Selection:
    if not tensor.squared_norm:  # which also screens the values, before threads share them
        raise ValueError("X holds only zeros, so there is no rank to choose.")
    rng = np.random.default_rng(candidates.seed)
    # A matrix has no unique components to check.
    has_components = candidates.is_cp and sum(size > 1 for size in tensor.shape) > 2
    (starts,) = candidates.fit([tensor], restarts if has_components else 0)
    starts = [sorted(models, key=lambda model: _report(model).relative_error) for models in starts]
    order = sorted(range(len(starts)), key=lambda row: starts[row][0].n_parameters)
    starts = [starts[row] for row in order]
    candidates = replace(candidates, ranks=[candidates.ranks[row] for row in order])
    best = [models[0] for models in starts]
    scores = held_out(tensor, candidates, rng)
    table = Table(
        rank=list(candidates.ranks),
        parameters=[model.n_parameters for model in best],
        error=[_report(model).relative_error for model in best],
        held_out=scores.errors.tolist(),
    )
    if has_components:
        table["core_consistency"] = side_by_side([(partial(_consistency, m), tensor) for m in best])
        table["stability"] = [
            max((worst_match(first, other) for other in others), default=nan)
            for first, *others in starts
        ]
        table["split_half"] = split_halves(tensor, candidates, mode, rng)
        table["degenerate"] = [bool(_report(model).diverging) for model in best]
    # Nothing beats an exact fit, whatever rounding and the last hidden cells say.
    exact = np.array(table["error"]) <= 10 * tensor.eps**0.5
    exact &= scores.errors <= 10 * max(scores.errors.min(), tensor.eps**0.5)
    row, reason = recommend(table, (scores.as_good | exact).tolist())
    return Selection(candidates.ranks[row], reason, best[row], table)


def _consistency(model: Model, tensor: Tensor) -> float:
    residual = tensor.map(Misfit(model.decode), *weights_of(tensor), dtype=tensor.dtype)
    return consistency(cast(CP, model), residual)


def _report(model: Model) -> Report:
    return model.report or Report()


def _listed(ranks: Any) -> list[Any]:
    """`ranks` as whole numbers or tuples of them, each once."""
    if not isinstance(ranks, Iterable) or isinstance(ranks, str):
        raise TypeError(f"ranks={ranks!r}: give the ranks to try, such as range(1, 7).")
    listed = [
        tuple(check_count("rank", one) for one in rank)
        if isinstance(rank, Iterable)
        else check_count("rank", rank)
        for rank in ranks
    ]
    if not listed:
        raise ValueError(f"ranks={ranks!r} is empty; give the ranks to try, such as range(1, 7).")
    return list(dict.fromkeys(listed))
