"""What a fit will take, worked out before it starts: shown by `plan`, and held to the budget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from multimode import registry
from multimode.backends import BackendLike, as_tensors, choose
from multimode.backends.choice import is_loaded
from multimode.backends.kernel import SquaredNorm
from multimode.backends.views import Call
from multimode.decompositions.arguments import bind, split_options
from multimode.decompositions.forecasts import check_budget
from multimode.decompositions.preparing import check_shape
from multimode.decompositions.traits import traits
from multimode.sources import as_source
from multimode.support.text import format_bytes, format_shape
from multimode.support.types import Shape


@dataclass(frozen=True)
class Plan:
    """How a fit to complete data would run.

    Attributes
    ----------
    backend, reason
        The backend, and why it was chosen.
    block_shape, n_blocks, workers
        How the first pass is cut, and how many blocks each process works on at once.
    budget, peak_bytes
        The memory that the fit may add to each process, and a bound on what it does add.
    reads, most_reads
        The passes over data with a clear rank, and a bound for any data.

    A figure is None where it is unknown.
    """

    method: str
    shape: Shape
    dtype: str
    nbytes: int
    backend: str
    reason: str
    block_shape: Shape
    n_blocks: int
    workers: int
    budget: int
    peak_bytes: int | None
    reads: int | None
    most_reads: int | None

    def __str__(self) -> str:
        peak = "unknown" if self.peak_bytes is None else f"up to {format_bytes(self.peak_bytes)}"
        reads = "unknown" if self.reads is None else str(self.reads)
        if self.reads is not None and self.most_reads != self.reads:
            harder = f"at most {self.most_reads}" if self.most_reads else "more if not"
            reads += f" if the data has a clear rank; {harder}"
        block = format_shape(self.block_shape)
        rows = {
            "method": self.method,
            "data": f"{format_shape(self.shape)} {self.dtype}, {format_bytes(self.nbytes)}",
            "backend": f"{self.backend}, because {self.reason}",
            "blocks": f"{self.n_blocks} of {block}, {self.workers} at a time",
            "memory": f"{peak}, of a budget of {format_bytes(self.budget)}",
            "reads": reads,
        }
        return "\n".join(f"{name:<9}{text}" for name, text in rows.items())

    __repr__ = __str__


def plan(
    X: Any, method: str = "cp", *arguments: Any, backend: BackendLike = "auto", **options: Any
) -> Plan:
    """How ``decompose(X, method, ...)`` would run, without reading any of `X`.

    A memory budget that the fit would refuse is refused here too.
    """
    function: Callable[..., Any] = registry.decompositions.load(method)
    extra_reads = options.pop("checkpoint", None) is not None
    seed = options.pop("random_state", 0)
    settings = bind(method, function, arguments, split_options(options)[1], seed)
    source = as_source(X)
    chosen, reason = choose(backend, [source])
    (tensor,) = as_tensors(source, backend=chosen)
    check_shape(tensor)
    predict = traits.of(function).forecast
    forecast = predict(tensor, **settings) if predict else None
    peak = reads = most_reads = None
    if forecast:
        check_budget(tensor, forecast)
        peak = forecast.peak_bytes(tensor) + is_loaded(tensor) * source.nbytes
        reads = forecast.reads + extra_reads
        most_reads = forecast.most_reads and forecast.most_reads + extra_reads
    first = forecast.kernels[0] if forecast else SquaredNorm()
    blocking = chosen.blocking(Call(first if tensor.fits(first) else SquaredNorm(), [tensor.view]))
    return Plan(
        method=method,
        shape=source.shape,
        dtype=str(source.dtype),
        nbytes=source.nbytes,
        backend=chosen.name,
        reason=reason,
        block_shape=blocking.block_shape,
        n_blocks=blocking.n_blocks,
        workers=blocking.workers,
        budget=chosen.memory,
        peak_bytes=peak,
        reads=reads,
        most_reads=most_reads,
    )
