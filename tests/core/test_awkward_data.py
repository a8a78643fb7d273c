"""Inputs that break tensor libraries, on every method and every backend."""

import threading
import warnings

import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from planted import error_of, planted

import multimode as mm
from multimode.backends import as_tensors

METHODS = {
    "cp": mm.cp,
    "als": lambda X, rank, **options: mm.cp(X, rank, solver="als", **options),
    "hosvd": mm.hosvd,
    "tucker": mm.tucker,
    "tt": mm.tt,
}


@pytest.fixture(scope="module", params=METHODS)
def fit(request, backend):
    return lambda X, rank: METHODS[request.param](put(X, backend), rank, backend=backend)


@pytest.fixture(scope="module")
def noisy():
    return planted((9, 8, 7), 2, noise=0.05)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "bool"])
def test_integers_are_fitted_as_doubles(fit, dtype):
    rng = np.random.default_rng(0)
    X = np.einsum("i,j,k", *(rng.uniform(0, 1, size) for size in (6, 5, 4)))
    X = X > 0.05 if dtype == "bool" else (X / X.max() * np.iinfo(dtype).max).astype(dtype)
    model = fit(X, 1)
    assert model.dtype == np.float64
    np.testing.assert_allclose(model.to_dense(), fit(X.astype(float), 1).to_dense(), rtol=1e-9)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f8", 1e-150), ("f8", 1e150), ("f8", 1e-300), ("f4", 2e4), ("f4", 1e30), ("f4", 1e-30)],
)
def test_scale_does_not_change_the_error(fit, noisy, dtype, scale):
    X = (noisy * scale).astype(dtype)
    model, expected = fit(X, 2), error_of(fit(noisy, 2), noisy)
    assert model.to_dense().dtype == dtype
    assert error_of(model, X) == pytest.approx(expected, rel=1e-3)
    assert model.report.relative_error == pytest.approx(expected, rel=1e-3)


def test_a_long_sum_in_single_precision_stays_accurate(backend):
    X = np.full((2, 2_000_003), 0.1, "f4")
    (tensor,) = as_tensors(put(X, backend), backend=backend)
    assert tensor.squared_norm == pytest.approx(0.01 * X.size, rel=1e-5)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "store",
    [
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1, :, ::-1].copy()[::-1, :, ::-1],
        lambda X: X.transpose(1, 2, 0).copy().transpose(2, 0, 1),
        lambda X: X.astype(">f8"),
        read_only,
    ],
    ids=["fortran", "strided", "reversed", "permuted", "big-endian", "read-only"],
)
@pytest.mark.parametrize("method", METHODS)
def test_storage_does_not_change_the_model(method, backend, noisy, store):
    X = store(noisy)
    model = METHODS[method](X, 2, backend=backend)
    np.testing.assert_allclose(model.to_dense(), METHODS[method](noisy, 2).to_dense(), atol=1e-7)
    np.testing.assert_array_equal(X, noisy)


def with_zero_slice():
    X = planted((5, 4, 3), 2)
    X[2] = 0
    return X


@pytest.mark.parametrize(
    "X",
    [
        np.ones((4, 5, 3)),
        np.zeros((4, 5, 3)),
        with_zero_slice(),
        planted((6, 1, 5), 2),
        planted((7, 5), 2),
        np.full((1, 1), 3.0),
        planted((6, 5, 4, 3), 2, dtype=complex),
        planted((5, 1500, 3), 2, dtype=complex),
        np.ones((1200, 3, 2)),
    ],
    ids=["ones", "zeros", "zero slice", "size 1", "matrix", "cell", "complex", "long", "long ones"],
)
def test_exact_data_is_fitted_exactly(fit, X):
    model = fit(X, 2)
    assert all(np.isfinite(array).all() for array in model.arrays())
    assert error_of(model, X) < 1e-9
    assert model.report.relative_error == pytest.approx(error_of(model, X), abs=1e-14)
    assert model.report.converged


@pytest.mark.parametrize(
    ("X", "rank", "kind", "cause"),
    [
        (np.where(np.eye(3), np.inf, 1.0), 1, ValueError, "3 infinite"),
        (np.full((3, 3), np.nan), 1, ValueError, "observed|missing|NaN"),
        (np.ones((3, 0, 2)), 1, ValueError, "mode 1 is empty"),
        (np.ones(3), 1, ValueError, "two modes"),
        (np.ones((3, 3)), 0, ValueError, "rank=0"),
        (np.ones((3, 3)), -1, ValueError, "rank=-1"),
        (np.ones((3, 3)), 2.5, ValueError, "rank=2.5"),
        (np.ones((3, 3)), "2", TypeError, "rank='2'"),
    ],
)
def test_bad_input_names_its_cause(fit, X, rank, kind, cause):
    with pytest.raises(kind, match=cause):
        fit(X, rank)


def test_a_mistyped_option_suggests_the_nearest(noisy):
    with pytest.raises(TypeError, match="Did you mean 'max_iter'"):
        mm.cp(noisy, 2, maxiter=3)


def test_calls_repeat_and_touch_no_global_state(fit, noisy):
    import tensorly

    before = np.random.get_state()[1].copy(), tensorly.get_backend()  # noqa: NPY002
    results = [fit(noisy, 2)]
    threads = [threading.Thread(target=lambda: results.append(fit(noisy, 2))) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 3
    for other in results[1:]:
        np.testing.assert_array_equal(other.to_dense(), results[0].to_dense())
    np.testing.assert_equal((np.random.get_state()[1], tensorly.get_backend()), before)  # noqa: NPY002


@pytest.mark.parametrize("method", METHODS)
@given(
    shape=st.lists(st.integers(1, 6), min_size=2, max_size=5),
    rank=st.integers(1, 4),
    dtype=st.sampled_from(["f4", "f8", "c8", "c16"]),
)
def test_the_reported_error_is_the_true_one(method, shape, rank, dtype):
    X = planted(shape, 2, noise=0.1, dtype=dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # too high a rank may diverge
        model = METHODS[method](X, rank)
    assert (model.shape, model.dtype) == (X.shape, X.dtype)
    slack = 2e-4 if dtype in ("f4", "c8") else 1e-8
    assert model.report.relative_error == pytest.approx(error_of(model, X), abs=slack)
