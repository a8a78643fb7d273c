"""Samples that are labelled, stored elsewhere, or in other units."""

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from backends import put
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold

import multimode as mm

RRR = mm.ReducedRankRegression


@pytest.mark.parametrize("kind", [RRR, mm.TTRegressor])
def test_modes_of_new_samples(planted, kind):
    X, Y = planted(p=4)
    maps = xr.DataArray(X.reshape(60, 2, 2), dims=("time", "lat", "lon"))
    model = kind().fit(maps, Y)
    assert_allclose(model.predict(maps.rename(time="year")), model.predict(X))
    with pytest.raises(ValueError, match="transpose"):
        model.predict(maps.transpose("time", "lon", "lat"))


def test_a_saved_model_keeps_its_modes_but_not_its_splitter(planted, tmp_path):
    X, Y = planted(p=4)
    maps = xr.DataArray(X.reshape(60, 2, 2), dims=("time", "lat", "lon"))
    RRR(cv=KFold(3)).fit(maps, Y).save(tmp_path / "model.npz")
    model = mm.load(tmp_path / "model.npz")
    assert model.predict(maps).shape == Y.shape
    with pytest.raises(ValueError, match="transpose"):
        model.predict(maps.transpose("time", "lon", "lat"))
    with pytest.raises(TypeError, match="saved model"):
        model.fit(X, Y)


def test_batches_keep_their_columns_and_precision(planted, oracle):
    X, Y = planted(q=3)
    Y = pd.DataFrame(Y, columns=list("abc"))
    model = RRR(2).partial_fit(X[:30], Y[:30])
    with pytest.raises(ValueError, match="Column 1 of y is 'c', but was 'b'"):
        model.partial_fit(X[30:], Y[30:][list("acb")])
    model.partial_fit(X[30:].astype("f4"), Y[30:])
    assert model.coef_.dtype == np.float64
    assert_allclose(model.coef_.T, oracle(X, Y.to_numpy(), 2)[0], atol=1e-6)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_cv_none_is_five_folds_in_batches_too(planted, start):
    X, Y = planted()
    default, five = (getattr(RRR(cv=cv), start)(X[:30], Y[:30]) for cv in (None, 5))
    assert_array_equal(*(one.partial_fit(X[30:], Y[30:]).cv_errors_ for one in (default, five)))


def test_a_splitter_that_looks_at_y(planted, backend):
    X, Y = planted()
    y = np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.3, 0.6]))
    model = RRR(cv=StratifiedKFold(3)).fit(put(X, backend), put(y, backend))
    expected = RRR(cv=list(StratifiedKFold(3).split(X, y))).fit(X, y)
    assert_allclose(model.cv_errors_, expected.cv_errors_)


def test_trains_score_what_they_fit(planted, tmp_path):
    X, Y = planted(p=3, q=4)
    labels, weights = Y[:, 0] > Y[:, 1].mean() + np.arange(60) % 3, np.arange(60)
    for name, array in {"X": X, "Y": Y.reshape(60, 2, 2), "labels": labels}.items():
        np.save(tmp_path / f"{name}.npy", array)
    files = tmp_path / "X.npy", tmp_path / "Y.npy"
    model = mm.TTRegressor().fit(*files)
    assert_allclose(model.score(*files), r2_score(Y, model.predict(X).reshape(60, 4)))
    files = tmp_path / "X.npy", tmp_path / "labels.npy"
    model = mm.TTClassifier().fit(*files)
    expected = np.average(model.predict(X) == labels, weights=weights)
    assert_allclose(model.score(*files, weights), expected)


def test_lazy_labels_may_be_text(planted):
    X, Y = planted(p=3)
    labels = np.where(Y[:, 0] > np.median(Y[:, 0]), "high", "low")
    lazy = dask.array.from_array(labels, chunks=25)
    model, expected = mm.TTClassifier().fit(X, lazy), mm.TTClassifier().fit(X, labels).predict(X)
    assert_array_equal(model.predict(X), expected)
    assert model.score(X, lazy) == np.mean(expected == labels)


@pytest.mark.parametrize("units", [(1, 1e6), (1e-170, 1e160)])
def test_the_units_of_one_output_do_not_stop_another(backend, units):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (150, 6))
    Y = np.c_[np.sin(2 * X[:, 0] * X[:, 5]) + X[:, 1:4].prod(axis=1), rng.standard_normal(150)]
    model = mm.TTRegressor(rank=2, alpha=1e-4, backend=backend)
    expected = model.fit(X, Y).predict(X)
    assert_allclose(model.fit(X, Y * units).predict(X) / units, expected, atol=1e-6)


def test_trains_name_the_sample_that_is_missing(planted, backend):
    X, Y = planted(p=3)
    X[41, 1] = np.nan
    with pytest.raises(ValueError, match=r"X contains NaN.*sample 41"):
        mm.TTRegressor().fit(put(X, backend), Y)
