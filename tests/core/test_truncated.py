"""HOSVD, Tucker and the tensor train against SVDs in plain NumPy."""

import tracemalloc

import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from planted import assert_orthonormal, error_of, hilbert, normal, planted, unfold

import multimode as mm
from multimode.solvers import linalg, truncation

METHODS = [mm.hosvd, mm.tucker, mm.tt]
shapes = st.lists(st.integers(1, 7), min_size=2, max_size=5)


def tt_svd_error(X, rank):
    rest, lost = X.reshape(1, -1), 0
    for size in X.shape[:-1]:
        _, values, right = np.linalg.svd(rest.reshape(len(rest) * size, -1), full_matrices=False)
        rest, lost = values[:rank, None] * right[:rank], lost + np.sum(values[rank:] ** 2)
    return np.sqrt(lost) / np.linalg.norm(X)


def hosvd_error(X, rank):
    core = X
    for mode in range(X.ndim):
        basis = np.linalg.svd(unfold(X, mode), full_matrices=False).U[:, :rank]
        core = np.moveaxis(np.tensordot(basis.conj().T, core, (1, mode)), 0, mode)
    return np.sqrt(max(1 - (np.linalg.norm(core) / np.linalg.norm(X)) ** 2, 0))


@given(shape=shapes, dtype=st.sampled_from([float, complex]))
def test_hosvd_has_its_defining_properties(backend, shape, dtype):
    X = normal(np.random.default_rng(1), shape, dtype)
    model = mm.hosvd(put(X, backend), backend=backend)
    np.testing.assert_allclose(model.to_dense(), X, atol=1e-12)
    for mode, factor in enumerate(model.factors):
        values = np.linalg.svd(unfold(X, mode), compute_uv=False)
        assert factor.shape == (X.shape[mode], len(values))
        assert_orthonormal(factor)
        np.testing.assert_allclose(model.singular_values[mode], values, atol=1e-11)
        slices = unfold(model.core, mode)
        np.testing.assert_allclose(slices @ slices.conj().T, np.diag(values**2), atol=1e-9)


def test_hosvd_resolves_tiny_singular_values(backend):
    X = hilbert(20, 21, 22)
    model = mm.hosvd(put(X, backend), 2, backend=backend)
    expected = np.linalg.svd(unfold(X, 1), compute_uv=False)
    np.testing.assert_allclose(model.singular_values[1], expected, atol=1e-13)


@given(shape=shapes, rank=st.integers(1, 5), dtype=st.sampled_from([float, complex]))
def test_errors_match_the_textbook_algorithms(backend, shape, rank, dtype):
    X = normal(np.random.default_rng(2), shape, dtype)
    errors = [error_of(method(put(X, backend), rank, backend=backend), X) for method in METHODS]
    assert errors[0] == pytest.approx(hosvd_error(X, rank), abs=1e-7)
    assert errors[2] == pytest.approx(tt_svd_error(X, rank), abs=1e-12)
    tails = [np.linalg.svd(unfold(X, m), compute_uv=False)[rank:] for m in range(X.ndim)]
    assert errors[1] <= np.linalg.norm(np.concatenate(tails)) / np.linalg.norm(X) + 1e-12


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(12, 11, 10), (3,) * 7, (130, 6, 140)])
def test_backends_agree_to_rounding(backend, method, shape):
    X = planted(shape, 3, noise=0.05)
    model, reference = method(put(X, backend), 3, backend=backend), method(X, 3)
    for array, expected in zip(model.arrays(), reference.arrays(), strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-9 * np.abs(expected).max())
    assert model.report.backend == backend


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "error"), [("f8", 1e-12), ("f8", 1e-13), ("f4", 1e-5)])
def test_an_error_below_the_reach_of_a_gram_matrix_is_met(backend, method, dtype, error):
    X = hilbert(30, 30, 30).astype(dtype)
    model = method(put(X, backend), error=error, backend=backend)
    assert error_of(model, X) <= error
    assert max(model.rank) <= 17
    assert model.report.converged


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(30, 30, 30), (2000, 9, 8), (300, 4, 310)])
def test_a_rank_reaches_the_error_that_it_can(method, shape):
    X = hilbert(*shape)
    assert error_of(method(X, 26), X) < 1e-12


@pytest.mark.parametrize("method", METHODS)
@given(
    shape=st.lists(st.integers(2, 12), min_size=2, max_size=4),
    digits=st.floats(0.1, 13),
    noise=st.sampled_from([0, 1e-9, 1e-3, 1]),
    dtype=st.sampled_from(["f4", "f8", "c16"]),
)
def test_error_is_a_guarantee(method, shape, digits, noise, dtype):
    X = (hilbert(*shape) + noise * normal(np.random.default_rng(3), shape, dtype)).astype(dtype)
    error = max(10**-digits, 1e-5 if dtype == "f4" else 1e-13)
    assert error_of(method(X, error=error), X) <= error


@pytest.mark.parametrize("error", [0.02, 1e-9])
def test_a_sketch_finds_the_planted_ranks_by_error(error):
    X = planted((330, 8, 340), 5, noise=error / 2)
    model = mm.tucker(X, error=error)
    assert model.rank == (5, 5, 5)
    assert error_of(model, X) <= error


def test_a_sketch_that_is_too_narrow_is_not_trusted():
    X = planted((330, 3, 340), 50, noise=0.001)
    model = mm.tucker(X, error=0.01)
    assert model.rank == (50, 3, 50)
    assert error_of(model, X) <= 0.01


@pytest.mark.parametrize("method", METHODS)
def test_a_rank_cap_that_prevents_the_error_warns(method):
    X = hilbert(10, 10, 10)
    with pytest.warns(mm.ConvergenceWarning, match="rank=2 prevents error=1e-06"):
        model = method(X, 2, error=1e-6)
    assert (model.report.converged, max(model.rank)) == (False, 2)
    assert max(method(X, 9, error=1e-2).rank) <= 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "error"), [("f8", 1e-14), ("f4", 1e-6), ("f8", 5), ("f8", -1)])
def test_an_error_that_cannot_be_promised_is_refused(method, dtype, error):
    with pytest.raises(ValueError, match=f"error={error}"):
        method(np.ones((3, 3), dtype), error=error)


def test_ranks_are_clipped_to_the_shape():
    X = normal(np.random.default_rng(0), (10, 2, 3))
    assert mm.tucker(X, 50).rank == mm.hosvd(X, 50).rank == (6, 2, 3)
    assert mm.tt(X, 50).rank == mm.tt(X, (1, 50, 50, 1)).rank == (1, 6, 3, 1)
    assert mm.tt(X, (2, 1)).rank == (1, 2, 1, 1)
    with pytest.raises(ValueError, match="each of the 3 modes"):
        mm.tucker(X, (2, 2))


@pytest.mark.parametrize("X", [np.ones((4, 5, 3)), np.zeros((4, 5, 3)), np.ones((1500, 3, 3))])
def test_factors_are_orthonormal_even_where_the_data_has_no_rank(X):
    train = [core.reshape(-1, 2) for core in mm.tt(X, 2).cores[:-1]]
    for factor in (*mm.hosvd(X, 2).factors, *mm.tucker(X, 2).factors, *train):
        assert factor.shape[1] == 2
        assert_orthonormal(factor)


def test_a_complex_trains_error_falls_with_its_rank(backend):
    X = normal(np.random.default_rng(0), (32, 32, 32), complex)
    errors = [error_of(mm.tt(put(X, backend), rank, backend=backend), X) for rank in range(1, 15)]
    assert np.all(np.diff(errors) < 0)


def test_hooi_reaches_tensorlys_fit(backend):
    from tensorly.decomposition import tucker

    X = planted((20, 19, 18), 6, noise=0.5)
    model = mm.tucker(put(X, backend), 3, tol=1e-9, backend=backend)
    theirs = mm.Tucker.from_tensorly(tucker(X, [3, 3, 3], tol=1e-12))
    assert error_of(model, X) == pytest.approx(error_of(theirs, X), rel=1e-7)
    assert np.all(np.diff(model.report.history) <= 1e-12)
    assert error_of(model, X) < error_of(mm.tucker(X, 3, max_iter=0), X)


@pytest.mark.parametrize("shape", [(9, 8, 7), (150, 40, 140)])
def test_tucker_on_some_modes(backend, shape):
    X = planted(shape, 3, noise=0.01)
    model = mm.tucker(put(X, backend), (3, 4), modes=(-1, 0), backend=backend)
    assert (model.rank, model.factors[1]) == ((4, shape[1], 3), None)
    assert error_of(model, X) < 0.01


@pytest.mark.parametrize("options", [{"rank": 4}, {"error": 0.3}])
def test_two_long_sides_need_no_gram_matrix(monkeypatch, options):
    monkeypatch.setattr(truncation, "LONG_SIDE", 100)
    X = planted((500, 600), 4, noise=0.2, dtype=complex)
    model, values = mm.hosvd(X, **options), np.linalg.svd(X, compute_uv=False)
    np.testing.assert_allclose(model.singular_values[0], values[:4], rtol=1e-8)
    assert error_of(model, X) == pytest.approx(np.linalg.norm(values[4:]) / np.linalg.norm(values))


@pytest.mark.parametrize("method", [mm.cp, *METHODS])
@pytest.mark.parametrize("shape", [(512, 3, 3, 512), (12, 500, 500), (10**5, 5, 4)])
def test_skewed_shapes_take_memory_near_their_size(method, shape):
    X = planted(shape, 3, noise=0.01)
    tracemalloc.start()
    model = method(X, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes + 32e6  # and a block for each thread
    assert model.report.relative_error < 0.0101


def test_gesvd_takes_over_when_gesdd_fails(monkeypatch):
    def fail(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    matrix = hilbert(6, 4)
    monkeypatch.setattr(np.linalg, "svd", fail)
    left, values, right = linalg.svd(matrix)
    np.testing.assert_allclose(left * values @ right, matrix)
    assert error_of(mm.tt(hilbert(9, 9, 9), error=1e-12), hilbert(9, 9, 9)) < 1e-12
