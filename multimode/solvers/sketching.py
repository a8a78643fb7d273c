"""Finding the dominant subspace of every mode at once, in two reads of any chunking."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from multimode.backends import NUMPY, Tensor
from multimode.kernels.blocks import cheapest_order, unfolding
from multimode.kernels.mttkrp import AllMttkrps
from multimode.kernels.projections import AllButOne
from multimode.solvers.linalg import adjoints, double, gaussian, orthonormal
from multimode.support.types import Array


def sketched_bases(
    tensor: Tensor,
    widths: Mapping[int, int],
    rng: np.random.Generator,
    tolerable: Callable[[], float] | None = None,
    keep_one: bool = False,
) -> dict[int, Array] | None:
    """For each mode in `widths`, an orthonormal basis with that many columns.

    With `keep_one`, one mode is left out, which halves the work of the second read; the caller
    finds its basis in what the others leave.

    The result is None if the budget lacks room, or if the first read shows that the bases would
    lose a squared norm far above the `tolerable`.
    """
    width = max(widths.values())
    # A long mode that is not wanted gets a basis too, to keep the second read's results small.
    probes = {mode: width for mode, size in enumerate(tensor.shape) if size > 2 * width}
    sizes = {**probes, **widths}
    outline = {mode: np.empty((size, tensor.shape[mode])) for mode, size in sizes.items()}
    first = cheapest_order({mode: matrix.shape for mode, matrix in outline.items()})[0]
    wanted = [mode for mode in widths if not (keep_one and mode == first)]
    if not tensor.fits(AllButOne(outline, wanted, tensor.shape)):
        return None

    # First read: each unfolding times a Khatri-Rao product of random matrices.
    random = [gaussian(rng, (size, width), tensor.dtype) for size in tensor.shape]
    sketches = tensor.reduce(AllMttkrps(random))
    rough = {mode: np.linalg.qr(double(sketches[mode][:size]).T) for mode, size in sizes.items()}
    # What the last few columns add to the earlier ones is a sample of what the basis misses.
    missed = max(np.mean(np.abs(rough[mode].R.diagonal()[-4:]) ** 2) for mode in widths)
    if tolerable and missed > 10 * tolerable():
        return None

    # Second read: the other modes' bases filter out most of the noise, as in a step of HOOI.
    bases = {mode: factors.Q for mode, factors in rough.items()}
    filtered = tensor.reduce(AllButOne(adjoints(bases), wanted, tensor.shape))
    return {
        mode: _dominant(unfolding(NUMPY, double(filtered.pop(mode)), (mode,)), bases[mode])
        for mode in wanted
    }


def _dominant(matrix: Array, basis: Array) -> Array:
    """`basis` after two steps of subspace iteration towards `matrix`'s left singular vectors."""
    for _ in range(2):
        right = orthonormal((basis.conj().T @ matrix).conj().T)
        basis = orthonormal(matrix @ right, basis.shape[1])
    return basis
