"""Blocks as Dask tasks, on local threads or on a cluster, within a memory budget."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import dask.threaded
import numpy as np
from dask.task_spec import TaskRef
from dask.utils import parse_bytes

from multimode.backends.base import Backend
from multimode.backends.cluster import Cluster
from multimode.backends.dask_graph import FAN_IN, Graph
from multimode.backends.job import Job
from multimode.backends.kernel import Assemble, SquaredNorm
from multimode.backends.monitor import Monitor
from multimode.backends.numpy_backend import NUMPY, NumPyBackend
from multimode.backends.planner import READ_BYTES, Blocking, BudgetError, Planner
from multimode.backends.scratch import CopyTo, ScratchSource
from multimode.backends.tensor import Tensor
from multimode.backends.views import Call
from multimode.sources import DaskSource, Source
from multimode.support.files import StrPath
from multimode.support.memory import TooLargeError, available_memory
from multimode.support.text import format_bytes, format_shape
from multimode.support.types import Array, extents

MOST_BLOCKS = 10**6

CLUSTER_BLOCKS = 20_000
"""The blocks in a pass beyond which they grow, if memory allows, to spare the scheduler."""

JOINED_BYTES = 2**21
"""The block that small chunks are joined into, since a task costs more than their copy."""

TRAVELS_WITH_JOB = 2**20
"""Bytes up to which an array is sent to a cluster with each pass, rather than kept there."""


class DaskBackend(NumPyBackend):
    """Computes with Dask, and never holds the tensor whole.

    Parameters
    ----------
    client
        A `distributed.Client`. By default the current one, or local threads if there is none.
    memory
        The most that a fit may add to the resident memory of each process, in bytes or as text
        such as ``"2GB"``. By default half of what is available, here and on each worker.
    scratch
        The folder for an uncompressed copy of the data, should a step need blocks that cut across
        its chunks and the budget not hold them. By default the system's temporary folder.
    """

    name = "dask"
    loads_files = False

    def __init__(
        self, client: Any = None, memory: int | str | None = None, scratch: StrPath | None = None
    ) -> None:
        super().__init__()
        self.scratch = scratch
        client = _current_client() if client is None else client
        self.cluster = None if client is None else Cluster(client)
        self._memory = None if memory is None else parse_memory(memory)

    @cached_property
    def memory(self) -> int:
        if self._memory is not None:
            return self._memory
        on_workers = self.cluster.memory_limits() if self.cluster else []
        return min([available_memory(), *on_workers]) // 2

    def memory_for(self, nbytes: float) -> int:
        return self.memory

    @property
    def ops(self) -> Backend:
        return NUMPY

    def persist(self, tensor: Tensor) -> Tensor:
        return tensor.local(tensor.to_numpy())

    def least_memory(self, call: Call) -> float:
        planner = self._planner(call)
        if self.cluster or planner.least_memory() <= self.memory:
            return planner.least_memory()
        copies = (self._planner(Call(SquaredNorm(), [leaf])) for leaf in call.leaves)
        uncut = replace(planner, follows_chunks=False)
        return min(planner.least_memory(), max(one.least_memory() for one in (uncut, *copies)))

    def visit(self, job: Job, blocking: Blocking, done: Callable[[int], None]) -> Iterator[Any]:
        graph = Graph(job)
        tasks = blocking.tasks()
        if self.cluster is not None:
            yield self.cluster.run(graph, {graph.visit(task): len(task) for task in tasks}, done)
            return

        def finished(key: Hashable, *_: Any) -> None:
            done(wave.get(key, 0))

        # The scheduler keeps every result that it is asked for, so ask for as many as fit.
        # With a pool of our own, no task outlives an error or an interruption.
        step = blocking.waiting - blocking.waiting % blocking.workers  # so that none is idle
        with ThreadPoolExecutor(blocking.workers) as pool:
            for at in range(0, len(tasks), step):
                wave = {graph.visit(task): len(task) for task in tasks[at : at + step]}
                nodes, callbacks = graph.take(list(wave)), [(None, None, None, finished, None)]
                yield from dask.threaded.get(nodes, list(wave), pool=pool, callbacks=callbacks)

    def collect(self, tensor: Tensor) -> Any:
        """`tensor` as a lazy Dask array."""
        import dask.array

        transform, operands = tensor.recipe()
        call = Call(Assemble(transform, tensor.shape), [operand.view for operand in operands])
        graph = Graph(Job(call, self.ops))
        terms: dict[tuple[int, ...], list[Hashable]] = defaultdict(list)
        lengths: list[dict[int, int]] = [{} for _ in tensor.shape]
        blocking = self.blocking(call, False)
        if blocking.n_blocks > MOST_BLOCKS:
            raise TooLargeError(
                f"The result would take {format_bytes(tensor.nbytes)}, from more blocks than a "
                "Dask graph can hold. Keep it in factored form, or work on a part at a time."
            )
        for block in (block for task in blocking.tasks() for block in task):
            ranges = transform.output_ranges(block)
            terms[tuple(span.start for span in ranges)].append(graph.visit([block]))
            for known, span, length in zip(lengths, ranges, extents(ranges), strict=True):
                known[span.start] = length
        name = f"collect-{graph.name}"
        indices = [{start: index for index, start in enumerate(sorted(known))} for known in lengths]
        for starts, keys in terms.items():
            index = (known[start] for known, start in zip(indices, starts, strict=True))
            graph.task(name, _values, TaskRef(graph.total(keys)), index=tuple(index))
        chunks = tuple(tuple(known[start] for start in sorted(known)) for known in lengths)
        meta = np.empty((0,) * tensor.ndim, tensor.dtype)
        return dask.array.Array(graph.nodes, name, chunks, meta=meta)

    def _planner(self, call: Call, keeps_result: bool = True) -> Planner:
        # Joining chunks copies them, and on a cluster moves a Dask array's between workers.
        in_place = any(isinstance(leaf.source, DaskSource) for leaf in call.leaves)
        if self.cluster is None:
            planner = super()._planner(call, keeps_result)
            apart = in_place or any(_has_large_chunks(leaf.source) for leaf in call.leaves)
            if apart and call.kernel.block_bytes <= READ_BYTES:
                planner.fewest_blocks = planner.input_bytes(call.shape) // JOINED_BYTES
            return planner
        threads = self.cluster.threads()
        return Planner(
            *(call, self.memory, max(threads), keeps_result),
            fewest_workers=max(threads),
            fewest_blocks=prod(call.shape) if in_place else 4 * sum(threads),
            least_bytes=prod(call.shape) * call.itemsize // CLUSTER_BLOCKS,
            results_held=2 * FAN_IN,
        )

    def _is_one_block(self, call: Call) -> bool:
        return False

    def _run(self, job: Job, monitor: Monitor) -> Any:
        for leaf in job.call.leaves:
            if self.cluster and leaf.source.resident and leaf.source.nbytes > TRAVELS_WITH_JOB:
                monitor.relocate(leaf, self.cluster.upload(leaf.source, self.memory // 32))
        if not self.fits(job.call):
            self._spill(job.call, monitor)
        return super()._run(job, monitor)

    def _spill(self, call: Call, monitor: Monitor) -> None:
        """Copy to scratch the operands whose chunks are too large to span the kernel's modes."""
        if (needed := self.least_memory(call)) > self.memory:
            block = format_shape(self._planner(call).smallest)
            raise BudgetError(self.memory, needed, f"a step needs blocks of {block}")
        for leaf in call.leaves:
            if leaf.source.chunks:
                scratch = ScratchSource(leaf, self.scratch)
                monitor.releases.append(scratch.close)
                super()._run(Job(Call(CopyTo(scratch), [leaf]), self.ops), monitor)
                monitor.passes += monitor.reads_data(leaf)
                monitor.relocate(leaf, scratch)


def parse_memory(memory: int | str) -> int:
    """A budget in bytes, from a number or from text such as ``"2GB"``."""
    try:
        size = int(parse_bytes(memory))
    except (ValueError, AttributeError, OverflowError):
        size = 0
    if size <= 1:
        raise ValueError(f'memory={memory!r}: give a number of bytes, or a size such as "2GB".')
    return size


def _has_large_chunks(source: Source) -> bool:
    entries = prod(map(max, source.chunks)) if source.chunks else 0
    return entries * source.dtype.itemsize >= 2 * JOINED_BYTES


def _values(result: Any) -> Array:
    parts, _ = result
    (part,) = parts.values()
    return np.asarray(part.values)


def _current_client() -> Any:
    if "distributed" not in sys.modules:  # then there is none, and importing it is slow
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None
