"""Choosing a backend, and putting data on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from multimode import registry
from multimode.backends.base import Backend
from multimode.backends.engines import ENGINE_OF
from multimode.backends.monitor import Monitor
from multimode.backends.numpy_backend import NUMPY
from multimode.backends.tensor import Tensor
from multimode.backends.views import Stored, working_dtype
from multimode.sources import ArraySource, DaskSource, ForeignSource, Source, TiledSource, as_source
from multimode.support.memory import ALWAYS_FITS, available_memory
from multimode.support.text import format_bytes
from multimode.support.types import full_ranges

BackendLike = Backend | str

LOADED_SHARE = 0.4
"""The share of the available memory that a file may take once loaded, leaving room to work."""


class Choice(NamedTuple):
    backend: Backend
    reason: str


def choose(backend: BackendLike, sources: Sequence[Source]) -> Choice:
    """The backend that `backend` names; for ``"auto"``, the one that suits `sources`."""
    if isinstance(backend, Backend):
        return Choice(backend.beside(sources), "it was asked for")
    if not isinstance(backend, str):
        raise TypeError(f'backend={backend!r}: give a name such as "dask", or a Backend.')
    libraries = [source.library for source in sources if isinstance(source, ForeignSource)]
    engine = next((ENGINE_OF[library] for library in libraries if library in ENGINE_OF), None)
    name, reason = _suited(sources, engine) if backend == "auto" else (backend, "it was asked for")
    if name == "numpy":
        return Choice(NUMPY, reason)
    if name == "tensorly" and engine:
        name = f"tensorly:{engine}"
    name, *arguments = name.split(":", 1)
    return Choice(registry.backends.load(name)(*arguments).beside(sources), reason)


def as_tensors(
    *data: Any, backend: BackendLike = "auto", dtype: Any = None, progress: bool | None = None
) -> list[Tensor]:
    """Arrays, files or sources as tensors of one backend, without reading them.

    They are cast, block by block, to `dtype` or else each to its own floating-point type. Their
    shared `monitor` counts the reads of the first.
    """
    sources = [as_source(item) for item in data]
    chosen = choose(backend, sources).backend
    monitor = Monitor(progress=progress, source=sources[0])
    return [Tensor(Stored(source, dtype), chosen, monitor, source.labels) for source in sources]


def loaded(tensor: Tensor) -> Tensor:
    """One of `as_tensors`' results, read into memory if its backend does that for many passes."""
    (leaf,) = tensor.view.leaves
    source, monitor = leaf.source, tensor.monitor
    if not is_loaded(tensor):
        return tensor
    held = ArraySource(source.read(full_ranges(source.shape)), source.labels, source.name)
    if monitor.source is source:
        monitor.source = held
    return tensor.replace(view=Stored(held, tensor.dtype))


def is_loaded(tensor: Tensor) -> bool:
    """Whether `loaded` reads `tensor` into memory."""
    sources = [leaf.source for leaf in tensor.view.leaves]
    return not tensor.resident and tensor.backend.loads_files and fits_in_memory(sources)


def fits_in_memory(sources: Sequence[Source]) -> bool:
    """Whether the sources that are not in memory could be loaded, with room to work."""
    size = _stored_bytes(sources)
    return size <= ALWAYS_FITS or size <= LOADED_SHARE * available_memory()


def _suited(sources: Sequence[Source], engine: str | None) -> tuple[str, str]:
    if any(isinstance(source, DaskSource | TiledSource) for source in sources):
        return "dask", "the data is a Dask array"
    if engine:
        return "tensorly", f"the data is a {engine} tensor, and stays on its device"
    if all(source.resident for source in sources):
        return "numpy", "the data is in memory"
    size = format_bytes(_stored_bytes(sources))
    if fits_in_memory(sources):
        return "numpy", f"the data ({size}) fits in memory with room to work"
    return "dask", f"the data ({size}) leaves no room to work in {format_bytes(available_memory())}"


def _stored_bytes(sources: Sequence[Source]) -> int:
    return sum(
        source.nbytes // source.dtype.itemsize * working_dtype(source.dtype).itemsize
        for source in sources
        if not source.resident
    )
