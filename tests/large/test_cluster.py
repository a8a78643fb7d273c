"""A real scheduler and two workers, each in a process of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import dask.array
import numpy as np
import pytest
import zarr
from distributed import Client
from planted import CountingStore, normal, planted

import multimode as mm

pytestmark = pytest.mark.xdist_group("cluster")

X = planted((64, 60, 56), 3, noise=0.05)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", str(folder / "scheduler.json")]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder)]
    with ExitStack() as stack:
        for role in (["scheduler", "--port", "0"], worker, worker):
            command = [sys.executable, "-m", "dask", *role, *local]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        connected = Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False)
        stack.enter_context(connected).wait_for_workers(2, timeout=60)
        yield connected


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.zarr"
    zarr.create_array(path, data=X, chunks=(16, 30, 56))
    return path


def bytes_between_workers(client):
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log)).values()
    return sum(transfer["total"] for log in logs for transfer in log)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("cp", {}),
        ("cp", {"solver": "als", "max_iter": 3, "tol": 0}),
        ("hosvd", {}),
        ("tucker", {}),
        ("tt", {}),
    ],
)
def test_every_method_gives_the_in_memory_answer(client, store, method, options):
    model = mm.decompose(store, method, 3, backend=mm.DaskBackend(client), **options)
    expected = mm.decompose(X, method, 3, **options)
    np.testing.assert_allclose(model.to_dense(), expected.to_dense(), atol=1e-7)


def test_the_regression_gives_the_in_memory_answer(client):
    rng = np.random.default_rng(0)
    inputs = normal(rng, (20000, 8))
    outputs = inputs @ planted((8, 5), 2) + normal(rng, (20000, 5))
    lazy = dask.array.from_array(inputs, chunks=(3000, 8))
    fitted = mm.ReducedRankRegression(backend=mm.DaskBackend(client)).fit(lazy, outputs)
    np.testing.assert_allclose(fitted.coef_, mm.ReducedRankRegression().fit(inputs, outputs).coef_)


def test_a_persisted_array_stays_where_it_is(client):
    array = client.persist(dask.array.from_array(X, chunks=(16, 30, 56)) + 0)
    client.compute(array.sum(), sync=True)
    before = bytes_between_workers(client)
    with client.as_current():
        model = mm.cp(array, 3, init=mm.cp(X, 3), max_iter=0, tol=0)
    assert model.report.relative_error == pytest.approx(mm.cp(X, 3).report.relative_error)
    assert bytes_between_workers(client) - before < X.nbytes / 4


def test_an_array_in_memory_is_spread_over_the_workers(client):
    model = mm.tucker(X, 3, backend=mm.DaskBackend(client))
    np.testing.assert_allclose(model.to_dense(), mm.tucker(X, 3).to_dense(), atol=1e-8)
    assert model.report.passes == 2


def test_blocks_grow_rather_than_swamp_the_scheduler(client):
    huge = CountingStore(np.broadcast_to(0.0, (10800,) * 3), (100, 100, 100))
    plan = mm.plan(huge, "cp", 16, backend=mm.DaskBackend(client, memory="8GB"))
    assert plan.n_blocks < 30_000
    assert plan.peak_bytes <= 8e9


def test_a_worker_that_lacks_the_file_says_so(client, tmp_path):
    np.save(tmp_path / "gone.npy", X)
    opened = mm.open(tmp_path / "gone.npy")
    (tmp_path / "gone.npy").unlink()
    with pytest.raises(OSError, match=r"gone\.npy"):
        mm.tt(opened, 3, backend=mm.DaskBackend(client))


def test_a_worker_that_lacks_the_package_says_so(client, monkeypatch):
    monkeypatch.setattr("multimode.backends.cluster.PACKAGE", "pytest-absent-package")
    monkeypatch.setattr("multimode.backends.cluster.installed", lambda: "1.0")
    with pytest.raises(RuntimeError, match=r"worker tcp://127\.0\.0\.1:\d+ lacks"):
        mm.tt(X, 3, backend=mm.DaskBackend(client))


def test_the_command_line_takes_a_scheduler(client, store):
    command = [sys.executable, "-m", "multimode", "decompose", store, "--rank", "3", "--json"]
    command += ["--scheduler", client.scheduler.address]
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert printed["relative_error"] == pytest.approx(mm.cp(X, 3).report.relative_error)


def test_a_fit_survives_the_death_of_a_worker(client, store):
    victim, options = (
        min(client.run(os.getpid).values()),
        {"solver": "als", "max_iter": 6, "tol": 0},
    )

    class Unlucky(mm.DaskBackend):
        passes = 0

        def visit(self, job, blocking, done):
            self.passes += 1

            def kill_once(count):
                if self.passes == 3:
                    self.passes += 1
                    os.kill(victim, signal.SIGKILL)
                done(count)

            return super().visit(job, blocking, kill_once)

    model = mm.cp(store, 3, backend=Unlucky(client), **options)
    np.testing.assert_allclose(model.to_dense(), mm.cp(X, 3, **options).to_dense(), atol=1e-8)
    assert len(client.nthreads()) == 1
