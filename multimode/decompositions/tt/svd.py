"""Oseledets' TT-SVD: split off the modes from the left, by truncated SVDs whose errors add up."""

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
from multimode.solvers.compression import kept_if_small, sketch
from multimode.solvers.limits import Allowance
from multimode.solvers.truncation import Spectrum, spectrum, truncate, truncate_matrix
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
        _from_sketch(tensor, caps, replace(allowance), rng) or _split(tensor, caps, allowance)[0]
    )
    kept = NUMPY.squared_norm(cores[-1])  # the others are orthogonal
    return TensorTrain(cores, report=Report(relative(tensor.squared_norm - kept, tensor)))


def _split(rest: Tensor, caps: Caps, allowance: Allowance) -> tuple[list[Array], list[Spectrum]]:
    """The cores, and the cut at each bond. `rest`'s first mode holds the last rank, once cut."""
    shape, cuts, rank = rest.shape, list[Spectrum](), 1
    while len(cuts) < len(caps):
        done = len(cuts)
        count = _modes_to_merge(rest, rank, shape[done:], caps[done:])
        modes = tuple(range(count + bool(done)))
        if count == 1:
            cuts.append(truncate(rest, modes, caps[done], allowance))
            interface = cuts[-1].vectors
        else:
            # A square root of the Gram matrix has the same singular values at every bond inside
            # it, so one pass serves them all.
            last = caps[done + count - 1]
            found = spectrum(rest, modes, last, replace(allowance))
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
