"""The one truncation routine: the leading left singular vectors of an unfolding A.

It starts from the Gram matrix of A's short side. That resolves singular values down to √ε of the
largest only, so where smaller ones matter a second pass recovers the accuracy of a QR
factorisation. Where the spectrum has a wide gap, or both sides are long, an iteration on a few
vectors forms no Gram matrix at all.
"""

from dataclasses import dataclass, replace
from math import inf, prod

import numpy as np

from multimode.backends import Axes, Tensor
from multimode.backends.tensor import SMALL
from multimode.kernels.gram import Gram, GramTimes
from multimode.kernels.projections import MergeModes
from multimode.solvers.limits import Allowance
from multimode.solvers.linalg import double, eigen, gaussian, orthonormal, svd
from multimode.solvers.sampling import WIDE_GAP, sampled_gap
from multimode.support.types import Array

LONG_SIDE = 2000
"""The size from which a Gram matrix costs more to form and solve than a Krylov iteration."""


@dataclass(frozen=True)
class Spectrum:
    """Left singular `vectors` (rows, k), with at least k descending squared singular values.

    Unless they are `complete`, only the first k are accurate, and `unlisted` is the sum of the
    squares that are left out.
    """

    vectors: Array
    squares: Array
    unlisted: float = 0.0
    complete: bool = True

    @property
    def rank(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def discarded(self) -> float:
        """The squared norm that projecting on `vectors` loses."""
        return float(self.squares[self.rank :].sum()) + self.unlisted

    @property
    def clean_cut(self) -> bool:
        """Whether what is discarded is too weak to have turned the kept vectors noticeably."""
        kept, *rest = self.squares[min(self.rank, len(self.squares)) - 1 : self.rank + 1]
        return not rest or bool(rest[0] <= WIDE_GAP * kept or rest[0] <= 1e-28 * self.squares[0])

    def cut(self, cap: int | None, allowance: Allowance) -> "Spectrum":
        """The vectors that `allowance` keeps; arbitrary ones make up a rank that A lacks."""
        rank = min(allowance.rank(self.squares, cap, self.unlisted), len(self.vectors))
        vectors = self.vectors[:, :rank] if rank <= self.rank else orthonormal(self.vectors, rank)
        return replace(self, vectors=vectors)


def truncate(tensor: Tensor, modes: Axes, cap: int | None, allowance: Allowance) -> Spectrum:
    """The leading vectors of the unfolding with `modes` on its rows, charged to `allowance`."""
    kept = _spectrum(tensor, modes, cap, allowance).cut(cap, allowance)
    allowance.spend(kept.discarded)
    return kept


def truncate_matrix(matrix: Array, cap: int | None, allowance: Allowance) -> Spectrum:
    """`truncate` for a matrix so small that its SVD costs nothing."""
    vectors, values, _ = svd(matrix)
    kept = Spectrum(vectors, values**2).cut(cap, allowance)
    allowance.spend(kept.discarded)
    return kept


def _spectrum(tensor: Tensor, modes: Axes, cap: int | None, allowance: Allowance) -> Spectrum:
    """At least the vectors that `truncate` keeps."""
    rows = prod(tensor.shape[mode] for mode in modes)
    if rows * rows <= tensor.size:
        return _of_short_side(tensor, modes, cap, allowance)
    others = tuple(mode for mode in range(tensor.ndim) if mode not in modes)
    right = _of_short_side(tensor, others, cap, allowance)
    # The short side's vectors are those of Aᵀ, so their conjugates are A's right singular vectors.
    kept = right.cut(cap, allowance).vectors.conj().T
    small = kept.reshape(len(kept), *(tensor.shape[mode] for mode in others))
    product = np.moveaxis(tensor.map(MergeModes(small, others)).to_numpy(), others[0], -1)
    return replace(right, vectors=orthonormal(double(product).reshape(rows, -1)))


def prefers_krylov(tensor: Tensor, rows: int, rank: int, partial: bool = False) -> bool:
    """Whether a Gram matrix with so many `rows` is too slow or too large for so low a `rank`.

    Where a `partial` spectrum is as good and passes cost no read, it is a matter of flops.
    """
    if rows <= 20 * (rank + 8):
        return False
    cheaper = 30 * max(rank + 8, 20) * tensor.size < rows * tensor.size + 10 * rows**3
    too_large = rows > LONG_SIDE or not tensor.affords(12 * rows**2)
    return too_large or (cheaper and partial and tensor.resident)


def _of_short_side(tensor: Tensor, modes: Axes, cap: int | None, allowance: Allowance) -> Spectrum:
    rows = prod(tensor.shape[mode] for mode in modes)
    partial = allowance.resolve != "every value"
    if partial and (found := _up_to_gap(tensor, modes, rows, cap, allowance)):
        return found
    if (cap or allowance.error) and prefers_krylov(tensor, rows, cap or 1, partial):
        found = _by_krylov(tensor, modes, rows, cap, allowance)
        if found and _resolved(found, cap, allowance, tensor.eps):
            return found
    return whole_spectrum(tensor, modes, cap, allowance)


def whole_spectrum(tensor: Tensor, modes: Axes, cap: int | None, allowance: Allowance) -> Spectrum:
    """Every vector of the short side `modes`, accurate enough for a cut by `cap` or `allowance`."""
    found = Spectrum(*eigen(tensor.reduce(Gram(modes, tensor.shape))))
    if _resolved(found, cap, allowance, tensor.eps):
        return found
    # Rotated to these vectors, A's rows are graded and nearly orthogonal. Their Gram matrix,
    # scaled to a unit diagonal, is then accurate, and so is the square root taken from it.
    rotated = double(tensor.reduce(Gram(modes, tensor.shape, found.vectors)))
    norms = np.sqrt(rotated.diagonal().real)
    scales = 1 / np.where(norms > 0, norms, inf)
    vectors, squares = eigen(rotated * scales[:, None] * scales)
    left, values, _ = svd(norms[:, None] * vectors * np.sqrt(squares))
    return Spectrum(found.vectors @ left, values**2)


def _resolved(found: Spectrum, cap: int | None, allowance: Allowance, eps: float) -> bool:
    """Whether a Gram matrix's rounding is negligible beside what the cut keeps or discards."""
    squares, noise = found.squares, 1e4 * eps * found.squares[0]
    if allowance.resolve == "nothing":
        return True
    if (
        allowance.resolve == "every value"
        and found.complete
        and squares[-1] < eps**0.4 * squares[0]
    ):
        return False
    rank = min(allowance.rank(squares, cap, found.unlisted), len(squares))
    discarded, weakest = squares[rank:].sum() + found.unlisted, squares[rank - 1]
    if allowance.error is not None:
        return bool(max(allowance.share(), discarded) >= noise)
    return bool(weakest >= 1e-3 * squares[0] or min(discarded, 10 * weakest) >= noise)


def _up_to_gap(
    tensor: Tensor, modes: Axes, rows: int, cap: int | None, allowance: Allowance
) -> Spectrum | None:
    """The spectrum up to a gap that a sample shows, by subspace iteration from that sample."""
    if rows < max(100, 5 * (cap or 0)) or tensor.size <= SMALL:
        return None
    if not (gap := sampled_gap(tensor, modes, cap, allowance, 0.95 / max(allowance.steps, 1))):
        return None
    vectors, total = gap.vectors, tensor.squared_norm
    for _ in range(3):
        image = double(tensor.reduce(GramTimes(modes, vectors)))
        axes, before = eigen(vectors.conj().T @ image)
        if before[-1] <= 2 * (total - before.sum()):
            break
        # Nyström's approximation never exceeds the Gram matrix, so `lost` is an upper bound.
        vectors, values, _ = svd(image @ axes / np.sqrt(before))
        found = Spectrum(vectors, values**2, max(total - np.sum(values**2), 0), complete=False)
        lost, gain = found.unlisted, found.squares.sum() - before.sum()
        if not (cap and cap <= found.rank) and lost > allowance.share():
            break
        if gain * (lost / found.squares[-1]) ** 2 <= 1e-3 * lost:
            return found
    allowance.samples = False
    return None


def _by_krylov(
    tensor: Tensor, modes: Axes, rows: int, cap: int | None, allowance: Allowance
) -> Spectrum | None:
    """The leading part of the spectrum, one pass for each block; None if too much is needed."""
    width = min(cap or 24, 56) + 8
    block = orthonormal(gaussian(np.random.default_rng(0), (rows, width), tensor.dtype))
    basis, images, captured = block[:, :0], block[:, :0], np.zeros(0)
    while basis.shape[1] < rows // 3:
        image = double(tensor.reduce(GramTimes(modes, block)))
        basis, images = np.hstack([basis, block]), np.hstack([images, image])
        vectors, squares = eigen(basis.conj().T @ images)
        unlisted = max(tensor.squared_norm - squares.sum(), 0)
        rank = allowance.rank(squares, cap, unlisted)
        if rank <= len(captured):
            kept, tail = squares[:rank].sum(), squares[rank:].sum() + unlisted
            # Two bounds on what is still to gain: the last step's gain, and residual² over gap.
            misfit = images @ vectors[:, :rank] - basis @ vectors[:, :rank] * squares[:rank]
            gap = squares[rank - 1] - 2 * squares[rank]
            bound = np.vdot(misfit, misfit).real / gap if gap > 0 else inf
            if min(kept - captured[rank - 1], bound) <= 1e-8 * tail + 10 * tensor.eps * kept:
                return Spectrum(basis @ vectors, squares, unlisted, complete=False)
        captured = np.cumsum(squares)
        block = orthonormal(np.hstack([basis, image]))[:, basis.shape[1] :]
    return None
