"""The default CP solver: compress, solve the small core well, expand, and polish on the data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import relative
from multimode.decompositions.cp.als import Sweep, Sweeper
from multimode.decompositions.cp.gauss_newton import gauss_newton
from multimode.decompositions.cp.starts import algebraic_start, random_start
from multimode.solvers.compression import Compression, compress, compress_at_gap
from multimode.solvers.limits import Allowance, mode_caps
from multimode.solvers.linalg import double
from multimode.solvers.shortening import long_mode, shorten
from multimode.support.types import Array, Shape

MOST_STARTS = 6

CHEAP_CORE = 2**15
"""Entries up to which an iteration on the core costs little more than Python's overhead."""


def best_fit(
    tensor: Tensor,
    rank: int,
    starts: int | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> tuple[list[Array], float]:
    """The best factors found for `tensor`, and their relative error."""
    if (mode := long_mode(tensor)) is not None:
        short = shorten(tensor, mode, rank, Allowance(None, float))
        factors, error = best_fit(short.small, rank, starts, max_iter, tol, rng)
        factors[mode] = short.lengthen(factors[mode])
        return factors, error
    small = compress_for(tensor, rank, rng)
    return _finish(tensor, fit_core(tensor, small, rank, starts, rng), max_iter, tol)


def polish(
    tensor: Tensor, factors: list[Array], max_iter: int, tol: float
) -> tuple[list[Array], float]:
    """Gauss-Newton from `factors`, after a sweep of ALS has brought them to the data's scale."""
    if max_iter:
        factors = Sweeper(tensor, factors[0].shape[1])(Sweep(factors)).factors
    return _finish(tensor, factors, max_iter, tol)


def compress_for(tensor: Tensor, rank: int, rng: np.random.Generator) -> Compression:
    """A compression of `tensor` that serves every CP rank up to `rank`."""
    modes, allowance = range(tensor.ndim), Allowance(None, float, resolve="nothing")
    found = compress_at_gap(tensor, mode_caps(rank, modes, tensor.shape), allowance)
    if found and found.clean:
        return found
    caps = mode_caps(core_width(tensor.shape, rank), modes, tensor.shape)
    return compress(tensor, caps, replace(allowance, samples=False), rng, spare=0)


def core_width(shape: Shape, rank: int) -> int:
    """The size of the core's modes: beyond `rank` while that is cheap, to hold more of the data."""
    widths = range(rank + 8, rank, -1)
    cheap = (width for width in widths if prod(min(size, width) for size in shape) <= CHEAP_CORE)
    return next(cheap, rank + 2 if len(shape) <= 3 else rank)


def fit_core(
    tensor: Tensor,
    small: Compression,
    rank: int,
    starts: int | None,
    rng: np.random.Generator,
    max_iter: int = 200,
    tol: float = 1e-6,
) -> list[Array]:
    """Factors for `tensor` from the best of several fits to its compression.

    Unless the number of `starts` is given, the search ends when a fit leaves too little to have
    missed a component, or when two starts agree on the best fit.
    """
    whole = double(small.core.to_numpy())
    energies = _slice_energies(whole)
    # Directions that hold only rounding would make the algebraic start singular.
    floor = (30 * tensor.eps) ** 2 * energies[0].sum()
    sizes = [1 + int(np.flatnonzero(e > floor).max(initial=0)) for e in energies]
    values = np.ascontiguousarray(whole[tuple(map(slice, sizes))])
    core = tensor.local(values)
    outside = max(tensor.squared_norm - core.squared_norm, 0)
    # A fit that lacks a component loses the weakest of `rank` slices, at the least.
    weakest = max((e[rank - 1] for e in energies if len(e) >= rank), default=0)
    beyond = core.squared_norm - np.sum(np.abs(values[(slice(rank),) * core.ndim]) ** 2)
    sure = beyond + 0.1 * weakest + 1e3 * core.eps * core.squared_norm

    sweep, fits = Sweeper(core, rank), []
    for start in _starts(core, rank, values.shape != whole.shape, starts or MOST_STARTS, rng):
        fits.append(gauss_newton(core, sweep(Sweep(start)).factors, max_iter, tol, outside))
        best, *others = sorted(loss for _, loss in fits)
        agreed = others and others[0] - best <= 1e-4 * (best + outside)
        if starts is None and (best <= sure or agreed):
            break
    factors, _ = min(fits, key=lambda fit: fit[1])
    return [small.bases[mode][:, : len(factor)] @ factor for mode, factor in enumerate(factors)]


def _starts(
    core: Tensor, rank: int, deficient: bool, count: int, rng: np.random.Generator
) -> Iterator[list[Array]]:
    """The algebraic start, and then random ones."""
    if found := algebraic_start(core.to_numpy(), rank):
        # If the core was `deficient`, the data itself may have fewer components than asked for.
        extra = random_start(core, rank - found[0].shape[1], rng)
        yield [np.hstack([a, b * (not deficient)]) for a, b in zip(found, extra, strict=True)]
        count -= 1
    for _ in range(count):
        yield random_start(core, rank, rng)


def _slice_energies(core: Array) -> list[Array]:
    squares, modes = np.abs(core) ** 2, range(core.ndim)
    return [np.einsum(squares, modes, [mode]) for mode in modes]


def _finish(
    tensor: Tensor, factors: list[Array], max_iter: int, tol: float
) -> tuple[list[Array], float]:
    factors, loss = gauss_newton(tensor, factors, max_iter, tol)
    return factors, relative(loss, tensor)
