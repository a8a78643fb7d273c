"""Where a CP fit starts: at the user's factors, at random, or at an algebraic solution."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from multimode.backends import Tensor
from multimode.models import CP
from multimode.solvers.linalg import double, eigen, gaussian
from multimode.support.types import Array, Shape


def random_start(tensor: Tensor, rank: int, rng: np.random.Generator) -> list[Array]:
    """Gaussian factors with columns of about unit length."""
    return [gaussian(rng, (size, rank), tensor.dtype) / size**0.5 for size in tensor.shape]


def given_start(tensor: Tensor, rank: int, init: Any) -> list[Array]:
    """Copies of the factors in `init`: a list of them, a model, or a pair (weights, factors)."""
    if hasattr(init, "factors"):
        model = CP(init.weights, init.factors)
    elif not isinstance(init, list | tuple):
        raise ValueError(f'init={init!r:.60}: give a list of factors, a CP model, or "random".')
    elif len(init) == 2 and (init[0] is None or np.ndim(init[0]) == 1):
        model = CP(*init)
    else:
        model = CP(None, list(init))  # type: ignore[arg-type]
    if model.shape != tensor.shape or model.rank != rank:
        raise ValueError(
            f"init has shape {model.shape} and rank {model.rank}, but X has shape {tensor.shape} "
            f"and rank={rank}."
        )
    if not all(np.isfinite(array).all() for array in model.arrays()):
        raise ValueError("init holds NaN or infinity; give finite factors.")
    if model.dtype.kind == "c" and tensor.dtype.kind != "c":
        raise ValueError("init is complex but X is real; give real factors, or make X complex.")
    factors = [np.array(one, np.result_type(tensor.dtype, float)) for one in model.factors]
    return [factors[0] * model.weights, *factors[1:]]


def algebraic_start(core: Array, rank: int) -> list[Array] | None:
    """Factors of at most `rank` columns that are exact if `core` has that rank, or else None.

    `core`'s slices must be orthogonal and descending in every mode. With the modes gathered into
    three groups, two mixtures of the third group's slices are A D₁ Bᵀ and A D₂ Bᵀ for diagonal D,
    so A holds the eigenvectors of their pencil (Leurgans, Ross and Abel).
    """
    modes = sorted(range(core.ndim), key=lambda mode: -core.shape[mode])
    if core.ndim == 2 or core.shape[modes[2]] == 1:  # a matrix, and already diagonal
        columns = min(rank, core.shape[modes[1]])
        return [
            np.eye(size, columns, dtype=core.dtype)
            if size > 1
            else np.ones((1, columns), core.dtype)
            for size in core.shape
        ]
    groups = _three_groups(core.shape, [mode for mode in modes if core.shape[mode] > 1], rank)
    order = [mode for group in groups for mode in group]
    order += [mode for mode in modes if mode not in order]
    sizes = [prod(core.shape[mode] for mode in group) for group in groups]
    cube, rank = core.transpose(order).reshape(sizes), min(rank, *sizes[:2])
    left, right, mixing = (
        _leading(cube, axis, count, ordered=len(groups[axis]) == 1)
        for axis, count in enumerate((rank, rank, 2))
    )
    shrunk = (left.conj().T @ cube.reshape(sizes[0], -1)).reshape(rank, *sizes[1:])
    first, second = np.moveaxis(right.conj().T @ (shrunk @ mixing.conj()), -1, 0)
    try:
        values, vectors = np.linalg.eig(np.linalg.solve(first.T, second.T).T)
        if core.dtype.kind != "c":  # a conjugate pair spans the plane of two real components
            vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
        rest = np.linalg.solve(vectors, shrunk.reshape(rank, -1))
    except np.linalg.LinAlgError:
        return None
    if not np.abs(rest).max() <= 1e10 * np.abs(shrunk).max():  # the pencil lacks eigenvectors
        return None
    shape, count = [core.shape[mode] for mode in order], len(groups[0])
    found = [*_rank_one((left @ vectors).T, shape[:count]), *_rank_one(rest, shape[count:])]
    return [found[order.index(mode)] for mode in range(core.ndim)]


def _three_groups(shape: Shape, modes: list[int], rank: int) -> list[list[int]]:
    """`modes`, longest first, in two groups of `rank` cells or more if possible, and the rest."""
    first, second, *rest = modes
    groups = [[first], [second]]
    while len(rest) > 1:
        smaller = min(groups, key=lambda group: prod(shape[mode] for mode in group))
        if prod(shape[mode] for mode in smaller) >= rank:
            break
        smaller.append(rest.pop(0))
    return [*groups, rest]


def _leading(cube: Array, axis: int, count: int, ordered: bool) -> Array:
    """The leading left singular vectors along `axis`, whose slices may be `ordered` already."""
    size = cube.shape[axis]
    if ordered:
        return np.eye(size, count)
    matrix = np.moveaxis(cube, axis, 0).reshape(size, -1)
    if size <= matrix.shape[1]:
        return eigen(matrix @ matrix.conj().T)[0][:, :count]
    return np.linalg.qr(matrix @ eigen(matrix.conj().T @ matrix)[0][:, :count]).Q


def _rank_one(rows: Array, shape: list[int]) -> list[Array]:
    """Unit factors (Iₙ, R) for `rows`, each of which is nearly a rank-one tensor of `shape`."""
    tensors, factors = double(rows).reshape(len(rows), *shape), []
    for axis, size in enumerate(shape, 1):
        fibres = np.moveaxis(tensors, axis, -1).reshape(len(rows), -1, size)
        longest = fibres[np.arange(len(rows)), np.vecdot(fibres, fibres).real.argmax(axis=1)]
        # One step of the power method averages out the noise in that fibre.
        vectors = (fibres.mT @ (fibres.conj() @ longest[..., None]))[..., 0]
        norms = np.linalg.norm(vectors, axis=1)
        factors.append(vectors.T / np.where(norms > 0, norms, 1))
    return factors
