"""Worker processes on this machine: their speed-up, and what a pass asks of the scheduler."""

from contextlib import contextmanager
from functools import partial

import dask.array
from distributed import Client, LocalCluster

import multimode as mm
from benchmarks.harness import measure
from benchmarks.out_of_core import RANK, write_planted


def run(bench):
    if not bench.wants("Cluster"):
        return
    with bench.scratch() as folder:
        write_planted(bench.rng(), path := folder / "data.npy", bench.shape(500, 500, 500))
        seconds = {}
        for count in (1, 2):
            with workers(count) as client:
                fit = partial(mm.cp, path, RANK, backend=mm.DaskBackend(client))
                fit()
                seconds[count] = min(measure(fit).seconds for _ in range(2))
                if count == 2:
                    traffic(bench, client, fit)
                    scheduling(bench, client)
    bench.check("Cluster", "CP, 1 GB, two workers", seconds[1] / seconds[2], "× one", at_least=1.7)


@contextmanager
def workers(count):
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(n_workers=count, threads_per_worker=1, **local)
    with cluster, Client(cluster) as client:
        yield client


def totals(client):
    """The tasks that the workers have run, and the bytes that they have sent."""

    def own(dask_worker):
        return dask_worker.state.executed_count, dask_worker.transfer_outgoing_bytes_total

    return [sum(counts) for counts in zip(*client.run(own).values(), strict=True)]


def traffic(bench, client, fit):
    before, passes, after = totals(client), fit().report.passes, totals(client)
    case = "CP, 1 GB, each pass"
    bench.note("Cluster", case, (after[0] - before[0]) / passes, "tasks")
    bench.note("Cluster", case, (after[1] - before[1]) / passes / 1e6, "MB sent")


def scheduling(bench, client):
    """Blocks so small that nothing counts but making and scheduling their tasks."""
    array = client.persist(dask.array.ones((64, 64, 64), chunks=4) + 1)
    norm = partial(mm.norm, array, backend=mm.DaskBackend(client))
    norm()
    rate = array.npartitions / measure(norm).seconds
    bench.note("Cluster", "4096 tiny blocks", rate, "blocks a second")
