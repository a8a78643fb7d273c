"""Harshman's PARAFAC2, for multimode."""

from functools import partial

import numpy as np

import multimode as mm
from multimode_parafac2.als import assemble, filling_sweep, finish, sweep
from multimode_parafac2.kernels import RowWeights
from multimode_parafac2.model import Array, Parafac2
from multimode_parafac2.search import search

__all__ = ["Parafac2", "parafac2"]


@mm.traits(missing=True, ragged=True)
def parafac2(
    tensor: mm.Tensor,
    rank: int,
    *,
    starts: int | None = None,
    max_iter: int = 2000,
    tol: float = 1e-8,
    random_state: int = 0,
) -> Parafac2:
    """PARAFAC2: CP for slices whose rows may shift, stretch or differ in number.

    The slices lie along the first mode, and share the last. Give unequal ones as a list of
    matrices, or padded with NaN.

    Parameters
    ----------
    rank
        The number of components; at most the number of columns, and of rows in any slice.
    starts
        How many starts to try on the compressed slices: one from the data, then random ones. By
        default up to three, until one is near the least error that any could have.
    max_iter
        The most iterations, on the compressed slices and again on the data.
    tol
        Stop when an iteration removes less than this share of the squared error.
    """
    rank = mm.solvers.check_count("rank", rank)
    starts = None if starts is None else mm.solvers.check_count("starts", starts)
    if tensor.ndim != 3:
        raise ValueError(f"X has shape {tensor.shape}; give three modes: slices, rows, columns.")
    least = greatest = np.ones(tensor.shape[:2])
    if tensor.weights is not None:
        least, greatest = tensor.weights.reduce(RowWeights(tensor.shape))
    present = greatest > 0
    _check_rank(rank, present, tensor.shape[2])

    descend = partial(mm.solvers.descend, max_iter=max_iter, tol=tol)
    rng = np.random.default_rng(random_state)
    # Padding and masking cost more than a pass does, so their result is kept if there is room.
    values = tensor if tensor.weights is None else tensor.persist()
    factors, lossy = search(values, rank, starts, max_iter, tol, rng)
    has_holes = (least[present] < 1).any()
    if lossy and not has_holes:
        factors, _ = descend(values, partial(sweep, values, 0.0), [factors])
    bases, error = finish(values, factors)
    bases = bases * present[..., None]
    if has_holes:
        step = partial(filling_sweep, tensor, present)
        (*factors, bases), error = descend(tensor, step, [[*factors, bases]])
    lengths = tensor.shape[1] - present[:, ::-1].argmax(1)
    model = assemble(factors, bases).canonical()
    return model.replace(lengths=tuple(lengths.tolist()), report=mm.Report(error))


def _check_rank(rank: int, present: Array, columns: int) -> None:
    rows = present.sum(1)
    if rank > columns:
        raise ValueError(f"rank={rank} is more than the {columns} columns; give a lower one.")
    if rank > rows.min():
        raise ValueError(
            f"rank={rank} is more than the {rows.min()} rows that slice {rows.argmin()} has; "
            "give a lower one, or leave that slice out."
        )
