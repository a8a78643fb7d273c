import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st

import multimode as mm


def consistency_by_least_squares(model, X):
    first, second, third = model.factors
    design = np.kron(np.kron(first * model.weights, second), third)
    core = np.linalg.lstsq(design, X.ravel())[0].reshape((model.rank,) * 3)
    core[np.diag_indices(model.rank, 3)] -= 1
    return 100 * (1 - np.sum(np.abs(core) ** 2) / model.rank)


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_core_consistency_is_that_of_the_least_squares_core(planted, backend, imaginary):
    X = planted(3, noise=1) + imaginary * planted(1, seed=1)
    model = mm.cp(X, 3)
    found = mm.core_consistency(model, put(X, backend), backend=backend)
    assert found == pytest.approx(consistency_by_least_squares(model, X), abs=1e-8)


def test_missing_cells_count_as_the_model_predicts_them(planted, backend):
    X = planted(3, noise=1)
    seen = np.random.default_rng(0).random(X.shape) > 0.2
    model = mm.cp(X, 3, mask=seen)
    expected = consistency_by_least_squares(model, np.where(seen, X, model.to_dense()))
    for data, mask in (np.where(seen, X, np.nan), None), (np.where(seen, X, 1e6), seen):
        found = mm.core_consistency(model, put(data, backend), mask=mask, backend=backend)
        assert found == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("factor", [1e-150, 1e150])
@pytest.mark.parametrize("options", [{}, {"center": 0, "scale": 1}])
def test_diagnostics_do_not_depend_on_the_unit(planted, factor, options):
    X = planted(2, noise=1)
    plain, scaled = mm.cp(X, 2, **options), mm.cp(X * factor, 2, **options)
    assert mm.core_consistency(scaled, X * factor) == pytest.approx(mm.core_consistency(plain, X))
    expected = mm.outliers(plain, X).residual * (1 if options else factor)
    np.testing.assert_allclose(mm.outliers(scaled, X * factor).residual, expected, rtol=1e-4)


def test_diagnostics_see_the_data_as_it_was_preprocessed(planted):
    X = planted(2, noise=1) * np.logspace(0, 3, 11)[:, None] + 5
    ready = X - X.mean(axis=0)
    ready /= np.sqrt(np.mean(ready**2, axis=(0, 2), keepdims=True))
    model = mm.cp(X, 2, center=0, scale=1)
    bare = model.replace(adjustments=())
    assert mm.core_consistency(model, X) == pytest.approx(consistency_by_least_squares(bare, ready))
    np.testing.assert_allclose(mm.outliers(model, X).residual, mm.outliers(bare, ready).residual)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_factor_match_ignores_order_sign_and_scale(seed, rank):
    rng = np.random.default_rng(seed)
    factors, order = [rng.standard_normal((n, rank)) for n in (4, 5, 6)], rng.permutation(rank)
    other = [factor[:, order] * rng.standard_normal(rank) for factor in factors]
    match = mm.factor_match(mm.CP(None, factors), other)
    assert match == pytest.approx(1)
    assert order[match.order].tolist() == list(range(rank))


def test_factor_match_multiplies_cosines_and_averages_components():
    eye, turned = np.eye(2), np.array([[0.6, 0], [0.8, 1]])
    match = mm.factor_match([eye, eye, eye], [turned, turned, eye])
    np.testing.assert_allclose(match.components, [0.36, 1])
    assert match == pytest.approx(0.68)
    assert mm.factor_match([eye, eye], [np.ones((7, 2)), eye], skip=0) == 1
    assert mm.factor_match([eye, eye], [eye[:, 1:], eye[:, 1:]]).order.tolist() == [-1, 0]


@pytest.mark.parametrize("method", ["cp", "tucker"])
def test_leverage_and_residuals(planted, backend, method):
    X = planted(2)
    X[0, 0] = X[3, :, 2] = np.nan
    model = mm.decompose(X, method, 2)
    found = mm.outliers(model, put(X, backend), 1, backend=backend)
    factor, misfit = model.factors[1], X - model.to_dense()
    np.testing.assert_allclose(found.leverage, np.diag(factor @ np.linalg.pinv(factor)))
    np.testing.assert_allclose(found.residual, np.sqrt(np.nanmean(misfit**2, axis=(0, 2))))


def test_a_dominant_and_a_noisy_sample_are_flagged(planted):
    X = planted(2, (30, 11, 10), noise=0)
    noise = 0.05 * np.random.default_rng(1).standard_normal(X.shape)
    X[4] *= 10 / X[4].std()
    noise[7] *= 5
    X[9] = np.nan
    found = mm.outliers(mm.cp(X + noise, 2), X + noise)
    assert set(found.order[:2]) == {4, 7}
    assert set(found.flagged) >= {4, 7}
    assert np.isnan(found.residual[9])
    assert 9 not in found.flagged


def test_rounding_is_not_an_outlier(planted):
    X = planted(1, (40, 5, 4), noise=0) * np.logspace(0, 2, 40)[:, None, None]
    found = mm.outliers(mm.cp(X, 1), X)
    assert (found.residual <= found.limits[1]).all()


def test_wrong_arguments_are_named(planted, labelled):
    X = planted(2)
    model = mm.cp(X, 2)
    with pytest.raises(ValueError, match="X has shape"):
        mm.core_consistency(model, X[1:])
    with pytest.raises(TypeError, match="give a CP model"):
        mm.core_consistency(mm.tucker(X, 2), X)
    with pytest.raises(TypeError, match="model first"):
        mm.outliers(X, model)
    with pytest.raises(ValueError, match="skip="):
        mm.factor_match(model, mm.cp(X[1:], 2))
    square = labelled[:5, :5]
    with pytest.raises(ValueError, match="transpose"):
        mm.outliers(mm.cp(square, 1), square.transpose("level", "site", "time"))


def test_an_undetermined_sample_has_no_scores_and_no_leverage(planted):
    X = planted(3)
    X[4].flat[2:] = np.nan
    m = mm.cp(X, 3)
    assert np.isnan(m.factor(0)).any("component").values.tolist() == [i == 4 for i in range(12)]
    basis = np.linalg.qr(np.delete(m.factors[0], 4, axis=0)).Q
    expected = np.insert((basis**2).sum(axis=1), 4, np.nan)
    np.testing.assert_allclose(mm.outliers(m, X).leverage, expected)


def test_residuals_leave_out_cells_that_the_model_does_not_know(planted, backend):
    X = planted(2)
    X[:, :4, :4] = np.nan
    m = mm.cp(X, 2)
    expected = np.nanmean((X - m.to_dense()) ** 2, axis=(1, 2)) ** 0.5
    found = mm.outliers(m, np.nan_to_num(X), backend=backend)
    np.testing.assert_allclose(found.residual, expected)
