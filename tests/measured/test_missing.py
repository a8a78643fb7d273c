import dask.array
import numpy as np
import pytest
import xarray as xr
from backends import put
from hypothesis import given
from hypothesis import strategies as st

import multimode as mm

SHAPE = (12, 11, 10)
each_method = pytest.mark.parametrize("method", ["cp", "tucker", "tt"])


@each_method
@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_gaps_are_recovered(method, kind, backend, rng, planted, distance):
    X, _ = planted(rng, SHAPE, 2, kind)
    seen = rng.random(SHAPE) < 0.6
    m = mm.decompose(put(np.where(seen, X, np.nan), backend), method, 2, backend=backend)
    assert distance(m, X, ~seen) < 1e-8
    assert m.report.converged
    assert m.report.relative_error == pytest.approx(distance(m, X, seen), abs=1e-14)


@each_method
def test_hidden_values_have_no_effect(method, backend, rng, planted, distance):
    X, _ = planted(rng, SHAPE, 2, noise=0.1)
    seen = rng.random(SHAPE) < 0.6
    first, *others = (
        mm.decompose(
            put(np.where(seen, X, hidden), backend),
            method,
            2,
            mask=put(seen, backend),
            backend=backend,
        )
        for hidden in (0, 1e6, np.nan, np.inf)
    )
    for other in others:
        np.testing.assert_array_equal(other.to_dense(), first.to_dense())
        assert other.report.history == first.report.history
    assert first.report.relative_error == pytest.approx(distance(first, X, seen))


@each_method
def test_mostly_missing_with_an_empty_slice(method, backend, rng, planted, distance):
    X, _ = planted(rng, (30, 30, 30), 2, noise=0.01)
    seen = rng.random(X.shape) < 0.1
    seen[:, 4] = False
    seen[7] = False
    seen[7, 0, 0] = True  # one cell for two unknowns
    m = mm.decompose(put(np.where(seen, X, np.nan), backend), method, 2, backend=backend)
    assert m.report.undetermined == ((7,), (4,), ())
    assert np.all(np.diff(m.report.history) <= 1e-12)
    unknown = np.zeros(X.shape, bool)
    unknown[7] = unknown[:, 4] = True
    np.testing.assert_array_equal(np.isnan(m.to_dense()), unknown)
    assert distance(m, X, ~unknown) < 0.02


def test_rank_five_is_recovered_from_a_tenth(planted, distance):
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, _ = planted(rng, (50, 50, 50), 5)
        seen = rng.random(X.shape) < 0.1
        errors.append(distance(mm.cp(X, 5, mask=seen), X, ~seen))
    assert np.sum(np.array(errors) < 1e-6) >= 19


@each_method
def test_points_never_observed_are_nan(method, rng, planted, distance):
    X, _ = planted(rng, SHAPE, 2)
    sea = np.ones(SHAPE[1:], bool)
    sea[2:4, 3:6] = False
    m = mm.decompose(X, method, 2, mask=sea)
    np.testing.assert_array_equal(np.isnan(m.to_dense()), np.broadcast_to(~sea, SHAPE))
    assert distance(mm.decompose(X, method, 2, mask=sea, extrapolate=True), X) < 1e-8


def test_missing_pixels_of_a_colour_image_are_filled(rng, planted, distance):
    X, _ = planted(rng, (20, 20, 3), 2)
    assert distance(mm.cp(X, 2, mask=rng.random((20, 20, 1)) < 0.7), X) < 1e-8


@each_method
def test_weights_of_rows_are_a_scaling(method, backend, rng, planted, distance):
    X, _ = planted(rng, SHAPE, 2, noise=0.3)
    weights = 5 * rng.random((11, 1)) + 0.1
    m = mm.decompose(put(X, backend), method, 2, weights=weights, tol=1e-10, backend=backend)
    roots = np.sqrt(weights)
    achieved = distance(m.to_dense() * roots, X * roots)
    assert m.report.relative_error == pytest.approx(achieved)
    oracle = mm.decompose(X * roots, method, 2).report.relative_error
    assert oracle * 0.99 <= achieved <= oracle * (1 + 1e-7)


@pytest.mark.parametrize("method", ["tucker", "tt"])
@pytest.mark.parametrize(("noise", "error"), [(0, 1e-6), (0.05, 0.06), (0.05, 0.01)])
def test_error_refers_to_observed_cells(method, noise, error, rng, planted, distance):
    X, _ = planted(rng, (14, 13, 12), 4, noise=noise)
    seen = rng.random(X.shape) < 0.7
    m = mm.decompose(X, method, error=error, mask=seen)
    assert distance(m.replace(adjustments=()), X, seen) <= error
    assert m.report.converged
    assert max(m.rank) == 4 or error < noise


def test_a_rank_cap_that_prevents_the_error_warns(rng):
    with pytest.warns(mm.ConvergenceWarning, match="rank=2"):
        mm.tucker(rng.random(SHAPE), 2, error=0.01, mask=rng.random(SHAPE) < 0.8)


def test_factors_are_orthonormal(rng, planted):
    X, _ = planted(rng, SHAPE, 3, "complex", noise=0.1)
    seen = rng.random(SHAPE) < 0.7
    partial = mm.tucker(X, (3, 2), modes=(2, 0), mask=seen)
    assert partial.rank == (2, 11, 3)
    cores = [core.reshape(-1, core.shape[2]) for core in mm.tt(X, 3, mask=seen).cores[:-1]]
    for basis in (*partial.matrices.values(), *cores):
        np.testing.assert_allclose(basis.conj().T @ basis, np.eye(basis.shape[1]), atol=1e-12)


@each_method
@pytest.mark.parametrize(
    ("dtype", "factor"), [("f8", 1e-150), ("f8", 1e150), ("f4", 2e3), ("f4", 1e-20), ("i2", 1e3)]
)
def test_scale_and_type(method, dtype, factor, rng, planted):
    X, _ = planted(rng, SHAPE, 2, noise=0.1)
    seen = rng.random(SHAPE) < 0.7
    m = mm.decompose(np.ma.array((X * factor).astype(dtype), mask=~seen), method, 2)
    plain = mm.decompose(X, method, 2, mask=seen)
    assert m.dtype == ("f4" if dtype == "f4" else "f8")
    assert m.report.relative_error == pytest.approx(plain.report.relative_error, rel=1e-3)
    np.testing.assert_allclose(m.to_dense() / factor, plain.to_dense(), atol=0.02)


@each_method
@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.parametrize("shape", [(6, 5, 4), (6, 1, 5), (7, 6)])
def test_constant_data(method, value, shape):
    X = np.full(shape, value)
    X.flat[3] = np.nan
    m = mm.decompose(X, method, 2)
    assert all(np.isfinite(array).all() for array in m.arrays())
    assert m.report.relative_error < 1e-7


@given(st.lists(st.integers(4, 7), min_size=2, max_size=4), st.sampled_from(["cp", "tucker", "tt"]))
def test_any_shape(planted, distance, shape, method):
    rng = np.random.default_rng(shape)
    X, _ = planted(rng, shape, 1)
    X.flags.writeable = False
    seen = rng.random(shape) < 0.85
    m = mm.decompose(np.asfortranarray(X), method, 1, mask=seen, extrapolate=True)
    assert distance(m, X) < 1e-6


def test_named_masks_and_weights_are_aligned(rng, planted):
    X, _ = planted(rng, SHAPE, 2, noise=0.2)
    seen, weights = rng.random((12, 10)) < 0.8, rng.random(11)
    named = mm.cp(
        xr.DataArray(X, dims=["t", "y", "x"]),
        2,
        mask=xr.DataArray(seen.T, dims=["x", "t"]),
        weights=xr.DataArray(weights, dims="y"),
    )
    plain = mm.cp(X, 2, mask=seen[:, None], weights=weights[:, None])
    np.testing.assert_allclose(named.to_dense(), plain.to_dense(), atol=1e-6)


def test_complete_data_pays_nothing(rng, planted):
    X, _ = planted(rng, SHAPE, 2, noise=0.1)
    weights = []

    @mm.traits(missing=True)
    def spy(tensor):
        weights.append(tensor.weights)
        return mm.CP(None, [np.ones((size, 1)) for size in tensor.shape])

    from multimode.decompositions.fitting import fit

    assert fit("spy", spy, X).report.passes == 1
    fit("spy", spy, X, mask=np.ones(SHAPE, bool))
    assert weights == [None, None]


def test_ragged_matrices_are_padded(rng):
    from multimode.decompositions.fitting import fit

    matrices, seen = [rng.random((rows, 4)) for rows in (3, 5, 2)], {}

    @mm.traits(missing=True, ragged=True)
    def spy(tensor):
        values = tensor.to_numpy()
        seen.update(values=values, weights=tensor.weights and tensor.weights.to_numpy())
        return mm.Tucker(values, [None] * 3)

    fit("spy", spy, matrices)
    for matrix, values, weights in zip(matrices, seen["values"], seen["weights"], strict=True):
        padding = [(0, 5 - len(matrix)), (0, 0)]
        np.testing.assert_array_equal(values, np.pad(matrix, padding))
        np.testing.assert_array_equal(weights, np.pad(np.ones_like(matrix), padding))
    with pytest.raises(ValueError, match="unequal shape"):
        mm.cp(matrices, 1)
    with pytest.raises(ValueError, match="columns"):
        fit("spy", spy, [matrix.T for matrix in matrices])


def test_absurd_values_in_the_gaps_are_warned_of():
    X = np.outer([1, 1, 100], [1, 1, 100.0])
    X[2, 2] = np.nan
    with pytest.warns(mm.DegeneracyWarning, match="In the gaps"):
        mm.cp(X, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.zeros(SHAPE, bool)}, "no observed cell"),
        ({"weights": np.zeros(10)}, "no observed cell"),
        ({"mask": np.ones((12, 11), bool)}, "does not broadcast"),
        ({"mask": np.full(10, 0.5)}, "neither True nor False"),
        ({"weights": -np.ones(10)}, "negative"),
        ({"weights": np.full(10, np.nan)}, "NaN"),
    ],
)
def test_bad_masks_and_weights(options, message, backend):
    with pytest.raises(ValueError, match=message):
        mm.cp(put(np.ones(SHAPE), backend), 1, backend=backend, **options)


def test_bad_data(backend):
    X = np.ones(SHAPE)
    X[0, 0, 0] = np.nan
    with pytest.raises(ValueError, match="hosvd needs complete data"):
        mm.hosvd(put(X, backend), backend=backend)
    with pytest.raises(ValueError, match="cannot use weights"):
        mm.hosvd(put(X, backend), weights=np.ones(10), backend=backend)
    with pytest.raises(ValueError, match="no observed cell"):
        mm.tt(put(X * np.nan, backend), 1, backend=backend)
    X[1, 1, 1] = np.inf
    with pytest.raises(ValueError, match="1 infinite"):
        mm.cp(put(X, backend), 1, backend=backend)


FITS = {
    "cp": ("cp", {"starts": 1, "max_iter": 4}),
    "non-negative cp": ("cp", {"nonnegative": True, "init": "random", "max_iter": 4}),
    "tucker": ("tucker", {"max_iter": 4, "scale": 1}),
    "tt": ("tt", {"max_iter": 4, "center": 0}),
}


@pytest.mark.parametrize(("method", "options"), FITS.values(), ids=FITS)
def test_within_a_budget_smaller_than_the_data(method, options, rng, planted, distance):
    X, _ = planted(rng, (60, 50, 40), 2, "positive", noise=0.05)
    X[rng.random(X.shape) < 0.3] = np.nan
    backend = mm.DaskBackend(memory=X.nbytes * 3)
    lazy = dask.array.from_array(X, chunks=((25, 35), (30, 20), 20), name=False)
    m = mm.decompose(lazy, method, 2, tol=0, backend=backend, **options)
    assert m.report.passes > 8  # nothing was kept
    assert distance(m, mm.decompose(X, method, 2, tol=0, **options).to_dense()) < 1e-3


def test_on_a_cluster(rng, planted, distance):
    from distributed import Client, LocalCluster

    X, _ = planted(rng, (40, 30, 20), 1, "positive")
    seen = rng.random(X.shape) < 0.7
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        shared = {"mask": seen, "backend": mm.DaskBackend(client, memory=X.nbytes * 6)}
        lazy = dask.array.from_array(X, chunks=(40, 6, 5), name=False)
        few = {"max_iter": 3, "tol": 0, **shared}
        for m in (
            mm.tt(lazy, 1, scale=2, **few),
            mm.tucker(lazy, 1, **few),
            mm.cp(lazy, 1, nonnegative=True, init="random", **few),
        ):
            assert distance(m, X) < 0.01
        assert m.errors(lazy, **shared).relative.max() < 0.01
        assert distance(m.transform(lazy, **shared), m.factors[0]) < 0.01
        assert distance(client.compute(m.impute(lazy, **shared)).result(), X) < 0.01
