"""Arithmetic on the cores of tensor trains.

The norm of a train with hundreds of modes may lie beyond any float. So scale is carried apart as
an exponent of 2, by which multiplying rounds nothing.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from multimode.solvers.limits import Allowance
from multimode.solvers.linalg import double
from multimode.solvers.truncation import truncate_matrix
from multimode.support.memory import check_fits
from multimode.support.types import Array

Cores = list[Array]

NEGLIGIBLE = -(2**40)
"""The exponent of zero."""


class Scaled(NamedTuple):
    """The train of these `cores`, times 2 to the power `exponent`."""

    cores: Cores
    exponent: int

    def mirrored(self) -> "Scaled":
        """The same with its modes in reverse order."""
        return Scaled(mirrored(self.cores), self.exponent)

    def gathered(self, dtype: np.dtype[Any], mode: int = -1) -> Cores:
        """The cores in `dtype`, with the scale in that of `mode`; or in all, if it is too large."""
        cores = list(self.cores)
        if not cores[mode].any():
            return [core.astype(dtype, copy=False) for core in cores]
        if abs(split(cores[mode])[1] + self.exponent) > 0.75 * np.finfo(dtype).maxexp:
            return self.evened(dtype)
        cores[mode] = ldexp(cores[mode], self.exponent)
        return [core.astype(dtype, copy=False) for core in cores]

    def evened(self, dtype: np.dtype[Any]) -> Cores:
        """The cores in `dtype`, with the scale shared so that all are about equally large."""
        units, exponents = zip(*map(split, self.cores), strict=True)
        total, count = self.exponent + sum(exponents), len(units)
        shares = [total * (at + 1) // count - total * at // count for at in range(count)]
        return [ldexp(*pair).astype(dtype, copy=False) for pair in zip(units, shares, strict=True)]


def ldexp(array: Any, exponent: Any) -> Array:
    """`array`, real or complex, times 2 to the power `exponent`."""
    exponent = np.clip(exponent, -(2**20), 2**20).astype(np.intc)
    scaled = np.array(np.ldexp(array.real, exponent), array.dtype)
    if np.iscomplexobj(array):
        scaled.imag = np.ldexp(array.imag, exponent)
    return scaled


def exponents(array: Array, axis: int | tuple[int, ...]) -> Array:
    """The exponents of the largest magnitudes along `axis`."""
    largest = np.abs(array).max(axis=axis)
    return np.where(largest == 0, NEGLIGIBLE, np.frexp(largest)[1].astype(np.int64))


def split(array: Array) -> tuple[Array, int]:
    """`array` as one whose largest magnitude is about 1, and an exponent."""
    exponent = int(np.frexp(np.abs(array).max())[1])
    return ldexp(array, -exponent), exponent


def mirrored(cores: Cores) -> Cores:
    """The cores of the train with its modes in reverse order."""
    return [core.T for core in reversed(cores)]


def left_orthogonal(cores: Cores, stop: int | None = None) -> Scaled:
    """The same train in double precision, with orthonormal columns in the cores before `stop`.

    By default that is all but the last, which then has the train's norm.
    """
    stop = len(cores) - 1 if stop is None else stop
    # Each column has its own exponent: the terms of a sum may keep their scales at opposite ends.
    done, carried, powers = [], np.ones((1, 1)), np.zeros(1, np.int64)
    for mode, core in enumerate(cores[: stop + 1]):
        columns = (powers[:, None] + exponents(core, 1)).max(axis=0)
        columns = np.full_like(columns, columns.max()) if mode == stop else columns
        shifts = np.where(powers > NEGLIGIBLE // 2, powers, 4 * NEGLIGIBLE)[:, None, None] - columns
        merged = np.tensordot(carried, ldexp(double(core), shifts), 1)
        if mode == stop:
            break
        basis, carried = np.linalg.qr(merged.reshape(-1, core.shape[2]))
        done.append(basis.reshape(len(merged), core.shape[1], -1))
        growth = exponents(carried, 0)
        carried, powers = ldexp(carried, -growth), np.maximum(columns + growth, NEGLIGIBLE)
    center, exponent = split(merged)
    exponent += int(columns[0]) if center.any() else 0
    return Scaled([*done, center, *cores[stop + 1 :]], exponent)


def centered(cores: Cores, mode: int) -> Scaled:
    """The same train with the cores on each side of `mode` orthogonal towards it."""
    first = left_orthogonal(cores)
    if mode == len(cores) - 1:
        return first
    second = left_orthogonal(mirrored(first.cores), len(cores) - 1 - mode)
    return Scaled(mirrored(second.cores), first.exponent + second.exponent)


def truncated(
    cores: Cores, caps: Sequence[int | None], error: float | None
) -> tuple[Scaled, list[Array]]:
    """The left-orthogonal train within these limits, and each bond's singular values unscaled."""
    (center, *rest), exponent = centered(cores, 0)
    squared_norm = float(np.vdot(center, center).real)
    allowance, done, spectra = Allowance(error, lambda: squared_norm, len(rest)), [], []
    for core, cap in zip(rest, caps, strict=True):
        matrix = center.reshape(-1, center.shape[2])
        kept = truncate_matrix(matrix, cap and min(cap, *matrix.shape), allowance)
        done.append(kept.vectors.reshape(*center.shape[:2], -1))
        spectra.append(np.sqrt(kept.squares))
        center = np.tensordot(kept.vectors.conj().T @ matrix, core, 1)
    return Scaled([*done, center], exponent), spectra


def squeezed(cores: Cores, gone: Collection[int], dtype: np.dtype[Any]) -> Any:
    """The cores without the `gone` modes, which have size 1; or a number if no mode is left."""
    kept, pending, exponent = [], None, 0  # what those modes leave goes into the next core
    for mode, core in enumerate(cores):
        core = core if pending is None else np.tensordot(pending, core, 1)
        if mode in gone:
            pending, growth = split(core[:, 0].astype(dtype, copy=False))
            exponent += growth
        else:
            kept.append(core)
            pending = None
    if not kept:
        return ldexp(pending, exponent)[0, 0]
    if pending is not None:
        kept[-1] = kept[-1] @ pending
    return Scaled(kept, exponent).gathered(dtype)


def added(left: Cores, right: Cores) -> Cores:
    """The cores of the sum, whose ranks add up."""
    if len(left) == 1:
        return [left[0] + right[0]]
    cores = []
    for mode, (a, b) in enumerate(zip(left, right, strict=True)):
        rows = len(a) + len(b) if mode else 1
        columns = a.shape[2] + b.shape[2] if mode < len(left) - 1 else 1
        core = np.zeros((rows, a.shape[1], columns), np.result_type(a, b))
        core[: len(a), :, : a.shape[2]] = a
        core[-len(b) :, :, -b.shape[2] :] = b
        cores.append(core)
    return cores


def multiplied(left: Cores, right: Cores, dtype: np.dtype[Any]) -> Cores:
    """The cores of the element-wise product, whose ranks multiply."""
    size = sum(a.size * b[:, 0].size for a, b in zip(left, right, strict=True))
    check_fits((size,), dtype, "Round the trains before multiplying them.")
    cores, exponent = [], 0
    for (a, first), (b, second) in zip(map(split, left), map(split, right), strict=True):
        product = a[:, None, :, :, None] * b[None, :, :, None, :]
        cores.append(product.reshape(len(a) * len(b), a.shape[1], -1))
        exponent += first + second
    return Scaled(cores, exponent).evened(dtype)
