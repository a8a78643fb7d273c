"""What the built-in decompositions expect to need, for `plan` and for the memory budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from multimode.backends import Kernel, Tensor
from multimode.backends.planner import PASS_SHARE, BudgetError
from multimode.backends.views import Call
from multimode.kernels.gram import Gram, GramTimes
from multimode.kernels.mttkrp import AllMttkrps
from multimode.kernels.projections import AllButOne
from multimode.solvers.compression import SPARE, sketch_pays
from multimode.solvers.limits import bond_caps, chosen_modes, mode_caps
from multimode.solvers.shortening import long_mode
from multimode.solvers.truncation import prefers_krylov
from multimode.support.checks import check_count
from multimode.support.text import format_bytes
from multimode.support.types import Array


@dataclass(frozen=True)
class Forecast:
    """What a fit to complete data needs.

    Attributes
    ----------
    kernels
        Its most demanding passes over the data, in order.
    kept_bytes
        The most that it holds beside a pass.
    model_bytes
        The size of the model, or a lower bound if `error=` decides that.
    reads, most_reads
        Its passes over data with a clear rank; and over any data, if that has a bound.
    """

    kernels: Sequence[Kernel]
    kept_bytes: int
    model_bytes: int
    reads: int
    most_reads: int | None = None

    def least_memory(self, tensor: Tensor) -> float:
        """The smallest budget in which the fit can run."""
        passes = (tensor.backend.least_memory(Call(k, [tensor.view])) for k in self.kernels)
        # Putting the model in its canonical form copies it.
        return max(*passes, self.kept_bytes / (1 - PASS_SHARE), 2.5 * self.model_bytes)

    def peak_bytes(self, tensor: Tensor) -> int:
        """A bound on the memory that the fit adds."""
        backend, calls = tensor.backend, [Call(k, [tensor.view]) for k in self.kernels]
        if not all(map(backend.fits, calls)):
            return backend.memory
        passes = max(backend.blocking(call).peak_bytes for call in calls)
        # Intermediates are kept where there is room: under half the tensor, and less after that.
        room = (1 - PASS_SHARE) * backend.memory
        kept = max(self.kept_bytes, min(self.kept_bytes + 0.7 * tensor.nbytes, room))
        return int(max(passes + kept, 2.5 * self.model_bytes))


def check_budget(tensor: Tensor, forecast: Forecast) -> None:
    """Refuse a fit that cannot keep within the backend's memory."""
    needed, memory = forecast.least_memory(tensor), tensor.backend.memory
    if needed > memory:
        reason = f"the model takes {format_bytes(forecast.model_bytes)}, and the fit needs room"
        raise BudgetError(memory, needed, f"{reason} for its blocks and intermediates")


def forecast_cp(
    tensor: Tensor, rank: int, solver: str, init: Any, max_iter: int, **_: Any
) -> Forecast:
    rank = check_count("rank", rank)
    model = _bytes(tensor, rank * sum(tensor.shape))
    gradient = AllMttkrps([_outline(size, rank) for size in tensor.shape])
    if solver == "als":
        kept = 6 * model + _bytes(tensor, rank * min(_halves(tensor)))
        return Forecast(
            [gradient], kept, model, (1 + tensor.resident) * min(max_iter, 20) + 1, 2 * max_iter + 2
        )
    if init is not None:
        return Forecast([gradient], 9 * model, model, min(max_iter, 10) + 3, max_iter + 4)
    start = _compression(tensor, dict.fromkeys(range(tensor.ndim), rank + 2), model)
    if long_mode(tensor) is not None:
        return start
    kept = max(start.kept_bytes, 9 * model)
    return Forecast([*start.kernels, gradient], kept, model, start.reads + 2)


def forecast_tucker(tensor: Tensor, rank: Any, modes: Any, **_: Any) -> Forecast:
    caps = mode_caps(rank, chosen_modes(modes, tensor), tensor.shape)
    return _compression(tensor, caps, _tucker_bytes(tensor, caps))


def forecast_hosvd(tensor: Tensor, rank: Any, error: Any, **_: Any) -> Forecast:
    full = tensor.shape if rank is None and error is None else rank
    caps = mode_caps(full, range(tensor.ndim), tensor.shape)
    kernels = [_gram(tensor, mode, cap) for mode, cap in caps.items()]
    model, tall = _tucker_bytes(tensor, caps), max(tensor.shape) ** 2 > tensor.size
    kept = model + max(_solving_bytes(tensor, kernel) for kernel in kernels)
    most = None if any(isinstance(k, GramTimes) for k in kernels) else 2 * tensor.ndim + 2 + tall
    return Forecast(kernels, kept, model, tensor.ndim + 1 + tall, most)


def forecast_tt(tensor: Tensor, rank: Any, **_: Any) -> Forecast:
    caps = bond_caps(rank, tensor.shape)
    ranks = [1, *(cap or 1 for cap in caps), 1]
    sizes = zip(ranks, tensor.shape, ranks[1:], strict=False)
    model = _bytes(tensor, sum(map(prod, sizes)))
    if sketched := _sketch(tensor, {0: caps[0], tensor.ndim - 1: caps[-1]}, model):
        return sketched
    first = _gram(tensor, 0, caps[0])
    return Forecast([first], model + _solving_bytes(tensor, first), model, 3)


def _compression(tensor: Tensor, caps: dict[int, int | None], model: int) -> Forecast:
    mode = long_mode(tensor)
    if mode is None or mode not in caps:
        if sketched := _sketch(tensor, caps, model):
            return sketched
        mode = min(caps, key=lambda m: min(tensor.shape[m], tensor.size / tensor.shape[m]))
    first = _gram(tensor, mode, caps[mode])
    core = prod(min(size, caps.get(m, size) or 1) for m, size in enumerate(tensor.shape))
    kept = 2 * _bytes(tensor, core) + _solving_bytes(tensor, first)
    shrunk = tensor.nbytes // tensor.shape[mode] * (caps[mode] or 1)
    return Forecast([first], kept, model, 2 if tensor.affords(shrunk) else 3)


def _sketch(tensor: Tensor, caps: dict[int, int | None], model: int) -> Forecast | None:
    """The forecast for a fit that starts with a sketch, if this one does."""
    width = max(32 if cap is None else cap + SPARE for cap in caps.values())
    if tensor.ndim == 2 or not sketch_pays(tensor, dict.fromkeys(caps, width)):
        return None
    bases = {m: _outline(width, size) for m, size in enumerate(tensor.shape) if size > width}
    kernels = [
        AllMttkrps([_outline(size, width) for size in tensor.shape]),
        AllButOne(bases, [mode for mode in caps if mode in bases], tensor.shape),
    ]
    core = prod(min(size, width) if m in caps else size for m, size in enumerate(tensor.shape))
    kept = _bytes(tensor, 3 * core + 4 * width * sum(tensor.shape))
    return Forecast(kernels, kept, model, 3)


def _gram(tensor: Tensor, mode: int, cap: int | None) -> Gram | GramTimes:
    """The kernel that finds the leading vectors of `mode`."""
    tall = tensor.shape[mode] ** 2 > tensor.size
    gram = Gram(tuple(m for m in range(tensor.ndim) if (m != mode) == tall), tensor.shape)
    if prefers_krylov(tensor, gram.rows, cap or 1):
        return GramTimes(gram.whole, _outline(gram.rows, (cap or 24) + SPARE))
    return gram


def _solving_bytes(tensor: Tensor, kernel: Gram | GramTimes) -> int:
    """What the eigenvectors take to find, once the kernel has run."""
    return _bytes(tensor, (4 if isinstance(kernel, Gram) else 16) * kernel.result_size(()))


def _tucker_bytes(tensor: Tensor, caps: dict[int, int | None]) -> int:
    ranks = {mode: cap or 1 for mode, cap in caps.items()}
    core = prod(ranks.get(mode, size) for mode, size in enumerate(tensor.shape))
    return _bytes(tensor, core + sum(tensor.shape[mode] * rank for mode, rank in ranks.items()))


def _halves(tensor: Tensor) -> list[int]:
    return [prod(tensor.shape[:at]) + prod(tensor.shape[at:]) for at in range(1, tensor.ndim)]


def _bytes(tensor: Tensor, entries: int) -> int:
    """The size of small arrays, which are in double precision."""
    return entries * (16 if tensor.dtype.kind == "c" else 8)


def _outline(*shape: int) -> Array:
    """A matrix that has a shape but takes no memory."""
    return np.broadcast_to(0.0, shape)
