"""Fits on accelerators. Without one, PyTorch's processor takes the routes that a device would."""

from importlib import import_module

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from planted import error_of, hilbert, planted

import multimode as mm
from multimode.backends import as_tensors
from multimode.backends.engines import PyTorch
from multimode.kernels.projections import ModeProducts
from multimode.testing import check_backend, check_decomposition

LIBRARIES = {"pytorch:cuda": "torch", "cupy": "cupy", "jax": "jax.numpy"}


@pytest.fixture(params=["pytorch:cpu", *LIBRARIES])
def backend(request, monkeypatch):
    if request.param == "pytorch:cpu":
        monkeypatch.setattr(PyTorch, "accelerated", True)
    elif not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    else:
        pytest.importorskip(LIBRARIES[request.param])
    return mm.TensorLyBackend(request.param)


@pytest.fixture
def put(backend):
    """Makes an array of the backend's library, on its device."""
    if backend.engine.name == "pytorch":
        return lambda array: torch.tensor(array, device=backend.engine.device)
    return import_module(LIBRARIES[backend.engine.name]).asarray


def test_the_backend_and_the_methods_conform(backend):
    check_backend(backend)
    for method in ("cp", "hosvd", "tucker", "tt"):
        check_decomposition(method, rank=2, backends=[backend])


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("fit", [mm.cp, mm.hosvd, mm.tucker, mm.tt])
def test_large_fits_reach_numpys_error_and_report_it(put, fit, dtype):
    X = planted((40, 260, 270), 4, 0.05, dtype)
    model = fit(put(X), 4)
    assert model.report.backend.startswith("tensorly")
    assert model.dtype == X.dtype
    assert error_of(model, X) == pytest.approx(error_of(fit(X, 4), X), rel=1e-4)
    assert model.report.relative_error == pytest.approx(error_of(model, X), rel=1e-3)


@pytest.mark.parametrize("shape", [(70, 80, 90), (30, 31, 32, 33)])
def test_als_takes_the_same_steps(put, shape):
    X, options = planted(shape, 3, 0.1), {"solver": "als", "max_iter": 3, "tol": 0}
    assert_allclose(mm.cp(put(X), 3, **options)[:2], mm.cp(X, 3, **options)[:2], atol=1e-9)


@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-5), ("f8", 1e-12)])
@pytest.mark.parametrize("fit", [mm.tucker, mm.tt])
def test_the_least_errors_are_met(put, fit, dtype, error):
    X = hilbert(90, 100, 110).astype(dtype)
    assert error_of(fit(put(X), error=error), X) <= error


def test_a_mask_or_a_matrix_follows_the_data_to_its_device(backend, put):
    X = planted((70, 80, 90), 2)
    mask = np.random.default_rng(0).random(X.shape) < 0.8
    assert error_of(mm.cp(put(X * mask), 2, mask=mask), X) < 1e-5
    product = mm.contract("ijk,lk->ijl", put(X), X[0])
    assert product.device == put(X).device
    assert_allclose(backend.to_numpy(product), X @ X[0].T, atol=1e-9)


def test_one_nan_among_many_cells_counts_as_missing(put):
    X = planted((20, 200, 210), 2)
    gappy = X.copy()
    gappy[3, 4, 5] = np.nan
    assert error_of(mm.tucker(put(gappy), 2), X) < 1e-5


def test_a_kept_product_is_never_fetched(backend, put, monkeypatch):
    X = planted((70, 80, 90), 2)
    (tensor,) = as_tensors(put(X), backend=backend)
    with monkeypatch.context() as patch:
        patch.setattr(tensor.backend, "to_numpy", lambda block: pytest.fail("fetched"))
        kept = tensor.map(ModeProducts({2: X[0]})).persist()
    assert kept.view.source.array.device == put(X).device
    assert_allclose(kept.to_numpy(), X @ X[0].T, atol=1e-9)


@pytest.mark.parametrize("fit", [mm.cp, mm.tucker, mm.tt])
def test_a_device_that_is_short_of_memory_works_in_blocks(backend, put, fit, monkeypatch):
    X = planted((40, 260, 270), 4, 0.05)
    monkeypatch.setattr(type(backend.engine), "free_bytes", X.nbytes)
    assert error_of(fit(put(X), 4), X) == pytest.approx(error_of(fit(X, 4), X), rel=1e-4)


def test_a_checkpoint_holds_a_fit_on_the_device(put, tmp_path):
    X = planted((40, 260, 270), 4, 0.05)
    model = mm.tucker(put(X), 4, checkpoint=tmp_path / "run.npz")
    assert error_of(model, X) == pytest.approx(error_of(mm.tucker(X, 4), X), rel=1e-6)


@pytest.mark.parametrize("engine", ["numpy:cuda", "pytorch:cuda:99", "pytorch:gpu"])
def test_a_device_that_cannot_be_used_is_refused_by_name(engine):
    with pytest.raises(ValueError, match=f"device='{engine.partition(':')[2]}'"):
        mm.cp(np.ones((2, 3, 4)), 1, backend=f"tensorly:{engine}")
