"""Labelled inputs are never paired by position when their labels disagree."""

import numpy as np
import pytest
import xarray as xr

import multimode as mm


@pytest.fixture
def X(rng, planted):
    coords = {"sample": list("abcdef"), "x": np.linspace(0.1, 0.9, 7), "y": np.arange(7)}
    return xr.DataArray(planted(rng, (6, 7, 7), 2, noise=0.01)[0], coords)


USES = {
    "impute": lambda m, X: m.impute(X),
    "errors": lambda m, X: m.errors(X),
    "transform": lambda m, X: m.transform(X),
    "outliers": mm.outliers,
    "core_consistency": mm.core_consistency,
    "factor_match": lambda m, X: mm.factor_match(m, mm.cp(X, 2)),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_data_must_have_the_models_labels(use, X):
    m = mm.cp(X, 2)
    use(m, X.assign_coords(x=X.x.astype(np.float32)))
    use(m, X.values[:, ::-1])
    with pytest.raises(ValueError, match="coordinates for 'x'"):
        use(m, X[:, ::-1])
    with pytest.raises(ValueError, match="transpose"):
        use(m, X.transpose("sample", "y", "x").rename(x="other"))


def test_new_samples_have_their_own_labels(X):
    m, new = mm.cp(X, 2), X.assign_coords(sample=list("uvwxyz"))
    np.testing.assert_allclose(m.transform(new, "sample"), m.factors[0], atol=1e-4)
    assert mm.factor_match(m, mm.cp(new, 2), skip="sample") == pytest.approx(1)


def test_the_data_can_name_the_modes_of_a_plain_model(X):
    m = mm.cp(X.values, 2)
    np.testing.assert_array_equal(m.transform(X, "x"), m.transform(X.values, 1))
    np.testing.assert_array_equal(mm.outliers(m, X, "x").residual, mm.outliers(m, X, 1).residual)


def test_fixed_factors_and_masks_must_have_the_datas_labels(X):
    known = mm.cp(X, 2).factor("x")
    assert mm.cp(X, 2, constraints={"x": {"fixed": known}}).report.relative_error < 0.02
    with pytest.raises(ValueError, match="coordinates for 'x'"):
        mm.cp(X, 2, constraints={"x": {"fixed": known[::-1]}})
    with pytest.raises(ValueError, match="transpose"):
        mm.cp(X, 2, mask=xr.DataArray(np.ones((7, 7)), dims=["y", "other"]))
