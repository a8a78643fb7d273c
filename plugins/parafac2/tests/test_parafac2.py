import numpy as np
import pytest
from multimode_parafac2 import Parafac2
from tensorly.decomposition import parafac2 as tensorly_parafac2
from tensorly.parafac2_tensor import parafac2_to_slices

import multimode as mm


def planted(seed=0, rank=3, noise=0.0, dtype=float):
    """Slices of unequal length, and the scores and loadings that they were made from."""
    rng = np.random.default_rng(seed)
    scores, mixing = rng.uniform(0.2, 1.2, (16, rank)), rng.random((rank, rank)) + np.eye(rank)
    loadings, slices = mm.solvers.gaussian(rng, (14, rank), np.dtype(dtype)), []
    for row in scores:
        basis = np.linalg.qr(mm.solvers.gaussian(rng, (rng.integers(10, 25), rank), loadings.dtype))
        clean = basis.Q @ mixing @ np.diag(row) @ loadings.T
        slices.append(clean + noise * rng.standard_normal(clean.shape))
    return slices, scores, loadings


def padded(slices):
    rows = max(map(len, slices))
    return np.stack(
        [np.pad(x, [(0, rows - len(x)), (0, 0)], constant_values=np.nan) for x in slices]
    )


def distance(found, wanted):
    return np.linalg.norm(np.vstack(found) - np.vstack(wanted)) / np.linalg.norm(np.vstack(wanted))


def congruence(found, wanted):
    """The worst cosine between a wanted column and the nearest that was found."""
    found, wanted = (matrix / np.linalg.norm(matrix, axis=0) for matrix in (found, wanted))
    return np.abs(found.conj().T @ wanted).max(0).min()


def test_it_conforms():
    mm.testing.check_decomposition("parafac2", rank=2)


@pytest.mark.parametrize(("seed", "rank"), [(0, 1), (1, 2), (2, 3), (3, 3), (4, 4)])
def test_planted_factors_are_recovered(seed, rank):
    slices, scores, loadings = planted(seed, rank)
    model = mm.decompose(slices, "parafac2", rank=rank)
    assert distance(model.to_slices(), slices) < 1e-8
    assert congruence(model.loadings, loadings) > 1 - 1e-8
    assert congruence(np.abs(model.scores), scores) > 1 - 1e-8


def test_complex_slices_are_fitted_down_to_the_noise():
    clean, noisy = (planted(noise=noise, dtype=complex)[0] for noise in (0, 0.02))
    model = mm.decompose(noisy, "parafac2", rank=3, tol=1e-5)
    assert distance(model.to_slices(), noisy) < distance(clean, noisy)


def test_the_model_has_the_promised_form():
    slices, *_ = planted(noise=0.05)
    model = mm.decompose(slices, "parafac2", rank=3, starts=2)
    products = model.profiles.mT @ model.profiles
    assert np.allclose(products, products[0])
    assert np.allclose(products[0].diagonal(), 1)
    assert np.allclose(np.linalg.norm(model.loadings, axis=0), 1)
    assert (model.scores > 0).all()
    assert (np.diff(np.linalg.norm(model.scores, axis=0)) <= 0).all()
    assert model.lengths == tuple(map(len, slices))
    assert np.array_equal(np.isnan(model.to_dense()), np.isnan(padded(slices)))
    assert model.report.relative_error == pytest.approx(distance(model.to_slices(), slices))


def test_the_error_is_no_worse_than_tensorlys():
    slices, *_ = planted(noise=0.05)
    theirs = distance(parafac2_to_slices(tensorly_parafac2(slices, 3, random_state=0)), slices)
    assert mm.decompose(slices, "parafac2", rank=3).report.relative_error <= theirs * (1 + 1e-6)


@pytest.mark.parametrize("backend", ["numpy", "tensorly", "dask"])
def test_a_list_and_padding_give_one_model(backend, tmp_path):
    slices, *_ = planted(noise=0.05)
    mm.decompose(padded(slices), "parafac2", rank=3, backend=backend).save(tmp_path / "m.npz")
    listed = mm.decompose(slices, "parafac2", rank=3, backend=backend)
    assert distance(mm.load(tmp_path / "m.npz").to_slices(), listed.to_slices()) < 1e-6


def test_scattered_missing_cells_are_filled_in():
    slices, *_ = planted()
    rng = np.random.default_rng(0)
    holed = [np.where(rng.random(x.shape) < 0.1, np.nan, x) for x in slices]
    assert distance(mm.decompose(holed, "parafac2", rank=3).to_slices(), slices) < 1e-6


@pytest.mark.parametrize(
    ("X", "rank", "message"),
    [
        (np.ones((4, 5)), 1, "three modes"),
        (np.ones((4, 5, 3)), 4, "3 columns"),
        (np.ones((4, 5, 3)), 0, "rank=0"),
        ([np.ones((5, 4)), np.ones((2, 4))], 3, "2 rows that slice 1"),
    ],
)
def test_what_cannot_be_fitted_is_refused(X, rank, message):
    with pytest.raises(ValueError, match=message):
        mm.decompose(X, "parafac2", rank=rank)


def test_arrays_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        Parafac2(np.ones((4, 2)), np.ones((4, 5, 3)), np.ones((6, 2)))
