"""Large data in memory is cut where a sample shows a gap. No sample may cost accuracy."""

import dask.array
import numpy as np
import pytest
from backends import put
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import assert_orthonormal, error_of, from_factors, normal, planted

import multimode as mm
from multimode.solvers import sampling
from multimode.sources import DaskSource, TiledSource, as_source

SHAPES = [(90, 85, 80), (30, 28, 27, 26), (300, 60, 32), (20, 4500, 25), (4,) * 10]
METHODS = [mm.tucker, mm.tt, mm.cp]


@pytest.fixture
def gaps(monkeypatch):
    """The gaps that samples have shown."""
    found, make = [], sampling.Gap
    monkeypatch.setattr(sampling, "Gap", lambda *parts: found.append(parts) or make(*parts))
    return found


def without_samples(method, X, **goal):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "WIDE_GAP", -1)
        return error_of(method(X, **goal), X)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "F"), ("c16", "C")])
def test_a_sampled_cut_is_as_good_as_an_exact_one(backend, gaps, method, dtype, order):
    X = np.asarray(planted(SHAPES[0], 3, 0.02, dtype), order=order)
    model = method(X if backend == "dask" else put(X, backend), 3, backend=backend)
    assert gaps
    assert model.to_dense().dtype == X.dtype
    assert error_of(model, X) == pytest.approx(without_samples(method, X, rank=3), rel=2e-5)
    assert model.report.relative_error == pytest.approx(error_of(model, X), rel=2e-3)


@settings(max_examples=15)
@given(
    shape=st.sampled_from(SHAPES),
    rank=st.integers(1, 6),
    noise=st.sampled_from([0, 1e-7, 1e-3, 0.1]),
    slack=st.sampled_from([1.05, 2, 5]),
)
def test_the_error_is_a_guarantee(shape, rank, noise, slack):
    X, error = planted(shape, rank, noise), max(slack * noise, 1e-11)
    for method in (mm.tucker, mm.tt):
        model = method(X, error=error)
        assert error_of(model, X) <= error
        assert model.report.relative_error == pytest.approx(error_of(model, X), rel=1e-2, abs=1e-13)


@pytest.mark.parametrize("shape", [(16, 9, 4000), (20, 4500, 25)])
@pytest.mark.parametrize("noise", [1e-3, 0.5])
def test_shortening_a_long_mode_loses_nothing(shape, noise):
    X = planted(shape, 3, noise)
    for method in METHODS:
        model = method(X, 3)
        assert model.report.relative_error == pytest.approx(error_of(model, X), rel=1e-6)
        assert model.report.relative_error < noise


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_low_rank_is_recovered_to_rounding(shape):
    X = planted(shape, 3)
    for method in METHODS:
        assert error_of(method(X, 3), X) < 1e-11
    for factor in mm.tucker(X, 3).factors:
        assert_orthonormal(factor)


@pytest.mark.parametrize("strength", [3, 0.3, 0.03])
@pytest.mark.parametrize("shape", SHAPES[:3])
def test_a_component_that_the_sample_misses_is_found(shape, strength):
    X = planted(shape, 3, 1e-3)
    X[(1,) * X.ndim] += strength * np.linalg.norm(X)  # one cell, off every coarser grid
    for method in (mm.tucker, mm.tt):
        assert error_of(method(X, error=5e-3), X) <= 5e-3
        assert error_of(method(X, 4), X) < 1e-3
        assert error_of(method(X, 3), X) <= 1.0001 * without_samples(method, X, rank=3)


@pytest.mark.parametrize("dtype", [float, complex])
def test_contractions_shared_across_sweeps_are_plain_als(backend, dtype):
    rng, X = np.random.default_rng(0), planted((70, 65, 60), 4, 0.3, dtype)
    factors = [normal(rng, (size, 4), dtype) for size in X.shape]
    data = X if backend == "dask" else put(X, backend)
    model = mm.cp(data, 4, solver="als", init=factors, max_iter=4, tol=0, backend=backend)
    for mode in [0, 1, 2] * 4:
        a, b = (factor for other, factor in enumerate(factors) if other != mode)
        design = (a[:, None] * b).reshape(-1, 4)
        unfolded = np.moveaxis(X, mode, 0).reshape(X.shape[mode], -1)
        factors[mode] = np.linalg.lstsq(design, unfolded.T)[0].T
    np.testing.assert_allclose(model.to_dense(), from_factors(factors), atol=1e-8)
    assert model.report.passes == 6


def test_dask_arrays_in_memory_take_the_same_route(gaps):
    X = planted((170, 165, 160), 3, 0.02)
    tiled = dask.array.from_array(X, chunks=(100, 90, 80), name=False)
    separate = tiled.map_blocks(np.ascontiguousarray).persist()
    reordered = tiled.rechunk((85, -1, -1)).persist().blocks[::-1].persist()
    assert isinstance(as_source(tiled), TiledSource)
    assert not as_source(tiled + 1).resident
    for array in (tiled, separate, reordered):
        gaps.clear()
        model = mm.tucker(array, 3)
        assert gaps
        assert model.report.backend == "dask"
        assert error_of(model, array.compute()) == pytest.approx(0.02, rel=2e-3)
    assert isinstance(as_source(reordered), DaskSource)


@pytest.mark.parametrize("slack", [1.01, 1.3, 3])
def test_the_error_holds_where_short_modes_are_merged(slack):
    X = planted((2,) * 20, 14, 1e-3)
    assert error_of(mm.tt(X, error=slack * 1e-3), X) <= slack * 1e-3
