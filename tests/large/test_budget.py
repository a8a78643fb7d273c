"""Reads and memory out of core."""

import re
import tracemalloc

import dask.array
import numpy as np
import pytest
from planted import CountingStore, error_of, planted

import multimode as mm
from multimode.backends.planner import BudgetError

SHAPE = (150, 140, 130)
CHUNKS = {
    "cubes": (25, 25, 25),
    "slabs 0": (2, 140, 130),
    "slabs 1": (150, 2, 130),
    "slabs 2": (150, 140, 2),
    "uneven": (37, 11, 48),
    "tiny": (4, 4, 4),
}


@pytest.fixture(scope="module")
def X():
    return planted(SHAPE, 3, noise=0.01)


def traced(call):
    """The result of `call`, and the most bytes that it held."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module", autouse=True)
def imported():
    """Loading a library is no part of a fit."""
    for method in ("cp", "tucker", "tt"):
        mm.decompose(np.ones((4, 4, 4)), method, 1, backend="dask")


@pytest.mark.parametrize("chunk", CHUNKS.values(), ids=CHUNKS)
@pytest.mark.parametrize(
    ("method", "options", "reads"),
    [
        ("cp", {"rank": 3}, 6),
        ("tucker", {"rank": 3}, 3),
        ("tt", {"rank": 3}, 3),
        ("tucker", {"error": 0.02}, 4),
        ("tt", {"error": 0.02}, 4),
        ("hosvd", {"rank": 3}, 5),
    ],
)
def test_few_reads_within_the_budget(X, chunk, method, options, reads):
    store, backend = CountingStore(X, chunk), mm.DaskBackend(memory="10MB")
    model, peak = traced(lambda: mm.decompose(store, method, backend=backend, **options))
    assert peak < 10e6 < X.nbytes / 2
    assert store.reads <= model.report.passes <= reads
    assert error_of(model, X) < 0.0101
    assert np.max(model.rank) == 3


@pytest.mark.parametrize(
    ("chunk", "reads"),
    [("slabs 0", 5), ("slabs 1", 6), ("slabs 2", 6), ("tiny", 5), ("uneven", 10)],
)
def test_als_reads_once_a_sweep_where_a_slab_fits(X, chunk, reads):
    store, options = CountingStore(X, CHUNKS[chunk]), {"solver": "als", "max_iter": 5, "tol": 0}
    memory = "2MB" if chunk == "uneven" else "8MB"
    model = mm.cp(store, 3, backend=mm.DaskBackend(memory=memory), **options)
    assert store.reads == model.report.passes == reads
    np.testing.assert_allclose(model.to_dense(), mm.cp(X, 3, **options).to_dense(), atol=1e-8)


@pytest.mark.parametrize("method", ["cp", "hosvd", "tucker", "tt"])
@pytest.mark.parametrize(
    ("shape", "order"), [((6, 700, 700), "C"), ((20000, 15, 10), "F"), ((12,) * 6, "C")]
)
def test_the_smallest_budget_named_is_enough(tmp_path, method, shape, order):
    X, path = planted(shape, 2, noise=0.01), tmp_path / "data.npy"
    np.save(path, np.asarray(X, order=order))
    with pytest.raises(BudgetError, match="smallest budget that would do") as refusal:
        mm.decompose(path, method, 2, backend=mm.DaskBackend(memory="10kB"))
    memory = max(refusal.value.needed, 4 * 10**6)  # less would only make this slow
    backend = mm.DaskBackend(memory=memory)
    model, peak = traced(lambda: mm.decompose(path, method, 2, backend=backend))
    assert peak <= mm.plan(path, method, 2, backend=backend).peak_bytes <= memory
    assert model.report.relative_error < 0.0101


def test_an_impossible_budget_is_refused_before_any_read(X):
    store = CountingStore(X, CHUNKS["cubes"])
    with pytest.raises(ValueError, match="smallest budget") as refusal:
        mm.cp(store, 3, backend=mm.DaskBackend(memory="100kB"))
    assert store.reads == 0
    (enough,) = re.findall(r"would do is (.*)\.", str(refusal.value))
    assert mm.cp(store, 3, backend=mm.DaskBackend(memory=enough)).report.relative_error < 0.0101


def test_chunks_that_cross_a_step_are_spilled_and_cleaned_up(X, tmp_path):
    store = CountingStore(X, CHUNKS["slabs 0"])
    model = mm.hosvd(store, 3, backend=mm.DaskBackend(memory="8MB", scratch=tmp_path))
    np.testing.assert_allclose(model.core, mm.hosvd(X, 3).core, atol=1e-7)
    assert (store.reads, list(tmp_path.iterdir())) == (1, [])
    with pytest.raises(OSError, match=r"scratch copy of the store .* in .*absent"):
        mm.hosvd(store, 3, backend=mm.DaskBackend(memory="8MB", scratch=tmp_path / "absent"))


def test_empty_and_unknown_chunks(X):
    array = dask.array.from_array(X[:20], chunks=((5, 0, 15), 70, 130))
    expected = mm.tucker(X[:20], 3).to_dense()
    for data in (array, array[dask.array.ones(20, dtype=bool, chunks=5)]):
        np.testing.assert_allclose(mm.tucker(data, 3).to_dense(), expected, atol=1e-8)


def test_auto_follows_the_data_and_the_memory(X, tmp_path, monkeypatch):
    import torch

    path = tmp_path / "data.npy"
    np.save(path, X)
    choices = [X, path, dask.array.from_array(X), torch.from_numpy(X)]
    chosen = [mm.plan(data, "cp", 3).backend for data in choices]
    assert chosen == ["numpy", "numpy", "dask", "tensorly:pytorch"]
    monkeypatch.setattr("multimode.backends.choice.ALWAYS_FITS", 0)
    monkeypatch.setattr("multimode.backends.choice.available_memory", lambda: X.nbytes)
    assert "leaves no room" in str(mm.plan(path, "cp", 3))
    assert mm.cp(path, 3).report.backend == "dask"


@pytest.mark.parametrize("method", ["cp", "hosvd", "tucker", "tt"])
def test_a_plan_reads_nothing_and_comes_true(X, method):
    store, backend = CountingStore(X, CHUNKS["cubes"]), mm.DaskBackend(memory="20MB")
    plan = mm.plan(store, method, rank=3, backend=backend)
    assert store.reads == 0
    _, peak = traced(lambda: mm.decompose(store, method, rank=3, backend=backend))
    assert store.reads <= plan.reads
    assert peak <= plan.peak_bytes <= plan.budget


def test_progress_shows_blocks_and_throughput(X, capsys, monkeypatch):
    monkeypatch.setenv("TQDM_MININTERVAL", "0")
    store = CountingStore(X, CHUNKS["cubes"])
    mm.tt(store, 3, backend=mm.DaskBackend(memory="8MB"), progress=True)
    assert re.search(r"tt: reading: +\d+%.* \d+/\d+ \[", capsys.readouterr().err)


@pytest.mark.parametrize("chunk", ["slabs 1", "slabs 2"])
def test_als_takes_its_slabs_along_the_chunks_however_ample_the_memory(X, chunk):
    store = CountingStore(X, CHUNKS[chunk])
    mm.cp(store, 3, solver="als", max_iter=2, tol=0, backend=mm.DaskBackend(memory="1GB"))
    assert max(store.fetched) < X.size
