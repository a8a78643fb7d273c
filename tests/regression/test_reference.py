"""Published values, and real data."""

import numpy as np
import pytest
from backends import put
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_score

import multimode as mm


def mse(predicted, Y):
    return np.mean((np.asarray(predicted) - Y) ** 2)


def test_reference_table(reference, backend):
    X, Y, X_test, Y_test = reference()
    model = mm.ReducedRankRegression(None, backend=backend).fit(put(X, backend), put(Y, backend))
    ranks = np.array([1, 2, 3, 4, 8])
    test = [mse(model.predict(put(X_test, backend), rank=rank), Y_test) for rank in ranks]
    assert_allclose(test, [4.1470, 0.0537, 0.0602, 0.0665, 0.0726], atol=5e-5)
    train = model.path_.train_error[ranks - 1]
    assert_allclose(train, [2.6993, 0.0320, 0.0279, 0.0248, 0.0197], atol=5e-5)
    assert_allclose(model.singular_values_[:4], [8.9090, 7.3039, 0.2842, 0.2501], atol=5e-5)


@pytest.mark.parametrize("rule", ["auto", "cliff", "bic", "gcv"])
def test_every_rule_finds_rank_two(reference, backend, rule):
    X, Y, *_ = reference()
    model = mm.ReducedRankRegression(rule, backend=backend).fit(put(X, backend), put(Y, backend))
    assert model.rank_ == 2
    assert model.cliff_ratio_ == pytest.approx(7.3039 / 0.2842, rel=0.01)
    assert model.path_.noise_floor == pytest.approx(0.04, rel=0.15)


@pytest.mark.parametrize(
    ("change", "rank", "error"),
    [({"rank": 3}, 3, 0.0591), ({"n": 60}, 2, 0.0433), ({"noise": 0.6}, 2, 0.4836)],
)
def test_variations(reference, change, rank, error):
    X, Y, X_test, Y_test = reference(**change)
    model = mm.ReducedRankRegression(alpha=0).fit(X, Y)
    assert model.rank_ == rank == mm.ReducedRankRegression().fit(X, Y).rank_
    assert mse(model.predict(X_test), Y_test) == pytest.approx(error, abs=5e-5)


def test_tobacco(data_dir, backend):
    X, Y = (mm.open(data_dir / "regression/tobacco.csv", columns=[name]) for name in ("X*", "Y*"))
    one, two, full = (mm.ReducedRankRegression(r, backend=backend).fit(X, Y) for r in (1, 2, None))
    eigenvalues = full.singular_values_**2 * 25 / 24
    assert_allclose(eigenvalues, [3.28209974, 0.03782978, 0.01015996], atol=1e-8)
    gaps = [np.linalg.norm(full.coef_ - model.coef_) for model in (one, two)]
    assert_allclose(gaps / np.linalg.norm(full.coef_), [0.20198327, 0.08419093], atol=1e-8)
    assert full.feature_names_in_[0] == "X1.PercentNitrogen"
    assert full.target_names_[0] == "Y1.BurnRate"


@pytest.mark.parametrize("name", ["yeast", "corn"])
@pytest.mark.parametrize("folds", [KFold(5), KFold(5, shuffle=True, random_state=0)])
def test_defaults_rival_cross_validated_ridge(data_dir, name, folds):
    data = np.load(data_dir / f"regression/{name}.npz")
    ours, ridge = (
        -cross_val_score(model, data["X"], data["Y"], cv=folds, scoring="neg_mean_squared_error")
        for model in (mm.ReducedRankRegression(), RidgeCV(np.logspace(-10, 5, 31)))
    )
    assert ours.mean() <= 1.02 * ridge.mean()


def test_the_cliff_is_not_among_the_trailing_values(data_dir):
    data = np.load(data_dir / "regression/yeast.npz")
    model = mm.ReducedRankRegression("cliff").fit(data["X"], data["Y"])
    assert np.argmax(model.singular_values_[:-1] / model.singular_values_[1:]) + 1 == 17
    assert model.rank_ == 4
