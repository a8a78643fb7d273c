"""Running a pass on a `dask.distributed` cluster."""

from collections.abc import Callable, Hashable, Mapping
from importlib.metadata import version
from typing import Any

from multimode.backends.dask_graph import Graph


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
        return self.client.get(graph.nodes, graph.total(list(sizes)))

    def _check(self, workers: list[str]) -> None:
        """Refuse workers that could not unpickle our tasks, which they would report obscurely."""
        if not workers:
            return
        wanted = version("multimode")
        found = self.client.run(version, "multimode", workers=workers, on_error="return")
        for worker, theirs in found.items():
            if isinstance(theirs, ImportError | str) and theirs != wanted:
                has = f"has multimode {theirs}" if isinstance(theirs, str) else "lacks multimode"
                raise RuntimeError(f"The worker {worker} {has}; install version {wanted} there.")
        self._checked.update(workers)
