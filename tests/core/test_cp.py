import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from planted import error_of, from_factors, normal, planted

import multimode as mm


def textbook_als(X, factors, sweeps):
    factors = list(factors)
    for mode in [*range(X.ndim)] * sweeps:
        others = [factor for other, factor in enumerate(factors) if other != mode]
        columns = [from_factors([f[:, [r]] for f in others]) for r in range(factors[0].shape[1])]
        design = np.reshape(columns, (len(columns), -1)).T
        targets = np.moveaxis(X, mode, -1).reshape(len(design), -1)
        factors[mode] = np.linalg.lstsq(design, targets)[0].T
    return from_factors(factors)


@given(
    shape=st.lists(st.integers(3, 6), min_size=2, max_size=5),
    dtype=st.sampled_from([float, complex]),
    order=st.sampled_from("CF"),
)
def test_als_is_the_textbooks(backend, shape, dtype, order):
    rng = np.random.default_rng(0)
    X = np.asarray(normal(rng, shape, dtype), order=order)
    init = [normal(rng, (size, 2), dtype) for size in shape]
    kept = [factor.copy() for factor in init]
    model = mm.cp(put(X, backend), 2, solver="als", init=init, max_iter=3, tol=0, backend=backend)
    np.testing.assert_allclose(model.to_dense(), textbook_als(X, init, 3), atol=1e-9)
    np.testing.assert_equal(init, kept)
    assert model.report.iterations == len(model.report.history) == 3


@pytest.mark.parametrize("shape", [(70, 64, 62), (24, 23, 22, 23)])
def test_als_in_blocks_is_the_textbooks(backend, shape):
    rng = np.random.default_rng(0)
    X, init = normal(rng, shape), [normal(rng, (size, 3)) for size in shape]
    model = mm.cp(put(X, backend), 3, solver="als", init=init, max_iter=2, tol=0, backend=backend)
    np.testing.assert_allclose(model.to_dense(), textbook_als(X, init, 2), atol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "als"])
def test_amino_reaches_the_published_fit(backend, data_dir, solver):
    X = np.load(data_dir / "dense/amino.npy")
    model = mm.cp(put(X, backend), 3, solver=solver, backend=backend)
    assert np.sum((X - model.to_dense()) ** 2) <= 1445118
    assert 1 - model.report.relative_error == pytest.approx(0.974951, abs=1e-6)


@pytest.mark.parametrize(
    ("shape", "rank", "cosine", "dtype"),
    [
        ((40, 40, 40), 5, 0.95, float),
        ((12, 11, 10, 9), 4, 0.8, complex),
        ((6, 6, 6, 6, 6), 8, None, float),
        ((30, 5, 5), 7, None, float),
        ((140, 10, 150), 3, 0.5, np.float32),
    ],
)
def test_the_default_solver_crosses_swamps(backend, shape, rank, cosine, dtype):
    X = planted(shape, rank, noise=0.001, cosine=cosine, dtype=dtype)
    model = mm.cp(put(X, backend), rank, backend=backend)
    assert error_of(model, X) < 0.001
    assert error_of(model, X) == pytest.approx(error_of(mm.cp(X, rank), X), abs=1e-6)
    assert model.report.converged


@pytest.mark.parametrize("solver", ["auto", "als"])
def test_a_rank_above_every_mode(backend, solver):
    X = normal(np.random.default_rng(0), (10, 2, 2))
    model = mm.cp(put(X, backend), 5, solver=solver, backend=backend)
    assert model.rank == 5
    assert error_of(model, X) < 1e-10


def test_a_matrix_gets_its_truncated_svd():
    X = normal(np.random.default_rng(0), (30, 20))
    np.testing.assert_allclose(mm.cp(X, 4).weights, np.linalg.svd(X, compute_uv=False)[:4])


def test_the_model_is_canonical():
    model = mm.cp(planted((8, 7, 6), 3, dtype=complex), 3)
    assert np.all(np.diff(model.weights) < 0)
    for mode, factor in enumerate(model.factors):
        np.testing.assert_allclose(np.linalg.norm(factor, axis=0), 1)
        largest = factor[np.abs(factor).argmax(axis=0), range(3)]
        assert mode == 0 or np.allclose(largest, np.abs(largest))


@pytest.mark.filterwarnings("ignore::multimode.ConvergenceWarning")
def test_diverging_components_are_reported(backend):
    # The limit of rank-2 tensors, though of rank 3 itself, so that no best fit exists.
    X = np.zeros((2, 2, 2))
    X[0, 0, 1] = X[0, 1, 0] = X[1, 0, 0] = 1
    with pytest.warns(mm.DegeneracyWarning, match="Components 0, 1"):
        assert mm.cp(put(X, backend), 2, backend=backend).report.diverging == (0, 1)


def test_a_fit_that_runs_out_of_iterations_says_so():
    X = planted((20, 20, 20), 4, noise=0.01, cosine=0.9)
    with pytest.warns(mm.ConvergenceWarning, match="after 5 iterations"):
        model = mm.cp(X, 4, solver="als", max_iter=5)
    assert (model.report.converged, model.report.stop_reason) == (False, "max_iter")
    assert "stopped by max_iter" in repr(model)


def test_a_fit_can_start_from_a_model():
    X = planted((9, 8, 7), 3, noise=0.1)
    first = mm.cp(X, 3)
    for init in (first, first.to_tensorly(), first.factors, (first.weights, first.factors)):
        again = mm.cp(X, 3, init=init)
        assert again.report.iterations <= 2
        assert error_of(again, X) == pytest.approx(error_of(first, X))
    with pytest.raises(ValueError, match=r"init has shape \(9, 8, 7\) and rank 3"):
        mm.cp(X, 2, init=first)


def test_cp_takes_no_error():
    with pytest.raises(TypeError, match="no option 'error'"):
        mm.cp(np.ones((3, 3)), 1, error=0.1)


@pytest.mark.parametrize(("progress", "shown"), [(None, False), (False, False), (True, True)])
def test_progress_is_silent_in_a_pipe_unless_asked_for(capsys, monkeypatch, progress, shown):
    monkeypatch.setattr("multimode.support.progress.DELAY", 0)
    mm.cp(planted((5, 5, 5), 2), 2, solver="als", max_iter=3, tol=0, progress=progress)
    out, err = capsys.readouterr()
    assert (out, "iterations" in err) == ("", shown)
