import numpy as np
import pytest
from scipy.io import loadmat

import multimode as mm


def test_amino_reaches_the_published_fit(data_dir):
    X = np.load(data_dir / "dense/amino.npy")
    m = mm.cp(X, 3, nonnegative=True)
    assert np.sum((X - m.to_dense()) ** 2) <= 1455821
    known = loadmat(data_dir / "formats/amino_claus.mat")["y"]
    correlations = np.corrcoef(m.factors[0].T, known.T)[:3, 3:]
    assert correlations.max(axis=1).min() >= 0.99
    assert sorted(correlations.argmax(axis=1)) == [0, 1, 2]


def test_sugar_runs_as_it_is(data_dir):
    X = mm.open(data_dir / "dense/sugar.mat", variable="X")
    m = mm.cp(X, 4, nonnegative=True)
    values = np.asarray(X)
    missed = np.nansum((values - m.to_dense()) ** 2) / np.nansum(values**2)
    assert m.report.converged
    assert m.report.relative_error == pytest.approx(missed**0.5)
    assert missed < 0.002


@pytest.mark.parametrize("method", ["tucker", "tt"])
def test_land_stays_unknown(method, data_dir):
    path = data_dir / "dense/sst_ndjfm_anom.nc"
    sst, m = np.asarray(mm.open(path)), mm.decompose(path, method, error=0.3)
    np.testing.assert_array_equal(np.isnan(m.impute(path)), np.isnan(sst))
    assert np.nansum((sst - m.to_dense()) ** 2) <= 0.3**2 * np.nansum(sst**2)
