"""The estimators with tensor-train weights."""

import dask.array
import numpy as np
import pytest
from backends import put
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import multimode as mm


def problem(n=120, d=5, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n, d))
    return X, np.stack([X[:, 0] * X[:, -1] + X[:, d // 2], np.sin(X.sum(axis=1))], axis=1)


def design(model, X):
    return mm.embed((X - model.center_) * model.theta_, theta=1).reshape(len(X), -1)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_full_rank_is_ridge_on_the_embedding(backend, d):
    X, y = problem(d=d)
    model = mm.TTRegressor(alpha=0.03, backend=backend).fit(put(X, backend), put(y, backend))
    ridge = Ridge(alpha=0.03).fit(design(model, X), y)
    assert_allclose([train.to_dense().ravel() for train in model.trains_], ridge.coef_, atol=1e-8)
    predicted = model.predict(put(X, backend))
    assert isinstance(predicted, type(put(X, backend)))
    assert_allclose(np.asarray(predicted), ridge.predict(design(model, X)), atol=1e-8)


def test_full_rank_is_a_support_vector_machine_on_the_embedding(backend):
    X, y = problem(d=3)
    labels = np.digitize(y[:, 0], [-0.4, 0.4])
    model = mm.TTClassifier(alpha=0.5, tol=1e-12, backend=backend)
    model.fit(put(X, backend), put(labels, backend))
    # A large scaling leaves the intercept all but free of the penalty.
    machine = LinearSVC(C=1, intercept_scaling=300, tol=1e-12).fit(design(model, X), labels)
    expected = machine.decision_function(design(model, X))
    assert_allclose(np.asarray(model.decision_function(put(X, backend))), expected, atol=1e-3)
    assert_array_equal(model.predict(put(X, backend)), expected.argmax(axis=1))


def test_no_sweep_raises_the_objective():
    X, y = problem(d=8)
    objectives = []
    for sweeps in range(1, 5):
        model = mm.TTRegressor(rank=2, max_iter=sweeps, tol=0).fit(X, y[:, 0])
        loss = np.sum((model.predict(X) - y[:, 0]) ** 2)
        objectives.append(loss + model.alpha_ * mm.norm(model.trains_[0]) ** 2)
    assert objectives == sorted(objectives, reverse=True)
    assert max(model.trains_[0].rank) == 2


def test_units_do_not_matter():
    X, y = problem()
    moved = np.column_stack([X * [1e-150, 1e150, 1, 1e-6, 5] + [0, 0, 1e6, 0, 0], X[:, 0] * 0 + 7])
    expected = mm.TTRegressor().fit(X, y).predict(X)
    assert_allclose(mm.TTRegressor().fit(moved, y + 1e8).predict(moved) - 1e8, expected, atol=1e-5)


def test_hundreds_of_features():
    X, labels = make_blobs(120, 300, centers=2, cluster_std=10, random_state=0)
    model = mm.TTClassifier(rank=3, max_iter=1, tol=0).fit(X[:80], labels[:80])
    assert model.score(X[80:], labels[80:]) == 1


@pytest.mark.parametrize(("n", "memory"), [(12_000, "24MB"), (40_000, "24MB")])
def test_a_budget_changes_only_what_is_cached(tmp_path, n, memory):
    X, y = problem(n, d=8)
    np.save(tmp_path / "X.npy", X)
    settings = {"rank": 4, "max_iter": 2, "tol": 0}
    model = mm.TTRegressor(**settings, backend=mm.DaskBackend(memory=memory))
    model.fit(tmp_path / "X.npy", dask.array.from_array(y, chunks=(5000, 1)))
    expected = mm.TTRegressor(**settings).fit(X, y).predict(X[:50])
    assert_allclose(model.predict(X[:50]), expected, atol=1e-6)


@pytest.mark.parametrize("radius", [0.3, 0.6, 0.9])
def test_centre_against_surround(radius):
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    labels = np.where(np.hypot(*X.T) < radius, "centre", "surround")
    assert mm.TTClassifier().fit(X[:1000], labels[:1000]).score(X[1000:], labels[1000:]) >= 0.98


def test_digits():
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    assert mm.TTClassifier().fit(X_train, y_train).score(X_test, y_test) >= 0.98


def test_stopping_early_warns():
    with pytest.warns(mm.ConvergenceWarning, match="max_iter=1"):
        mm.TTRegressor(max_iter=1).fit(*problem())


@pytest.mark.parametrize("setting", [{"rank": 0}, {"rank": 2.5}, {"alpha": -1}, {"span": 0}])
def test_bad_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        mm.TTRegressor(**setting).fit(*problem())


def test_bad_lazy_labels():
    X, y = problem()
    with pytest.raises(ValueError, match="continuous"):
        mm.TTClassifier().fit(X, dask.array.from_array(y[:, 0]))


@pytest.mark.parametrize("estimator", [mm.TTRegressor(), mm.TTClassifier()], ids=repr)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert not [
        (one["check_name"], one["exception"]) for one in results if one["status"] == "failed"
    ]
