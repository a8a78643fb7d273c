"""The coefficients against the textbook's, on ordinary and on awkward data."""

import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import multimode as mm
from multimode.kernels import moments, triangular

RRR = mm.ReducedRankRegression


def fitted_values(X, Y, rank, backend, alpha=0):
    X, Y = put(X, backend), put(Y, backend)
    return np.asarray(RRR(rank, alpha, backend=backend).fit(X, Y).predict(X))


@given(
    shape=st.tuples(st.integers(12, 40), st.sampled_from([1, 4, 9, 60]), st.integers(1, 8)),
    rank=st.none() | st.integers(1, 9),
    alpha=st.sampled_from([0, 0.01, 30]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_matches_the_textbook(planted, oracle, backend, shape, rank, alpha, flags):
    weighted, intercept, whiten = flags
    whiten = whiten and shape[1] < 10  # or all canonical correlations would tie at 1
    X, Y = planted(*shape)
    weights = np.arange(len(X)) % 7 / 2 if weighted else None
    weighting = "inverse-covariance" if whiten else "identity"
    model = RRR(rank, alpha, fit_intercept=intercept, weighting=weighting, backend=backend)
    model.fit(put(X, backend), put(Y, backend), weights)
    W, b = oracle(X, Y, rank, alpha, weights, intercept, whiten)
    assert_allclose(model.coef_, W.T, atol=1e-8)
    assert_allclose(model.intercept_, b, atol=1e-8)
    assert_allclose(np.asarray(model.predict(put(X, backend))), X @ W + b, atol=1e-8)


@pytest.mark.parametrize(("alpha", "intercept"), [(0, True), (50, True), (0, False)])
def test_wide_data(planted, oracle, backend, alpha, intercept):
    X, Y = planted(15, 1020, 4)
    X[3], weights = X[2], np.arange(15) % 4
    model = RRR(2, alpha, fit_intercept=intercept, backend=backend)
    model.fit(put(X.reshape(15, 20, 51), backend), put(Y, backend), weights)
    dual = np.linalg.qr(X.T).Q  # keeps the oracle small
    W, b = oracle(X @ dual, Y, 2, alpha, weights, intercept)
    assert_allclose(model.coef_, (dual @ W).T, atol=1e-10)
    assert_allclose(model.intercept_, b, atol=1e-9)


def test_many_outputs(planted, oracle):
    X, Y = planted(30, 4, 500)
    model = RRR(alpha=0).fit(X, Y)
    assert model.rank_ == 2
    assert_allclose(model.coef_, oracle(X, Y, 2)[0].T, atol=1e-10)


def test_inverse_covariance_gives_canonical_correlations(planted):
    X, Y = planted()
    bases = [np.linalg.qr(Z - Z.mean(axis=0)).Q for Z in (X, Y)]
    units = np.logspace(-5, 5, 5)
    plain, scaled = (RRR(weighting="inverse-covariance", alpha=0).fit(X, Y * u) for u in (1, units))
    assert_allclose(scaled.singular_values_, np.linalg.svdvals(bases[0].T @ bases[1]))
    assert_allclose(scaled.path_.cv_error, plain.path_.cv_error)
    assert_allclose(scaled.predict(X) / units, plain.predict(X))


@pytest.mark.parametrize("shape", [(400, 12), (25, 1100)])
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e10])
def test_ill_conditioned(oracle, backend, shape, condition):
    rng = np.random.default_rng(1)
    left = rng.standard_normal((shape[0], 12))
    left, right = np.linalg.qr(left - left.mean(0)).Q, np.linalg.qr(rng.random((shape[1], 12))).Q
    X = left * np.geomspace(1, 1 / condition, 12) @ right.T
    Y = left @ rng.standard_normal((12, 5)) + 0.01 * rng.standard_normal((shape[0], 5))
    W, b = oracle(X, Y, 3)
    assert_allclose(fitted_values(X, Y, 3, backend), X @ W + b, atol=max(1e-15 * condition, 1e-9))


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("p", [7, 60])
def test_scaled_offset_constant_and_duplicated_columns(planted, oracle, backend, offset, p):
    X, Y = planted(300, p)
    scales = np.random.default_rng(0).permutation(np.logspace(-6, 6, p))
    X = X * scales + offset
    plain = (X - offset) / scales
    W, b = oracle(plain, Y, 2)
    awkward = np.column_stack([X, X[:, scales.argmax()], X[:, scales.argmin()], np.full(300, 0.1)])
    assert_allclose(fitted_values(awkward, Y, 2, backend), plain @ W + b, atol=1e-6)


def test_ridge_on_columns_of_very_different_scales(planted):
    X, Y = planted(200, 40)
    scales = np.random.default_rng(0).permutation(np.logspace(-7, 7, 40))
    centred = X - X.mean(axis=0)
    W = np.linalg.solve(centred.T @ centred + np.diag(1e-12 / scales**2), centred.T @ Y)
    assert_allclose(RRR(None, 1e-12).fit(X * scales, Y).coef_ * scales, W.T, atol=1e-9)


@pytest.mark.parametrize("p", [7, 1010])
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e150, 1e150), (1e-150, 1e-150), (1e-170, 1)])
def test_extreme_scales(planted, p, x_scale, y_scale):
    X, Y = planted(p=p)
    plain, scaled = RRR().fit(X, Y), RRR().fit(X * x_scale, Y * y_scale)
    assert scaled.rank_ == plain.rank_
    assert_allclose(scaled.predict(X * x_scale) / y_scale, plain.predict(X), atol=1e-8)


@pytest.mark.parametrize("rule", ["auto", "cliff", "bic", "gcv"])
def test_exact_data_gives_its_rank_and_a_true_error(planted, rule):
    model = RRR(rule).fit(*planted(noise=0))
    assert (model.rank_, model.alpha_) == (2, 0)
    assert model.path_.train_error[1] < 1e-26


@pytest.mark.parametrize("rule", ["auto", "cliff", "bic", None])
@pytest.mark.parametrize("weighting", ["identity", "inverse-covariance"])
@pytest.mark.parametrize("p", [3, 1010])
def test_nothing_to_explain(planted, rule, weighting, p):
    X, Y = planted(12, p)
    model = RRR(rule, weighting=weighting)
    assert_allclose(model.fit(np.ones_like(X), Y).predict(X), np.tile(Y.mean(axis=0), (12, 1)))
    assert_allclose(model.fit(X, np.full_like(Y, 0.1)).predict(X), 0.1)


@pytest.mark.parametrize("dtype", [bool, "u1", "i2", ">f8", "f4"])
def test_types_and_layouts(oracle, backend, dtype):
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.integers(0, 2 if dtype is bool else 250, (50, 4)).astype(dtype))[::-1]
    Y = rng.integers(0, 250, (50, 3)).astype("u1")
    X.flags.writeable = False
    W, b = oracle(X.astype(float), Y.astype(float), 2)
    predicted = fitted_values(X, Y, 2, backend)
    assert predicted.dtype == (np.float32 if dtype == "f4" else np.float64)
    assert_allclose(predicted, X @ W + b, rtol=1e-6 if dtype == "f4" else 1e-10)


def test_tiles_merge_to_the_same_fit(planted, oracle, monkeypatch):
    monkeypatch.setattr(moments, "TILE_ENTRIES", 1)
    monkeypatch.setattr(triangular, "STRIP_ENTRIES", 1)
    X, Y = planted(1000)
    X[:, 0] += np.arange(1000) * 1e3  # the tiles lie far apart
    X[:500, 1] = 0
    assert_allclose(RRR(alpha=0).fit(X, Y).coef_, oracle(X, Y, 2)[0].T, atol=1e-10)


def test_one_output_and_higher_orders(planted, oracle, backend):
    X, Y = planted(40, 12, 6)
    W, b = oracle(X, Y, 2)
    predicted = fitted_values(X.reshape(40, 3, 4), Y.reshape(40, 2, 1, 3), 2, backend)
    assert_allclose(predicted, (X @ W + b).reshape(40, 2, 1, 3))
    W, b = oracle(X, Y[:, :1])
    assert_allclose(fitted_values(X, Y[:, 0], 5, backend), (X @ W + b)[:, 0])
