"""Cross-validation and the other rules, against refitting by hand."""

import numpy as np
import pytest
from backends import put
from numpy.testing import assert_allclose
from sklearn import model_selection as splitters

import multimode as mm
from multimode.regression.folds import refine

RRR = mm.ReducedRankRegression
GROUPS = np.arange(62) * 7 % 9
BOOTSTRAP = [(rows, np.setdiff1d(range(62), rows)) for rows in (GROUPS * 3, np.arange(62) // 2)]


def by_hand(oracle, X, Y, splits, alpha, weights):
    """Held-out errors of shape (folds, ranks)."""
    errors = []
    for train, test in splits:
        fits = [oracle(X[train], Y[train], r + 1, alpha, weights[train]) for r in range(Y.shape[1])]
        squares = [((X[test] @ W + b - Y[test]) ** 2).mean(axis=1) for W, b in fits]
        errors.append(np.average(squares, axis=1, weights=weights[test]))
    return np.array(errors)


@pytest.mark.parametrize(
    "cv",
    [
        4,
        splitters.KFold(3, shuffle=True, random_state=0),
        splitters.GroupKFold(3),
        splitters.TimeSeriesSplit(3, gap=2),
        splitters.ShuffleSplit(7, test_size=0.4, random_state=0),
        BOOTSTRAP,
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_held_out_errors(planted, oracle, backend, cv):
    X, Y = planted(62, 5, 3)
    weights, alphas = 1 + np.arange(62) % 3, [0, 1, 100]
    groups = GROUPS if isinstance(cv, splitters.GroupKFold) else None
    model = RRR(alpha=alphas, cv=cv, backend=backend)
    model.fit(put(X, backend), put(Y, backend), put(weights, backend), groups=groups)
    splits = list(splitters.check_cv(cv).split(X, Y, groups))
    errors = np.array([by_hand(oracle, X, Y, splits, alpha, weights) for alpha in alphas])
    assert_allclose(model.cv_errors_, errors.mean(axis=1))
    best, rank = np.unravel_index(errors.mean(axis=1).argmin(), (3, 3))
    assert (model.alpha_, model.rank_) == (alphas[best], rank + 1)
    assert_allclose(model.path_.cv_error, errors[best].mean(axis=0))
    assert_allclose(model.path_.cv_std, errors[best].std(axis=0))


@pytest.mark.parametrize("shape", [(20, 1010, 3), (20, 18, 3)])
def test_held_out_errors_with_more_features_than_training_rows(planted, oracle, shape):
    X, Y = planted(*shape)
    errors = by_hand(oracle, X, Y, splitters.KFold(5).split(X), 0, np.ones(20))
    assert_allclose(RRR(alpha=0).fit(X, Y).path_.cv_error, errors.mean(axis=0))


def test_disjoint_and_nested_splits_share_one_read():
    X = np.empty((62, 0))
    for cv in (
        splitters.KFold(9, shuffle=True),
        splitters.TimeSeriesSplit(),
        splitters.LeaveOneOut(),
    ):
        assert len(list(refine(cv.split(X), 62))) == 1


def test_alphas_at_a_fixed_rank_agree_with_a_grid_search(planted):
    X, Y = planted(25, 12, noise=2)
    alphas = [0.1, 3, 10, 30, 1000]
    search = splitters.GridSearchCV(RRR(1), {"alpha": alphas}, scoring="neg_mean_squared_error")
    model = RRR(1, alphas).fit(X, Y)
    assert model.alpha_ == search.fit(X, Y).best_params_["alpha"]
    assert_allclose(model.cv_errors_[:, 0], -search.cv_results_["mean_test_score"])


def test_a_splitter_alone_decides_the_automatic_penalty(planted):
    model = RRR(cv=splitters.KFold(5)).fit(*planted(25, 12, noise=2))
    assert model.path_.cv_error[model.rank_ - 1] == pytest.approx(model.cv_errors_.min())
    assert 0 < model.alpha_ < model.alphas_.max()


def test_training_errors_and_criteria(planted, oracle):
    X, Y = planted(60, 7, 5)
    fits = [oracle(X, Y, rank) for rank in range(1, 6)]
    errors = np.array([np.mean((X @ W + b - Y) ** 2) for W, b in fits])
    freedom = np.array([rank * (12 - rank) + 5 for rank in range(1, 6)])
    path = RRR("bic").fit(X, Y).path_
    assert_allclose(path.train_error, errors)
    assert_allclose(path.bic, 300 * np.log(errors) + np.log(300) * freedom)
    assert_allclose(path.gcv, errors / (1 - freedom / 300) ** 2)
    assert path.noise_floor == pytest.approx(errors[-1] * 60 / 52)
    assert np.isnan(path.cv_error).all()


def test_the_cliff_can_be_at_full_rank(planted):
    X, _ = planted(200, 4)
    Y = X * [3, 2, 1.5, 1] + 0.01 * np.random.default_rng(1).standard_normal((200, 4))
    assert RRR("cliff").fit(X, Y).rank_ == 4
