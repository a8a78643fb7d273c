"""Dask arrays, files, the memory budget and a cluster."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold

import multimode as mm
from multimode.sources import Source

RRR = mm.ReducedRankRegression


class Counted(Source):
    """An array that counts the cells read from it."""

    def __init__(self, array):
        super().__init__(array.shape, array.dtype, name="counted")
        self.array, self.reads = array, []

    def read(self, ranges):
        self.reads.append(self.array[ranges].size)
        return self.array[ranges]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cv", [5, KFold(4, shuffle=True, random_state=0)])
def test_one_read_gives_every_rank_penalty_and_fold(planted, backend, cv):
    X, Y = map(Counted, planted(500))
    model = RRR(cv=cv, backend=backend).fit(X, Y)
    assert (sum(X.reads), sum(Y.reads)) == (X.array.size, Y.array.size)
    assert len(model.alphas_) > 5


def test_wide_data_takes_two_reads(planted):
    X, Y = planted(20, 3000)
    RRR().fit(counted := Counted(X), Y)
    assert sum(counted.reads) == 2 * X.size


def test_different_chunks_and_lazy_predictions(planted):
    X, Y = planted(200)
    computed = []

    def note(block):
        computed.append(block.shape)
        return block

    lazy = da.from_array(X, chunks=((90, 0, 110), (3, 4))).map_blocks(note, meta=X[:0])
    model = RRR().fit(lazy, da.from_array(Y, chunks=(33, 2)))
    computed.clear()
    predicted, scores = model.predict(lazy), model.transform(lazy)
    assert isinstance(predicted, da.Array)
    assert not computed
    expected = RRR().fit(X, Y)
    assert_allclose(predicted.compute(), expected.predict(X))
    assert_allclose(scores.compute(), expected.transform(X))


@pytest.mark.parametrize("shape", [(60_000, 40, 10), (40, 60_000, 2)])
@pytest.mark.parametrize("order", "CF")
def test_files_within_a_budget(planted, tmp_path, shape, order):
    X, Y = planted(*shape)
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    zarr.create_array(tmp_path / "Y.zarr", data=Y, chunks=(7000, 4))
    expected, budget = RRR().fit(X, Y), 8_000_000
    model = RRR(backend=mm.DaskBackend(memory=budget))
    assert (
        peak_bytes(lambda: model.fit(tmp_path / "X.npy", tmp_path / "Y.zarr")) < budget < X.nbytes
    )
    assert_allclose(model.predict(X[:50]), expected.predict(X[:50]))


def test_an_impossible_budget_is_refused_before_reading(planted):
    X, Y = map(Counted, planted(2000, 300))
    with pytest.raises(ValueError, match="smallest budget"):
        RRR(backend=mm.DaskBackend(memory="1MB")).fit(X, Y)
    assert not X.reads


def test_wide_data_needs_little_memory(planted):
    X, Y = planted(100, 30_000, 10)
    assert peak_bytes(lambda: RRR(backend=mm.NumPyBackend(2)).fit(X, Y)) < X.nbytes


def test_on_a_cluster(planted, tmp_path):
    from distributed import Client

    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with Client(processes=False, n_workers=2, threads_per_worker=1, **local) as client:
        model = RRR(cv=KFold(3, shuffle=True, random_state=0), backend=mm.DaskBackend(client))
        for shape in (300, 7), (20, 1010):
            X, Y = planted(*shape)
            np.save(tmp_path / f"{len(X)}.npy", X)
            model.fit(tmp_path / f"{len(X)}.npy", da.from_array(Y, chunks=(70, 2)))
            predicted = model.predict(tmp_path / f"{len(X)}.npy").compute()
            assert_allclose(predicted, RRR(cv=model.cv).fit(X, Y).predict(X))
        assert (
            GridSearchCV(model, {"rank": [1, 2]}, cv=2).fit(*planted()).best_estimator_.rank_ == 2
        )
