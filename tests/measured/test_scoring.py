import numpy as np
import pytest
import xarray as xr
from backends import put
from scipy.optimize import nnls

import multimode as mm

SHAPE = (12, 11, 10)


@pytest.fixture
def holed(rng, planted):
    X, _ = planted(rng, SHAPE, 2, "positive", noise=0.1)
    return np.where(rng.random(SHAPE) < 0.8, X, np.nan)


def test_impute_keeps_what_was_observed(holed, backend, rng):
    holed[:, 3, 4] = np.nan
    m, seen = mm.cp(holed, 2, center=0), rng.random(10) < 0.8
    filled = m.impute(put(holed, backend), mask=seen, backend=backend)
    assert type(filled) is type(put(holed, backend))
    expected = np.where(seen & ~np.isnan(holed), holed, m.to_dense())
    np.testing.assert_allclose(np.asarray(filled), expected)
    assert np.isnan(expected).sum() == 12


def test_impute_keeps_labels(holed):
    X = xr.DataArray(holed, {"t": np.arange(12) * 2}, ["t", "y", "x"], name="sst")
    m = mm.tucker(X, 2)
    xr.testing.assert_allclose(m.impute(X), X.fillna(X.copy(data=m.to_dense())))
    with pytest.raises(ValueError, match="transpose"):
        m.impute(X.T)


@pytest.mark.parametrize("unit", [1, 1e-170, 1e170j])
def test_errors_of_each_slice(holed, unit, backend):
    holed[:, 3] = np.nan
    m = mm.tt(holed * unit, 2, scale=2)
    found = m.errors(put(holed * unit, backend), 1, backend=backend)
    X, misses = (np.delete(one, 3, 1) for one in (holed, np.abs(holed - m.to_dense() / unit)))
    relative = np.sqrt(np.nansum(misses**2, (0, 2)) / np.nansum(X**2, (0, 2)))
    np.testing.assert_allclose(found.relative, np.insert(relative, 3, np.nan))
    largest = np.insert(np.nanmax(misses, (0, 2)), 3, np.nan)
    np.testing.assert_allclose(found.largest / abs(unit), largest)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_transform_solves_each_sample(holed, nonnegative, backend, rng):
    m = mm.cp(holed, 2, nonnegative=nonnegative)
    new = holed[:5] + rng.standard_normal((5, 11, 10))
    new[4] = np.nan
    rows = m.transform(put(new, backend), backend=backend)
    design = np.einsum("r,jr,kr->jkr", m.weights, *m.factors[1:])
    solve = nnls if nonnegative else np.linalg.lstsq
    expected = [solve(design[~np.isnan(x)], x[~np.isnan(x)])[0] for x in new[:4]]
    np.testing.assert_allclose(rows, [*expected, [np.nan] * 2], atol=1e-9)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("cp", {"center": 1, "scale": 2}),
        ("cp", {"constraints": "1: l1=0.3, ridge=0.1; 0: smooth=0.1"}),
        ("cp", {"constraints": "1: unimodal, ridge=0.1; 2: l1=0.1"}),
        ("tucker", {"center": 1}),
        ("tucker", {"nonnegative": True}),
    ],
)
@pytest.mark.parametrize("gaps", [False, True])
def test_transform_gives_the_fitted_samples_their_rows(method, options, gaps, holed):
    X = 1e150 * (holed if gaps else np.nan_to_num(holed))
    m = mm.decompose(X, method, 2, tol=1e-9, **options)
    np.testing.assert_allclose(m.transform(X, 1), m.factors[1], atol=1e-4)
    if "unimodal" not in options.get("constraints", ""):
        np.testing.assert_allclose(m.transform(X[:, 2:3], 1), m.factors[1][2:3], atol=1e-4)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_transform_gives_slices_of_cores(mode, backend, rng, planted):
    X, _ = planted(rng, SHAPE, 2, "complex")
    train, partial = mm.tt(X, 2), mm.tucker(X, 2, modes=[m for m in range(3) if m != mode])
    for m, core in (
        (train, train.cores[mode].swapaxes(0, 1)),
        (partial, np.moveaxis(partial.core, mode, 0)),
    ):
        for mask in (None, rng.random(SHAPE) < 0.8):
            rows = m.transform(put(X, backend), mode, mask=mask, backend=backend)
            np.testing.assert_allclose(rows, core.reshape(len(core), -1), atol=1e-9)


def test_data_that_does_not_suit_the_model(holed):
    m = mm.cp(holed, 2)
    with pytest.raises(ValueError, match=r"needs \(n, 11, 10\)"):
        m.transform(holed[0])
    with pytest.raises(ValueError, match=r"needs \(12, 11, 10\)"):
        m.errors(holed[:3])
    with pytest.raises(ValueError, match="separately for each slice"):
        mm.cp(holed, 2, scale=0).transform(holed)
    for method in (m.errors, m.transform):
        with pytest.raises(ValueError, match="infinite"):
            method(holed + np.inf)
