"""Tucker for complete data: sequential truncation, then higher-order orthogonal iteration."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from multimode.backends import NUMPY, Tensor
from multimode.decompositions.accuracy import relative
from multimode.kernels.blocks import multiply
from multimode.models import Report, Tucker
from multimode.solvers.compression import Caps, Compression, compress, project, truncate_in_turn
from multimode.solvers.driver import iterate
from multimode.solvers.limits import Allowance
from multimode.solvers.linalg import double, qr
from multimode.solvers.shortening import long_mode, shorten
from multimode.solvers.truncation import truncate


def fit_orthogonal(
    tensor: Tensor,
    caps: Caps,
    error: float | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> Tucker:
    """The Tucker model of the modes in `caps`, within those ranks and, if it can be, `error`."""
    allowance = Allowance(error, lambda: tensor.squared_norm)
    mode = long_mode(tensor)
    if mode is not None and mode in caps:
        short = shorten(tensor, mode, caps[mode], replace(allowance, steps=len(caps)))
        model = fit_orthogonal(short.small, caps, error, max_iter, tol, rng)
        basis, correction = qr(double(short.lengthen(model.matrices[mode])))
        factors = [basis if at == mode else factor for at, factor in enumerate(model.factors)]
        return model.replace(core=multiply(NUMPY, model.core, correction, mode), factors=factors)

    found = compress(tensor, caps, allowance, rng)
    met = error is not None and allowance.spent <= allowance.total()
    if met and allowance.spent < 0.9 * allowance.total() and found.core.size <= tensor.size // 4:
        # The first modes were cut warily, not knowing how little the later ones would need.
        found = found.then(truncate_in_turn(found.core, caps, allowance))
    if max_iter and not (tol and (met or found.clean)):
        found = refine(tensor, found, max_iter, tol)
    core = found.core.to_numpy()
    report = Report(_error(tensor, replace(found, core=tensor.local(core))))
    return Tucker(core, [found.bases.get(mode) for mode in range(tensor.ndim)], report=report)


def refine(tensor: Tensor, start: Compression, max_iter: int, tol: float) -> Compression:
    """HOOI: each basis in turn becomes the best one, given the others."""

    def sweep(before: Compression) -> tuple[Compression, float, float]:
        bases = dict(before.bases)

        def descend(partial: Tensor, modes: list[int]) -> Tensor:
            """Update `modes`, given the tensor projected along all the others, on a tree."""
            if len(modes) == 1:
                rank, exact = bases[modes[0]].shape[1], Allowance(None, float, samples=False)
                bases[modes[0]] = truncate(partial, (modes[0],), rank, exact).vectors
                return partial
            first, second = modes[: len(modes) // 2], modes[len(modes) // 2 :]
            descend(project(partial, {mode: bases[mode] for mode in second}), first)
            return descend(project(partial, {mode: bases[mode] for mode in first}), second)

        *_, last = modes = sorted(bases)
        after = Compression(project(descend(tensor, modes), {last: bases[last]}), bases)
        error = _error(tensor, after)
        gain = _error(tensor, before) ** 2 - error**2 - 10 * tensor.eps
        return after, error, gain / max(error**2, tensor.eps)

    return iterate(tensor, sweep, start, max_iter=max_iter, tol=tol)


def _error(tensor: Tensor, found: Compression) -> float:
    kept = found.core.squared_norm
    return relative(tensor.squared_norm - kept, tensor)
