"""Oseledets' TT-SVD: split off the modes from the left, by truncated SVDs whose errors add up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from multimode.backends import NUMPY, Tensor
from multimode.decompositions.accuracy import relative
from multimode.kernels.blocks import multiply
from multimode.kernels.gram import Gram
from multimode.kernels.projections import MergeModes
from multimode.models import Report, TensorTrain
from multimode.models.cores import left_orthogonal, mirrored, truncated
from multimode.solvers.compression import kept_if_small, sketch
from multimode.solvers.limits import Allowance
from multimode.solvers.sampling import rough_cut
from multimode.solvers.truncation import Spectrum, truncate, truncate_matrix, whole_spectrum
from multimode.support.types import Array

Caps = Sequence[int | None]

LONG_FIRST_MODE = 1024
"""The size from which a sketch, though slightly less exact, is preferred to a Gram matrix."""


def fit_train(
    tensor: Tensor, caps: Caps, error: float | None, rng: np.random.Generator
) -> TensorTrain:
    """The train with bonds within `caps` and, if they allow, with a relative `error`."""
    allowance = Allowance(error, lambda: tensor.squared_norm, len(caps))
    cores = (
        _from_gap(tensor, caps, allowance)
        or _from_sketch(tensor, caps, replace(allowance), rng)
        or _split(tensor, caps, allowance)[0]
    )
    kept = NUMPY.squared_norm(cores[-1])  # the others are orthogonal
    return TensorTrain(cores, report=Report(relative(tensor.squared_norm - kept, tensor)))


def _split(
    rest: Tensor, caps: Caps, allowance: Allowance, begun: bool = False
) -> tuple[list[Array], list[Spectrum]]:
    """The cores, and the cut at each bond. Once `begun`, `rest`'s first mode is the last bond."""
    shape, cuts, rank = rest.shape[begun:], list[Spectrum](), rest.shape[0] if begun else 1
    while len(cuts) < len(caps):
        done = len(cuts)
        count = _modes_to_merge(rest, rank, shape[done:], caps[done:])
        modes = tuple(range(count + bool(done or begun)))
        if count == 1:
            cuts.append(truncate(rest, modes, caps[done], allowance))
            interface = cuts[-1].vectors
        else:
            # A square root of the Gram matrix has the same singular values at every bond inside
            # it, so one pass serves them all.
            last = caps[done + count - 1]
            found = whole_spectrum(rest, modes, last, replace(allowance))
            root, interface = found.vectors * np.sqrt(found.squares), np.eye(rank)
            for bond in range(done, done + count):
                root = root.reshape(rank * shape[bond], -1)
                cuts.append(truncate_matrix(root, caps[bond], allowance))
                vectors, rank = cuts[-1].vectors, cuts[-1].rank
                root = vectors.conj().T @ root
                interface = (interface @ vectors.reshape(interface.shape[1], -1)).reshape(-1, rank)
        rank = cuts[-1].rank
        small = interface.conj().T.reshape(rank, *rest.shape[: len(modes)])
        rest = kept_if_small(rest.map(MergeModes(small, modes)))
    cores = [
        cut.vectors.reshape(-1, size, cut.rank) for cut, size in zip(cuts, shape, strict=False)
    ]
    return [*cores, rest.to_numpy()[..., None]], cuts


def _modes_to_merge(rest: Tensor, rank: int, sizes: Sequence[int], caps: Caps) -> int:
    """How many modes one pass splits off: enough to shrink the tensor, while the Gram is cheap."""
    count = 1
    while count < len(caps):
        rows = rank * prod(sizes[: count + 1])
        cheap = max(32, 4 * (caps[count] or 2 * rank)) if rest.resident else 256
        if rows > min(cheap, 512) or rows**2 > rest.size:
            break
        count += 1
    return count


def _from_gap(tensor: Tensor, caps: Caps, allowance: Allowance) -> list[Array] | None:
    """The cores from two thin products with the data, if a sample shows a wide gap at one bond."""
    shape, count = tensor.shape, 1
    while prod(shape[:count]) < 16 * (caps[count - 1] or 8):
        if prod(shape[: count + 1]) ** 2 > tensor.size or count == len(caps):
            break
        count += 1
    left, right = tuple(range(count)), tuple(range(count, tensor.ndim))
    trial = replace(allowance)
    rest = rough_cut(tensor, left, caps[count - 1], trial) if len(right) > 1 else None
    if rest is None:
        allowance.samples = trial.samples
        return None
    link = np.eye(rest.shape[0])[None]
    later, _ = _split(rest, caps[count:], trial, begun=True)
    later = mirrored(left_orthogonal(mirrored([link, *later])).cores)[1:]
    # Given the right half, the best left half is the data projected on it.
    half = _projected_from_right(tensor, later)
    trial.spent, trial.steps = tensor.squared_norm - half.squared_norm, count
    (*earlier, link), cuts = _split(half, caps[:count], trial)
    if allowance.error is None and not all(cut.clean_cut for cut in cuts):
        return None
    cores = [*earlier, np.tensordot(link[..., 0], later[0], 1), *later[1:]]
    return truncated(cores, [None] * len(caps), None)[0].gathered(later[0].dtype)


def _projected_from_right(tensor: Tensor, cores: list[Array]) -> Tensor:
    """`tensor` with a bond in place of its last modes, whose right-orthogonal `cores` are given."""
    earlier, group = cores[:-1], cores[-1][..., 0]
    while True:
        while earlier and group.size < 12 * len(group) ** 2:  # until it shrinks the tensor well
            group = np.tensordot(earlier.pop(), group, 1)
        modes = tuple(range(tensor.ndim - group.ndim + 1, tensor.ndim))
        tensor = tensor.map(MergeModes(group.conj(), modes)).persist()
        if not earlier:
            return tensor
        group = earlier.pop()


def _from_sketch(
    tensor: Tensor, caps: Caps, allowance: Allowance, rng: np.random.Generator
) -> list[Array] | None:
    """The cores, by way of a sketch of the end modes; None unless that is as good and faster."""
    first, last = tensor.shape[0], tensor.ndim - 1
    shrunk = tensor.nbytes // first * min(caps[0] or 32, first)
    streams = tensor.resident or (tensor.fits(Gram((0,), tensor.shape)) and tensor.affords(shrunk))
    if last == 1 or (streams and first <= LONG_FIRST_MODE):
        return None
    ends = sketch(tensor, {0: caps[0], last: caps[-1]}, allowance, rng, forced=not streams)
    if ends is None:
        return None
    cores, cuts = _split(ends.core, caps, allowance)
    if allowance.error is None and not (cuts[0].clean_cut and cuts[-1].clean_cut):
        return None
    if allowance.error is not None and allowance.spent > allowance.total():
        return None
    for mode, basis in ends.bases.items():
        cores[mode] = multiply(NUMPY, cores[mode].astype(basis.dtype), basis, 1)
    return cores
