"""Life among scikit-learn's tools; saving; errors."""

import numpy as np
import pandas as pd
import pytest
from backends import put
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import multimode as mm

RRR = mm.ReducedRankRegression


@estimator_checks.parametrize_with_checks([RRR(), RRR(2, weighting="inverse-covariance")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search(planted):
    pipeline = make_pipeline(StandardScaler(), RRR())
    grid = {"reducedrankregression__rank": [1, 2, 5]}
    search = GridSearchCV(pipeline, grid, scoring="neg_mean_squared_error")
    assert search.fit(*planted()).best_params_ == {"reducedrankregression__rank": 2}


def test_groups_are_routed_through_a_pipeline(planted):
    (X, Y), groups = planted(), np.arange(60) % 4
    alone = RRR(cv=GroupKFold(4)).fit(X, Y, groups=groups)
    piped = make_pipeline(RRR(cv=GroupKFold(4))).fit(X, Y, reducedrankregression__groups=groups)
    assert_allclose(piped[0].cv_errors_, alone.cv_errors_)


def test_feature_names(planted):
    estimator_checks.check_dataframe_column_names_consistency("RRR", RRR())
    X, Y = planted(p=3, q=2)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = RRR(2).set_output(transform="pandas").fit(frame, pd.DataFrame(Y, columns=list("uv")))
    assert (list(model.feature_names_in_), list(model.target_names_)) == (list("abc"), list("uv"))
    assert list(model.transform(frame)) == ["reducedrankregression0", "reducedrankregression1"]


def test_factors_scores_and_other_ranks(planted):
    X, Y = planted()
    model = RRR(3).fit(X, Y)
    scores = model.transform(X)
    assert_allclose(scores, (X - X.mean(axis=0)) @ model.x_factor_)
    assert_allclose(scores.std(axis=0), model.singular_values_[:3])
    assert_allclose(scores @ model.y_factor_.T + Y.mean(axis=0), model.predict(X))
    assert_allclose(model.y_factor_.T @ model.y_factor_, np.eye(3), atol=1e-12)
    for rank in 1, 4, 99:
        assert_allclose(model.predict(X, rank=rank), RRR(rank).fit(X, Y).predict(X))
    assert RRR(99).fit(X, Y).rank_ == 5


def test_score(planted, backend):
    (X, Y), weights = planted(q=6), np.arange(60)
    expected = r2_score(Y, RRR(2).fit(X, Y).predict(X), sample_weight=weights)
    X, Y = put(X, backend), put(Y.reshape(60, 2, 3), backend)
    assert RRR(2, backend=backend).fit(X, Y).score(X, Y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 7, 30])
def test_partial_fit(planted, backend, size):
    (X, Y), weights = planted(30), 1 + np.arange(30) % 3
    model = RRR(alpha=2.0, backend=backend)
    for start in range(0, 30, size):
        model.partial_fit(*(put(Z[start : start + size], backend) for Z in (X, Y, weights)))
    assert (model.rank_, model.n_samples_seen_) == (2, 30)
    assert_allclose(model.coef_, RRR(2, 2.0).fit(X, Y, weights).coef_)


def test_partial_fit_continues_a_fit_or_says_why_not(planted):
    X, Y = planted()
    model = RRR(2).fit(X[:30], Y[:30])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, Y)
    assert_allclose(model.partial_fit(X[30:], Y[30:]).coef_, RRR(2).fit(X, Y).coef_)
    with pytest.raises(ValueError, match="shape"):
        model.partial_fit(X, Y[:, :2])
    with pytest.raises(ValueError, match="other folds"):
        model.set_params(rank="auto").partial_fit(X, Y)
    with pytest.raises(ValueError, match="give a count"):
        RRR(cv=KFold()).partial_fit(X, Y)


def test_save_and_load(planted, tmp_path):
    X, Y = planted(q=6)
    X = pd.DataFrame(X, columns=["=1+1", *"bcdefg"])
    model = RRR(alpha=np.array([0, 1.0]), cv=KFold(3)).fit(X, Y.reshape(60, 2, 3))
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as entries:
        assert all(entries[name].dtype != object for name in entries)
    loaded = mm.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(X, rank=4), model.predict(X, rank=4))
    assert_array_equal(loaded.coef_, model.coef_)
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_)
    assert (str(loaded.path_), loaded.alpha) == (str(model.path_), [0, 1])
    with pytest.raises(ValueError, match="loaded from a file"):
        loaded.set_params(cv=5).partial_fit(X, Y)


def test_path_as_a_table_a_frame_and_a_plot(planted):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    model = RRR().fit(*planted())
    assert model.path_.table(2).splitlines()[2].endswith("chosen")
    assert list(pd.DataFrame(model.path_)["rank"]) == [1, 2, 3, 4, 5]
    spectrum, errors = model.plot().axes
    assert_array_equal(spectrum.lines[0].get_ydata(), model.singular_values_)
    assert_array_equal(errors.lines[0].get_ydata(), model.path_.train_error)
    assert_array_equal(errors.lines[1].get_ydata(), model.path_.cv_error)
    plt.close("all")


@pytest.mark.parametrize("p", [7, 1010])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite(planted, backend, p, value, word):
    X, Y = planted(p=p)
    model = RRR(backend=backend).fit(X, Y)
    bad_x, bad_y = X.copy(), Y.copy()
    bad_x[41, 2] = bad_y[17, 1] = value
    with pytest.raises(ValueError, match=f"X contains {word}.* sample 41"):
        np.asarray(model.predict(put(bad_x, backend)))
    with pytest.raises(ValueError, match=f"X contains {word}.* sample 41"):
        model.fit(put(bad_x, backend), Y)
    with pytest.raises(ValueError, match=f"y contains {word}.* sample 17"):
        model.fit(X, put(bad_y, backend))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_masked_cells_are_missing(planted):
    X, Y = planted()
    with pytest.raises(ValueError, match="missing"):
        RRR().fit(np.ma.masked_greater(X, 2), Y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("rank", value) for value in (0, -1, 2.5, True, "clif")],
        *[("alpha", value) for value in (-1, np.nan, [], [1, -1], "best")],
        *[("cv", value) for value in (1, 61, 2.5, [], [([0], [99])])],
        ("weighting", "inverse"),
        ("fit_intercept", "no"),
    ],
)
def test_bad_parameters_are_named(planted, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        RRR(**{name: value}).fit(*planted())


def test_bad_data_is_named(planted, backend):
    (X, Y), model = planted(p=6), RRR(backend=backend)
    for rows in 1, 59:
        with pytest.raises(ValueError, match=f"samples: 60 and {rows}"):
            model.fit(put(X, backend), put(Y[:rows], backend))
    for weights in np.ones(59), -np.ones(60), np.zeros(60), np.full(60, np.nan):
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(X, Y, put(weights, backend))
    with pytest.warns(UserWarning, match="nothing was cross-validated"):
        model.fit(X, Y, np.arange(60) < 12)
    for scale in 1e-170, 1e170:
        with pytest.raises(ValueError, match="rescale"):
            model.fit(X, Y * scale)
    with pytest.raises(ValueError, match="GroupKFold"):
        model.fit(X, Y, groups=np.arange(60))
    with pytest.raises(ValueError, match=r"fitted on \(2, 3\)"):
        model.fit(X.reshape(60, 2, 3), Y).predict(X.reshape(60, 3, 2))
