"""The tensor-ring decomposition of Zhao, Zhou, Xie, Zhang and Cichocki, for multimode."""

from collections.abc import Sequence
from functools import partial

import numpy as np

import multimode as mm
from multimode_tensor_ring.als import sweep
from multimode_tensor_ring.model import Array, TensorRing
from multimode_tensor_ring.start import tr_svd

__all__ = ["TensorRing", "tensor_ring"]

SPARE = 6
"""The vectors that compression keeps in each mode, beyond those that its core can use."""


def tensor_ring(
    tensor: mm.Tensor,
    rank: int | Sequence[int],
    *,
    starts: int = 1,
    max_iter: int = 500,
    tol: float = 1e-4,
    random_state: int = 0,
) -> TensorRing:
    """Tensor ring: a closed chain of three-way cores, by TR-SVD and alternating least squares.

    Parameters
    ----------
    rank
        The rank before each core: one number, N of them, or N + 1 with the first repeated.
    starts
        How many starts to try on the compressed tensor: TR-SVD, and then random ones.
    max_iter
        The most sweeps, on the compressed tensor and again on the data.
    tol
        Stop when a sweep removes less than this share of the squared error.
    """
    ranks, starts = _ranks(rank, tensor.shape), mm.solvers.check_count("starts", starts)
    rng = np.random.default_rng(random_state)
    # A core of ranks (r, s) spans r·s dimensions of its mode, so the others can wait.
    caps = {
        mode: ranks[mode] * ranks[(mode + 1) % tensor.ndim] + SPARE for mode in range(tensor.ndim)
    }
    caps = {mode: cap for mode, cap in caps.items() if 1.5 * cap < tensor.shape[mode]}
    small, bases, lost = tensor, {}, 0.0
    if caps:
        found = mm.solvers.compress(tensor, caps, mm.solvers.Allowance(None, lambda: 0.0), rng)
        small, bases = found.core.persist(), found.bases
        lost = tensor.squared_norm - small.squared_norm
        lost *= lost > 100 * tensor.eps * tensor.squared_norm

    tries = [tr_svd(small, ranks, rng)]
    for _ in range(starts - 1):
        tries.append([mm.solvers.gaussian(rng, core.shape, tensor.dtype) for core in tries[0]])
    descend = partial(mm.solvers.descend, max_iter=max_iter, tol=tol)
    cores, error = descend(small, partial(sweep, small, lost), map(_balanced, tries))
    if bases:
        cores = [bases[mode] @ core if mode in bases else core for mode, core in enumerate(cores)]
        cores, error = descend(tensor, partial(sweep, tensor, 0.0), [cores])
    return TensorRing(_balanced(cores), report=mm.Report(error))


def _ranks(rank: int | Sequence[int], shape: tuple[int, ...]) -> list[int]:
    if len(shape) < 3:
        raise ValueError(f"X has shape {shape}; a ring needs three modes. For a matrix, use tt.")
    ranks = np.ravel(np.array(rank, object)).tolist() * (1 if np.ndim(rank) else len(shape))
    if len(ranks) == len(shape) + 1 and ranks[0] == ranks[-1]:
        ranks.pop()
    if len(ranks) != len(shape):
        raise ValueError(
            f"rank={rank}: give one number, or {len(shape)}, or those and the first again."
        )
    return [mm.solvers.check_count("rank", one) for one in ranks]


def _balanced(cores: list[Array]) -> list[Array]:
    """The same tensor from cores of equal norms."""
    norms = np.array([np.linalg.norm(core) or 1.0 for core in cores])
    return [
        core * scale
        for core, scale in zip(cores, np.exp(np.log(norms).mean()) / norms, strict=True)
    ]
