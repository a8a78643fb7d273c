"""Shrinking a tensor to a small core, in few reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from multimode.backends import Tensor
from multimode.backends.tensor import SMALL
from multimode.kernels.cells import Residual
from multimode.kernels.gram import Gram
from multimode.kernels.projections import ModeProducts, expand
from multimode.solvers.limits import Allowance
from multimode.solvers.linalg import adjoints
from multimode.solvers.sampling import rough_cut
from multimode.solvers.sketching import sketched_bases
from multimode.solvers.truncation import truncate
from multimode.support.types import Array

Caps = Mapping[int, int | None]
"""For each mode to compress, the most vectors to keep; None leaves that to the error."""

SPARE = 8
"""The vectors that a sketch takes beyond the rank, to catch what its randomness would miss."""


@dataclass(frozen=True)
class Compression:
    """X ≈ `core` ×ₙ `bases`[n], for orthonormal bases.

    It is `clean` if every cut fell in a wide gap, so that iterating cannot improve on it.
    """

    core: Tensor
    bases: dict[int, Array]
    clean: bool = True

    def then(self, inner: Compression) -> Compression:
        """This compression, followed by one of its core."""
        products = {
            mode: self.bases[mode] @ basis if mode in self.bases else basis
            for mode, basis in inner.bases.items()
        }
        return Compression(inner.core, self.bases | products, self.clean and inner.clean)


def compress(
    tensor: Tensor, caps: Caps, allowance: Allowance, rng: np.random.Generator, spare: int = SPARE
) -> Compression:
    """A nearly best Tucker approximation: by sequential truncation, after a sketch if that pays."""
    if found := compress_at_gap(tensor, caps, allowance):
        return found
    first = _truncation_order(tensor, caps)[0]
    shrunk = tensor.nbytes // tensor.shape[first] * min(caps[first] or 32, tensor.shape[first])
    streams = tensor.resident or (
        tensor.fits(Gram((first,), tensor.shape)) and tensor.affords(shrunk)
    )
    start = None
    if tensor.ndim > 2 or not streams:
        start = sketch(tensor, caps, allowance, rng, spare, forced=not streams)
    start = start or Compression(tensor, {})
    return start.then(truncate_in_turn(start.core, caps, allowance))


def compress_at_gap(tensor: Tensor, caps: Caps, allowance: Allowance) -> Compression | None:
    """`compress` in two thin products with the data, if a sample shows a wide gap in one mode."""
    first = min(caps, key=lambda mode: (caps[mode] or 1) / tensor.shape[mode])
    others = {mode: cap for mode, cap in caps.items() if mode != first}
    trial = replace(allowance, steps=len(caps))
    rest = rough_cut(tensor, (first,), caps[first], trial) if others and tensor.ndim > 2 else None
    allowance.samples = trial.samples
    if rest is None:
        return None
    start = truncate_in_turn(rest, others, trial)
    start = replace(start, core=project(tensor, start.bases, always_keep=True))
    if allowance.error is not None:
        allowance.spent += _loss(tensor, start)
    return start.then(truncate_in_turn(start.core, caps, allowance))


def truncate_in_turn(tensor: Tensor, caps: Caps, allowance: Allowance) -> Compression:
    """The sequentially truncated HOSVD: each mode is cut in what the earlier ones left."""
    bases, clean = dict[int, Array](), True
    allowance.steps = len(caps)
    for mode in _truncation_order(tensor, caps):
        # Blocks of a lazy product span every mode cut so far. If they cannot, look at its source.
        seen = tensor if tensor.fits(Gram((mode,), tensor.shape)) else tensor.recipe()[1][0]
        kept = truncate(seen if bases else tensor, (mode,), caps[mode], allowance)
        bases[mode], clean = kept.vectors, clean and kept.clean_cut
        tensor = project(tensor, {mode: kept.vectors})
    return Compression(tensor, bases, clean)


def sketch(
    tensor: Tensor,
    caps: Caps,
    allowance: Allowance,
    rng: np.random.Generator,
    spare: int = SPARE,
    forced: bool = False,
) -> Compression | None:
    """A compression to somewhat more than `caps`, in three reads of any chunking.

    By error, the sketch is widened until it loses less than is allowed. The result is None unless
    the budget has room, and it is `forced` or pays.
    """
    limits = {
        mode: tensor.shape[mode] if cap is None else cap + spare for mode, cap in caps.items()
    }
    width = max(limits.values()) if allowance.error is None else 32
    while True:
        widths = {mode: min(limit, width) for mode, limit in limits.items()}
        widths = {mode: size for mode, size in widths.items() if size < tensor.shape[mode]}
        core_size = prod(widths.get(mode, size) for mode, size in enumerate(tensor.shape))
        if len(widths) < 2 or not (forced or sketch_pays(tensor, widths)):
            return None
        if not tensor.affords(core_size * tensor.dtype.itemsize):
            return None
        widest = all(size == limits[mode] for mode, size in widths.items())
        longest = max(tensor.shape[mode] / size for mode, size in widths.items())
        cheap = tensor.affords(int(4 * core_size * longest * tensor.dtype.itemsize))
        keep_one = cheap and len(caps) == tensor.ndim > 2
        bases = sketched_bases(tensor, widths, rng, None if widest else allowance.total, keep_one)
        if bases is not None:
            found = Compression(project(tensor, bases, always_keep=True), bases)
            lost = 0.0 if allowance.error is None else _loss(tensor, found)
            if widest or lost <= 0.95 * allowance.total():
                allowance.spent += lost
                return found
        elif widest:
            return None
        width *= 3


def sketch_pays(tensor: Tensor, widths: Mapping[int, int]) -> bool:
    """Whether two modes are so much longer than their sketch that Gram matrices cost more."""
    ratio = 5 if tensor.dtype.kind == "c" else 11  # a complex Gram matrix cannot use its symmetry
    return sum(tensor.shape[mode] > ratio * width for mode, width in widths.items()) >= 2


def project(tensor: Tensor, bases: Mapping[int, Array], always_keep: bool = False) -> Tensor:
    """`tensor` in the coordinates of `bases`: kept if that saves time, and lazy if not."""
    matrices = adjoints(bases)
    pending, operands = tensor.recipe()
    if isinstance(pending, ModeProducts) and not pending.matrices.keys() & matrices.keys():
        # As one product, blocks need not span the modes that the first one sums over.
        tensor, matrices = operands[0], {**pending.matrices, **matrices}
    product = tensor.map(ModeProducts(matrices))
    return product.persist() if always_keep else kept_if_small(product)


def kept_if_small(product: Tensor) -> Tensor:
    """A lazy `product`, persisted unless it is cheap to make again and nearly its source's size."""
    source = max(prod(leaf.shape) for leaf in product.view.leaves)
    worthwhile = not product.resident or product.size <= max(0.45 * source, 8 * SMALL)
    return product.persist() if worthwhile else product


def _truncation_order(tensor: Tensor, caps: Caps) -> list[int]:
    """The cheapest Gram matrix first; each cut makes the later ones cheaper still."""
    sides = {mode: min(tensor.shape[mode], tensor.size / tensor.shape[mode]) for mode in caps}
    return sorted(caps, key=sides.__getitem__)


def _loss(tensor: Tensor, found: Compression) -> float:
    """‖X − M‖², by Pythagoras unless rounding would drown the difference."""
    lost = tensor.squared_norm - found.core.squared_norm
    if lost >= 1e4 * tensor.eps * tensor.squared_norm:
        return lost
    return float(tensor.reduce(Residual(partial(expand, found.core.to_numpy(), found.bases))))
