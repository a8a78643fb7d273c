import numpy as np
import pytest
import xarray as xr
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression, minimize, nnls

import multimode as mm
from multimode.solvers.columns import NonNegative
from multimode.solvers.unimodal import unimodal

SHAPE = (12, 20, 10)
with_gaps = pytest.mark.parametrize("density", [1, 0.7])


def is_unimodal(column):
    peak = column.argmax()
    return (np.diff(column[: peak + 1]) >= 0).all() and (np.diff(column[peak:]) <= 0).all()


@given(st.integers(0, 999), st.integers(1, 6), st.booleans())
def test_nonnegative_rows_match_scipy(seed, rank, stacked):
    rng = np.random.default_rng(seed)
    designs = rng.standard_normal((8 if stacked else 1, 9, rank)) + 1
    targets = rng.standard_normal((8, 9)) + 0.5
    sides, grams = (targets[:, None] @ designs)[:, 0], designs.mT @ designs
    rows = NonNegative().update(sides, grams if stacked else grams[0], rng.random((8, rank)))
    pairs = zip(np.broadcast_to(designs, (8, 9, rank)), targets, strict=True)
    np.testing.assert_allclose(rows, [nnls(*pair)[0] for pair in pairs], atol=1e-9)


@given(st.integers(0, 999), st.integers(2, 15))
def test_unimodal_regression_is_the_best_of_all_splits(seed, size):
    rng = np.random.default_rng(seed)
    values, weights = rng.standard_normal(size) + 0.5, rng.random(size) + 0.1

    def split(at):
        halves = [(slice(at), True), (slice(at, None), False)]
        return np.concatenate(
            [
                isotonic_regression(values[part], weights=weights[part], increasing=up).x
                for part, up in halves
                if values[part].size
            ]
        ).clip(0)

    best = min(weights @ (split(at) - values) ** 2 for at in range(size + 1))
    found = unimodal(values, weights)
    assert is_unimodal(found)
    assert weights @ (found - values) ** 2 == pytest.approx(best)


@with_gaps
def test_a_constraint_that_holds_at_the_start_does_not_end_the_fit(
    density, backend, rng, planted, distance
):
    X, _ = planted(rng, SHAPE, 3, "positive")
    start = [rng.random((size, 3)) for size in SHAPE]
    before = [factor.copy() for factor in start]
    seen = rng.random(SHAPE) < density
    m = mm.cp(put(X, backend), 3, nonnegative=True, init=start, mask=seen, backend=backend)
    assert distance(m, X) < 1e-7
    assert min(factor.min() for factor in m.factors) >= 0
    assert np.all(np.diff(m.report.history) <= 1e-7)
    assert all(map(np.array_equal, start, before))


@with_gaps
def test_each_constraint_holds_and_fits_as_well_as_the_truth(density, backend, rng, distance):
    peaks = np.exp(-(((np.arange(20)[:, None] - [5, 9, 14]) / 3) ** 2))
    basis, known = np.linalg.qr(rng.standard_normal((10, 3))).Q, rng.standard_normal((4, 3))
    truth = np.einsum("ir,jr,kr,lr->ijkl", rng.random((6, 3)), peaks, basis, known * [1, 9, 3])
    X = truth + 0.1 * truth.std() * rng.standard_normal(truth.shape)
    seen = rng.random(X.shape) < density
    rules = {0: "nonnegative", 1: "unimodal", 2: "orthogonal", 3: {"fixed": known}}
    m = mm.cp(put(X, backend), 3, constraints=rules, mask=seen, backend=backend)
    assert m.factors[0].min() >= 0
    assert all(map(is_unimodal, m.factors[1].T))
    np.testing.assert_allclose(m.factors[2].T @ m.factors[2], np.eye(3), atol=1e-12)
    np.testing.assert_allclose(m.factors[3], known / np.linalg.norm(known, axis=0))
    assert m.report.relative_error == pytest.approx(distance(m, X, seen))
    assert m.report.relative_error <= distance(truth, X, seen)


def test_a_free_mode_takes_the_signs(rng, planted, distance):
    _, factors = planted(rng, SHAPE, 2, "positive")
    X = mm.CP([1, -1], factors).to_dense()
    m = mm.cp(X, 2, constraints={0: "nonnegative", 2: "nonnegative"})
    assert min(m.factors[0].min(), m.factors[2].min()) >= 0
    assert distance(m, X) < 1e-7


@with_gaps
def test_complex_constraints(density, rng, planted, distance):
    _, (a, b, c) = planted(rng, SHAPE, 2, "complex")
    X = mm.CP(None, [np.linalg.qr(a).Q, b, c]).to_dense()
    rules = {0: "orthogonal", 1: "smooth=1e-9, l1=1e-9", 2: {"fixed": c}}
    m = mm.cp(X, 2, constraints=rules, mask=rng.random(SHAPE) < density)
    assert distance(m, X) < 1e-6


PENALTIES = {
    "ridge": lambda u: np.sum(u**2, axis=0),
    "smooth": lambda u: np.sum(np.diff(u, 2, axis=0) ** 2, axis=0),
    "l1": lambda u: np.abs(u).sum(axis=0) ** 2 / len(u),
}


@with_gaps
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("name", PENALTIES)
def test_penalised_fits_are_minima(name, nonnegative, density, rng, planted):
    shape = (5, 8, 4)
    X, _ = planted(rng, shape, 2, "positive", noise=0.2)
    seen = rng.random(shape) < density
    m = mm.cp(X, 2, constraints={1: {name: 0.2}}, nonnegative=nonnegative, mask=seen, tol=1e-11)

    def objective(flat):
        a, b, c = np.split(flat.reshape(-1, 2), [5, 13])
        misfit = (np.einsum("ir,jr,kr->ijk", a, b, c) - X)[seen]
        return misfit @ misfit + 0.2 * np.sum(PENALTIES[name](b) * (a**2).sum(0) * (c**2).sum(0))

    found = np.vstack([m.factors[0] * m.weights, *m.factors[1:]]).ravel()
    bounds = [(0 if nonnegative else None, None)] * len(found)
    better = minimize(objective, found, bounds=bounds, options={"maxiter": 20})
    assert better.fun >= objective(found) * (1 - 1e-6)


def test_l1_makes_zeros_at_any_scale(rng, planted):
    X, _ = planted(rng, SHAPE, 2, "positive", noise=0.2)
    small, large = (mm.cp(X * unit, 2, constraints="1: l1=0.3") for unit in (1e-9, 1e9))
    assert 5 < np.sum(small.factors[1] == 0) < 35
    np.testing.assert_allclose(small.factors[1], large.factors[1], atol=1e-3)


def test_smoothness_bridges_an_empty_slice(rng, distance):
    X = np.einsum("i,j,k->ijk", rng.random(6), np.linspace(1, 2, 20), rng.random(5))
    m = mm.cp(X, 1, constraints="1: smooth=1", mask=(np.arange(20) != 7)[:, None])
    assert m.report.undetermined == ()
    assert distance(m, X) < 1e-6


def test_text_and_data_agree_and_are_saved(rng, planted, tmp_path):
    X, factors = planted(rng, SHAPE, 2, "positive", noise=0.1)
    np.save(tmp_path / "known.npy", factors[2])
    X = xr.DataArray(X, dims=["sample", "emission", "excitation"])
    text = f"0: nonnegative; emission: unimodal, smooth=0.1; -1: fixed={tmp_path / 'known.npy'}"
    data = {"sample": "nonnegative", 1: ["unimodal", {"smooth": 0.1}], 2: {"fixed": factors[2]}}
    mm.cp(X, 2, constraints=text).save(tmp_path / "m.npz")
    m = mm.load(tmp_path / "m.npz")
    np.testing.assert_array_equal(m.to_dense(), mm.cp(X, 2, constraints=data).to_dense())
    assert m.constraints == {
        0: {"nonnegative": True},
        1: {"unimodal": True, "smooth": 0.1},
        2: {"fixed": True},
    }


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ("0: nonnegative, orthogonal", "cannot be both"),
        ({0: ["unimodal", {"fixed": np.ones((4, 3))}]}, "cannot be both"),
        ("2: orthogonal", "size 2"),
        ("2: smooth=1", "3 positions"),
        ("nonegative", "Did you mean 'nonnegative'"),
        ("ridge", "needs a number"),
        ("ridge=-1", "0 or more"),
        ("3: unimodal", "out of range"),
        ("0: fixed", "needs its factor"),
        ({0: {"fixed": np.ones((4, 2))}}, "has shape"),
        ({0: {"fixed": np.zeros((4, 3))}}, "zeros"),
        ({m: {"fixed": np.ones((n, 3))} for m, n in enumerate((4, 3, 2))}, "nothing to fit"),
    ],
)
def test_what_cannot_hold_is_refused(constraints, message):
    with pytest.raises(ValueError, match=message):
        mm.cp(np.ones((4, 3, 2)), 3, constraints=constraints)


def test_nonnegative_is_refused_where_it_has_no_meaning():
    for fit in (mm.cp, mm.tucker):
        with pytest.raises(ValueError, match="complex"):
            fit(np.ones((4, 3, 2), complex), 1, nonnegative=True)
    with pytest.raises(ValueError, match="every rank"):
        mm.tucker(np.ones((4, 3, 2)), error=0.1, nonnegative=True)


@pytest.mark.parametrize("method", ["cp", "tucker"])
@pytest.mark.parametrize(("value", "error"), [(0.0, 0), (1.0, 0), (-1.0, 1)])
def test_nonnegative_fits_of_constants(method, value, error):
    m = mm.decompose(np.full((5, 4, 3), value), method, 2, nonnegative=True)
    assert all((array >= 0).all() for array in m.arrays())
    assert m.report.relative_error == pytest.approx(error, abs=1e-7)


@with_gaps
def test_nonnegative_tucker(density, backend, rng, planted, distance):
    truth, _ = planted(rng, SHAPE, 2, "positive")
    X = truth + 0.1 * truth.std() * rng.standard_normal(SHAPE)
    seen = rng.random(SHAPE) < density
    m = mm.tucker(put(X, backend), 2, nonnegative=True, mask=seen, backend=backend)
    assert all(array.min() >= 0 for array in m.arrays())
    assert m.report.relative_error == pytest.approx(distance(m, X, seen))
    assert m.report.relative_error <= distance(truth, X, seen)


def test_a_large_nonnegative_fit_takes_few_reads(rng, planted, distance):
    truth, _ = planted(rng, (80, 70, 60), 4, "positive")
    X = truth + 0.3 * truth.std() * rng.standard_normal(truth.shape)
    m = mm.cp(X, 4, nonnegative=True)
    plain = mm.cp(X, 4, nonnegative=True, solver="als", init=m, max_iter=10, tol=0)
    assert m.report.relative_error == pytest.approx(plain.report.relative_error, rel=1e-6)
    assert m.report.relative_error < distance(truth, X)
    assert m.report.passes < 25
