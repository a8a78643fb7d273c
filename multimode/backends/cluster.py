"""Running a pass on a `dask.distributed` cluster."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from importlib.metadata import version
from math import ceil
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from multimode.backends.dask_graph import FAN_IN, Graph
from multimode.sources import DaskSource, Source

PACKAGE = "multimode"

MILESTONES = 32
"""The most times that a pass reports its progress."""


class Cluster:
    """What `DaskBackend` needs from a `distributed.Client`."""

    def __init__(self, client: Any) -> None:
        if not hasattr(client, "scheduler_info"):
            raise TypeError(f"client={client!r}: give a distributed.Client.")
        self.client = client
        self._checked: set[str] = set()

    def threads(self) -> list[int]:
        """The number of threads of each worker. Waits for a first worker if there is none."""
        self.client.wait_for_workers(1)
        threads = self.client.nthreads()
        self._check(sorted(set(threads) - self._checked))
        return list(threads.values())

    def memory_limits(self) -> list[int]:
        """The memory limit of each worker that has one."""
        self.client.wait_for_workers(1)
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return [worker["memory_limit"] for worker in workers if worker["memory_limit"]]

    def run(self, graph: Graph, sizes: Mapping[Hashable, int], done: Callable[[int], None]) -> Any:
        """The sum of the results of the tasks in `sizes`, added up on the workers."""
        from distributed import as_completed

        # Waiting on the results themselves would keep them all, so wait on a tiny task after each.
        keys, step = list(sizes), max(ceil(len(sizes) / MILESTONES), FAN_IN)
        groups = [keys[at : at + step] for at in range(0, len(keys), step)]
        sums = [graph.total(group) for group in groups]
        milestones = {
            graph.task(f"done-{graph.name}", _nothing, TaskRef(key)): sum(sizes[k] for k in group)
            for group, key in zip(groups, sums, strict=True)
        }
        root = graph.total(sums)
        total, *futures = self.client.get(graph.nodes, [root, *milestones], sync=False)
        try:
            for future in as_completed(futures, self.client.loop):
                if future.status != "finished":
                    future.result()  # raises at once, rather than after the other blocks
                done(milestones[future.key])
            return total.result()
        finally:
            for future in (total, *futures):
                future.release()

    def upload(self, source: Source, chunk_bytes: int) -> DaskSource:
        """An array in this process's memory, spread over the workers.

        It is persisted rather than scattered, so that the scheduler can rebuild a lost chunk.
        """
        import dask.array

        if isinstance(source, DaskSource):
            array = source.array
        else:
            limit = min(chunk_bytes, source.nbytes // (4 * sum(self.threads())))
            chunks = dask.array.core.normalize_chunks("auto", source.shape, limit, source.dtype)
            array = dask.array.from_array(np.asarray(source), chunks, name=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # as it must, once
            return DaskSource(self.client.persist(array.map_blocks(np.ascontiguousarray)))

    def _check(self, workers: list[str]) -> None:
        """Refuse workers that could not unpickle our tasks, which they would report obscurely."""
        if not workers:
            return
        wanted = installed()
        found = self.client.run(version, PACKAGE, workers=workers, on_error="return")
        for worker, theirs in found.items():
            if isinstance(theirs, ImportError | str) and theirs != wanted:
                has = f"has multimode {theirs}" if isinstance(theirs, str) else "lacks multimode"
                raise RuntimeError(f"The worker {worker} {has}; install version {wanted} there.")
        self._checked.update(workers)


def installed() -> str:
    """The version of the package in this process."""
    return version(PACKAGE)


def _nothing(_: Any) -> None:
    return None
