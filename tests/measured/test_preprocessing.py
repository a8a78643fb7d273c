import numpy as np
import pytest
from backends import put

import multimode as mm

SHAPE = (12, 4, 10)


@pytest.fixture
def stacked(rng, planted):
    """Variables along mode 1 in very different units, each with a large mean."""
    X, _ = planted(rng, SHAPE, 2, noise=0.05)
    return (X + 100 * rng.random(SHAPE[1:])) * np.array([1e4, 1, 1e-3, 10])[:, None]


def standardized(X):
    centred = X - np.nanmean(X, axis=0)
    spread = np.sqrt(np.nanmean(np.abs(centred) ** 2, axis=(0, 2)))[:, None]
    return centred / spread, spread, np.nanmean(X, axis=0)


@pytest.mark.parametrize("method", ["cp", "tucker", "tt"])
@pytest.mark.parametrize("density", [1, 0.8])
def test_centring_and_scaling_are_undone(method, density, backend, stacked, rng):
    X = np.where(rng.random(SHAPE) < density, stacked, np.nan)
    m = mm.decompose(put(X, backend), method, 2, center=0, scale=1, backend=backend)
    Z, spread, mean = standardized(X)
    oracle = mm.decompose(Z, method, 2)
    assert m.report.relative_error == pytest.approx(oracle.report.relative_error, rel=1e-4)
    np.testing.assert_allclose((m.to_dense() - mean) / spread, oracle.to_dense(), atol=0.01)


@pytest.mark.parametrize("unit", [1, 1e-150, 1e150, 1j])
@pytest.mark.parametrize("options", [{"center": (0, 2)}, {"center": 0, "scale": (1, 2)}])
def test_a_full_model_gives_the_data_back(unit, options, stacked, tmp_path):
    mm.hosvd(stacked * unit, **options).save(tmp_path / "m.npz")
    m = mm.load(tmp_path / "m.npz")
    np.testing.assert_allclose(m.to_dense() / unit, stacked, rtol=1e-6)
    Z = m.replace(adjustments=()).to_dense()
    for mode in np.atleast_1d(options["center"]):
        assert np.abs(Z.mean(mode)).max() < 1e-10 * np.abs(Z).max()
    for mode in options.get("scale", ()):
        np.testing.assert_allclose(np.mean(np.abs(Z) ** 2, (0, 3 - mode)), 1, rtol=0.01)


def test_error_refers_to_the_preprocessed_data(stacked, distance):
    m = mm.tucker(stacked, error=0.03, center=0, scale=1)
    Z, spread, mean = standardized(stacked)
    assert m.report.relative_error == pytest.approx(distance((m.to_dense() - mean) / spread, Z))
    assert m.report.relative_error <= 0.03


def test_means_are_weighted(stacked, rng):
    weights = rng.random((12, 1, 1))
    (step,) = mm.cp(stacked, 1, center=0, weights=weights).adjustments
    np.testing.assert_allclose(step.offset[0], np.average(stacked, 0, weights.ravel()))


def test_a_constant_slice_is_not_magnified(stacked):
    stacked[:, 2] = 0.1
    m = mm.hosvd(stacked, center=0, scale=1)
    assert np.abs(m.replace(adjustments=())[:, 2]).max() < 1e-9
    np.testing.assert_allclose(m[:, 2], 0.1)


@pytest.mark.parametrize(
    ("options", "kind"),
    [({"center": True}, TypeError), ({"scale": 3}, ValueError), ({"center": [0, 0]}, ValueError)],
)
def test_bad_modes(options, kind, stacked):
    with pytest.raises(kind):
        mm.cp(stacked, 1, **options)


@pytest.mark.parametrize("method", ["cp", "tucker"])
def test_a_centred_mode_cannot_be_nonnegative(method, rng, planted):
    X, _ = planted(rng, (8, 7, 6), 1, "positive")
    with pytest.warns(mm.DegeneracyWarning, match="Centring across mode 0"):
        mm.decompose(X, method, 1, center=0, nonnegative=True)
    m = mm.cp(X, 1, center=0, constraints="1: nonnegative; 2: nonnegative")
    assert m.report.relative_error < 1e-6
