"""Finding the leading vectors of an unfolding A from a few of its columns, where a gap shows.

A sample can miss a component, so it is only ever a start. The data confirms it when all that the
vectors leave out is well under the weakest of them: nothing missed could have taken its place.
"""

from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from multimode.backends import NUMPY, Axes, Tensor
from multimode.backends.tensor import SMALL
from multimode.kernels.blocks import unfolding
from multimode.kernels.gram import Gram
from multimode.kernels.projections import MergeModes
from multimode.kernels.thinning import Thinned
from multimode.solvers.limits import Allowance
from multimode.solvers.linalg import double, eigen, orthonormal
from multimode.support.types import Array, Shape

WIDE_GAP = 1e-2
"""The ratio of neighbouring squared singular values below which a cut between them is clean."""


@dataclass(frozen=True)
class Gap:
    """Rough `vectors` (rows, k) up to a wide gap, and the squared norm `expected` beyond it."""

    vectors: Array
    expected: float


def sampled_gap(
    tensor: Tensor, modes: Axes, cap: int | None, allowance: Allowance, portion: float
) -> Gap | None:
    """The first gap that reaches `cap`, or leaves out less than a `portion` of `allowance`."""
    if not (allowance.samples and tensor.resident and (cap or allowance.error)):
        return None
    rows = prod(tensor.shape[mode] for mode in modes)
    width = min(32 if cap is None else cap + 6, rows, tensor.size // rows)
    columns = max(8 * width, tensor.size // rows // (128 * tensor.backend.result_cost))
    kernel = Thinned(_steps(tensor.shape, modes, columns), tensor.shape)
    if not tensor.affords(64 * prod(kernel.shape)):
        return None
    sample = unfolding(NUMPY, double(tensor.reduce(kernel)), modes)
    basis = orthonormal(sample[:, :: max(sample.shape[1] // width, 1)][:, :width])
    basis = orthonormal(sample @ (basis.conj().T @ sample).conj().T)
    scores = basis.conj().T @ sample
    vectors, squares = eigen(scores @ scores.conj().T)

    scale = tensor.size / sample.size
    total, squares = scale * NUMPY.squared_norm(sample), scale * squares
    tails, rounding = total - np.cumsum(squares), 1e4 * tensor.eps * total
    allowed = portion * (allowance.total() - allowance.spent)
    for rank in range(1, len(squares)):
        weakest, tail = squares[rank - 1], max(tails[rank - 1], 0)
        enough = (cap and rank >= cap) or max(tail, rounding) < allowed
        if enough and squares[rank] < WIDE_GAP * weakest and 2 * tail + rounding < weakest:
            return Gap(basis @ vectors[:, :rank], tail)
    allowance.samples = False
    return None


def rough_cut(tensor: Tensor, modes: Axes, cap: int | None, allowance: Allowance) -> Tensor | None:
    """`tensor` projected on the vectors of a `sampled_gap`, if that pays and the data confirms it.

    A short mode takes the place of `modes`, and `allowance` is charged with the loss. The result
    serves the other modes as well as an exact cut would; these need one more pass afterwards.
    """
    sizes = [tensor.shape[mode] for mode in modes]
    if tensor.size <= 2 * SMALL or prod(sizes) < max(32, 5 * (cap or 0)):
        return None
    # Noise that this cut removes is gone for the later ones too, so it may take most of the error.
    if (gap := sampled_gap(tensor, modes, cap, allowance, 0.75)) is None:
        return None
    rest = tensor.map(MergeModes(gap.vectors.conj().T.reshape(-1, *sizes), modes))
    if not tensor.affords(rest.nbytes):
        return None
    rest = rest.persist()
    _, squares = eigen(rest.reduce(Gram(modes[:1], rest.shape)))
    rest.view.squared_norm = float(squares.sum())
    lost, rounding = tensor.squared_norm - rest.squared_norm, 100 * tensor.eps * squares[0]
    if lost > min(squares[-1] / 2, 2 * gap.expected + rounding):
        allowance.samples = False
        return None
    allowance.spent += max(lost, 0)
    return rest


def _steps(shape: Shape, modes: Axes, columns: int) -> Shape:
    """Steps along the other modes that leave at least this many `columns`, spread over them all."""
    steps = [1] * len(shape)
    others = sorted(
        (mode for mode in range(len(shape)) if mode not in modes), key=shape.__getitem__
    )
    for done, mode in enumerate(others):
        later = prod(shape[other] for other in others[done + 1 :])
        count = max(ceil(columns ** (1 / (len(others) - done))), ceil(columns / later))
        steps[mode] = max(shape[mode] // count, 1)
        columns = ceil(columns / ceil(shape[mode] / steps[mode]))
    return tuple(steps)
