"""Awkward, large, labelled and wrong inputs."""

import tracemalloc
from functools import reduce

import dask.array
import numpy as np
import pytest
import xarray as xr
from backends import put
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import multimode as mm

RNG = np.random.default_rng(0)
X, M = RNG.standard_normal((3, 4, 3)), RNG.standard_normal((2, 4))
TWO = mm.NumPyBackend(workers=2)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["u1", "i2", "?", ">f8"])
def test_other_types_count_as_double(backend, dtype):
    values = RNG.integers(0, 250, (5, 4)).astype(dtype)
    own, exact = put(values, backend), values.astype(float)
    assert_allclose(mm.norm(own, backend=backend), np.linalg.norm(exact))
    assert_allclose(
        np.asarray(mm.contract("ij,ik->jk", own, own, backend=backend)), exact.T @ exact
    )
    assert_allclose(np.asarray(mm.kronecker([own, own], backend=backend)), np.kron(exact, exact))


def test_single_precision_is_kept(backend):
    own, matrix = put(X.astype("f4"), backend), M.astype("f4")
    results = [
        mm.mode_dot(own, matrix, 1, backend=backend),
        mm.mttkrp(own, [matrix.T[:3], None, matrix.T[:3]], 1, backend=backend),
        mm.symmetrize(own, [0, 2], backend=backend),
        mm.khatri_rao([own[0], own[1]], mask=np.ones(16, bool), backend=backend),
    ]
    assert [np.asarray(result).dtype for result in results] == ["f4"] * 4


@pytest.mark.parametrize(("scale", "dtype"), [(1e-200, "f8"), (1e200, "f8"), (1e30, "f4")])
def test_extreme_scales(backend, scale, dtype):
    own = put((X * scale).astype(dtype), backend)
    assert_allclose(mm.norm(own, backend=backend), scale * np.linalg.norm(X), rtol=1e-6)
    assert not mm.is_symmetric(own, [0, 2], backend=backend)


def test_norms_of_unusual_values():
    assert [mm.norm(np.zeros(3)), mm.norm([1, np.inf])] == [0, np.inf]
    assert np.isnan(mm.norm(np.ma.array([1, 2], mask=[0, 1])))


def test_long_single_precision_sums():
    values = np.full(5_000_000, 0.1, "f4")
    assert_allclose([mm.inner(values, values), mm.norm(values) ** 2], 50_000, rtol=1e-5)


def test_modes_can_be_named():
    named = xr.DataArray(X, dims=["x", "time", "y"])
    assert_allclose(mm.mode_dot(named, M, "time"), mm.mode_dot(X, M, 1))
    assert_allclose(mm.multi_mode_dot(named, [M], ["time"]), mm.mode_dot(X, M, 1))
    assert_allclose(mm.mttkrp(named, [M.T[:3]] * 3, "time"), mm.mttkrp(X, [M.T[:3]] * 3, 1))
    assert_allclose(mm.unfold(named, "y"), mm.unfold(X, 2))
    assert_allclose(mm.trace(named, "x", "y"), np.trace(X, 0, 0, 2))
    assert mm.is_symmetric(named.copy(data=mm.symmetrize(named, ["x", "y"])), ["y", "x"])
    with pytest.raises(ValueError, match="Did you mean 'time'"):
        mm.unfold(named, "tim")
    with pytest.raises(ValueError, match="different orders"):
        mm.inner(named, named.T)


LAYOUTS = {
    "C": lambda cube: cube,
    "Fortran": lambda cube: cube.T,
    "reversed": lambda cube: cube[::-1, :, ::-1],
    "thin": lambda cube: cube.reshape(2000, -1, 3),
    "integers": lambda cube: cube.view("i8"),
}


@pytest.fixture(scope="module")
def cube():
    return RNG.random((240, 240, 250))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mode_dot_does_not_copy_the_tensor(cube, layout):
    tensor = LAYOUTS[layout](cube)
    for mode, size in enumerate(tensor.shape):
        matrix = RNG.random((2, size))
        result, peak = peak_bytes(lambda: mm.mode_dot(tensor, matrix, mode, backend=TWO))  # noqa: B023
        assert peak - result.nbytes < 0.6 * tensor.nbytes
        fibres = np.moveaxis(tensor, mode, -1)[-1].astype(float)
        assert_allclose(np.moveaxis(result, mode, -1)[-1], fibres @ matrix.T)


def test_a_file_within_a_budget(cube, tmp_path):
    path, backend = tmp_path / "cube.npy", mm.DaskBackend(memory="30MB")
    np.save(path, cube)
    A, B = RNG.random((240, 4)), RNG.random((250, 4))
    for call, expected in [
        (lambda: mm.mttkrp(path, [A, A, B], 1, backend=backend), mm.mttkrp(cube, [A, A, B], 1)),
        (lambda: mm.mode_dot(path, A.T, 0, backend=backend), np.tensordot(A.T, cube, 1)),
        (lambda: mm.contract("ijk,kr->ijr", path, B, backend=backend), cube @ B),
        (lambda: mm.trace(path, backend=backend), np.trace(cube)),
        (lambda: mm.inner(path, path, backend=backend), np.vdot(cube, cube)),
    ]:
        result, peak = peak_bytes(lambda: np.asarray(call()))  # noqa: B023
        assert_allclose(result, expected)
        assert peak < 30e6


def test_symmetry_of_a_tensor_beyond_the_budget(tmp_path):
    tensor = RNG.random((48, 48, 48))
    np.save(tmp_path / "X.npy", tensor)
    result = mm.antisymmetrize(tmp_path / "X.npy", backend=mm.DaskBackend(memory="3MB"))
    assert result.npartitions > 2
    assert_allclose(result.compute(), mm.antisymmetrize(tensor), atol=1e-14)


def test_memory_does_not_grow_with_the_contracted_chunks():
    def peak(chunks):
        tall = dask.array.ones((200 * chunks, 200), chunks=200)
        product = mm.contract("ni,nj->ij", tall, tall, backend=mm.DaskBackend(memory="10MB"))
        result, peak = peak_bytes(lambda: product.compute(num_workers=1))
        assert_allclose(result, 200 * chunks)
        return peak

    assert peak(256) < 2 * peak(32)


def test_a_chain_of_large_operands_goes_pair_by_pair():
    A, B, C = RNG.random((3, 120, 120))
    lazy = [dask.array.from_array(matrix, chunks=30) for matrix in (A, C)]
    backend = mm.DaskBackend(memory="400kB")
    product = mm.contract("ij,jk,kl->il", lazy[0], B, lazy[1], backend=backend)
    assert_allclose(product.compute(), A @ B @ C)


def test_a_large_result_stays_lazy():
    vector = dask.array.arange(400_000.0, chunks=50_000)
    for product in (mm.contract("i,j->ij", vector, np.ones(400_000)), mm.outer([vector, vector])):
        assert product.shape == (400_000, 400_000)
    assert product[3, 5].compute() == 15


def test_a_result_that_cannot_fit_is_refused(backend):
    with pytest.raises(MemoryError, match=r"\d [A-Z]?B"):
        mm.kronecker([np.ones((100, 100))] * 5, backend=backend)


def test_the_refusal_offers_an_alternative():
    with pytest.raises(MemoryError, match=r"80 PB.*multi_mode_dot"):
        mm.kronecker([np.ones((100, 100))] * 4)


def test_on_a_cluster():
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster,
        Client(cluster) as client,
    ):
        lazy, model = put(X, "dask"), mm.CP(None, [X[:, 0], X[0], X[:, 1]])
        for call in [
            lambda T: mm.contract("ijk,aj,ilk->al", T, M, T),
            lambda T: mm.mttkrp(T, model.factors, 0),
            lambda T: mm.mode_dot(T, M, 1),
            lambda T: mm.kronecker([T, M]),
            lambda T: mm.unfold(T, 1),
            lambda T: mm.symmetrize(T, [0, 2]),
            lambda T: mm.inner(model, T) + mm.norm(T),
            lambda T: mm.embed(T[0]),
        ]:
            assert_allclose(np.asarray(call(lazy)), call(X))
        points = RNG.random((130_000, 3))
        labels, settings = 1 * (points.prod(axis=1) > 0.1), {"max_iter": 1, "tol": 0}
        fit = mm.TTClassifier(**settings, backend=mm.DaskBackend(client, memory="40MB"))
        fit.fit(points, dask.array.from_array(labels, chunks=7000))
        local = mm.TTClassifier(**settings).fit(points, labels)
        assert_allclose(fit.decision_function(points[:9]), local.decision_function(points[:9]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.mode_dot(X, M, 0), r"\(3, 4, 3\) and \(2, 4\).*mode 0"),
        (lambda: mm.mode_dot(X, M, 3), "mode=3"),
        (lambda: mm.mode_dot(np.ones((0, 4)), M, 1), "empty"),
        (lambda: mm.multi_mode_dot(X, [M], [0, 1]), "modes="),
        (lambda: mm.multi_mode_dot(X, [M[0], M[0]], [1, 1]), "removed"),
        (lambda: mm.multi_mode_dot(X, [M], [1], skip=1), "skip=1"),
        (lambda: mm.mttkrp(X, [M.T] * 3, 1), r"\(3, 4, 3\) and \(4, 2\).*mode 0"),
        (lambda: mm.khatri_rao([M, M.T]), r"\(2, 4\) and \(4, 2\).*mode 1"),
        (lambda: mm.khatri_rao([M, M], weights=[1, 2]), "weights"),
        (lambda: mm.kronecker([]), "at least one"),
        (lambda: mm.inner(X, X[:, :1]), r"\(3, 4, 3\) and \(3, 1, 3\).*mode 1"),
        (lambda: mm.inner(X, M, 1), "n_modes=1"),
        (lambda: mm.contract("ijk,aj->ik", X, M.T), r"\(3, 4, 3\) and \(4, 2\).*'j'.*mode 1"),
        (lambda: mm.contract("ij->i", X), "2 indices"),
        (lambda: mm.contract("ij->z", M), "subscripts"),
        (lambda: mm.contract("ij->ii", M), "subscripts"),
        (lambda: mm.contract("ii", M[:1]), "'i'"),
        (lambda: mm.trace(X), "no diagonal"),
        (lambda: mm.unfold(X, 0, "f"), "order='f'"),
        (lambda: mm.fold(M, 0, (4, 2)), r"\(2, 4\) is no unfolding of \(4, 2\)"),
        (lambda: mm.symmetrize(X), "Modes 0 and 1"),
        (lambda: mm.symmetrize(X, [0, -3]), "twice"),
        (lambda: mm.change_basis(X, np.eye(3), "uxd"), "variance"),
        (lambda: mm.change_basis(X, np.eye(3), "uud"), "mode 1"),
        (lambda: mm.change_basis(X[:, 0], np.ones((3, 3)), "dd"), "singular"),
    ],
)
def test_errors_say_what_is_wrong(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_errors_show_what_was_given():
    with pytest.raises(ValueError, match=r"\(3, 4, 3\) and \(2, 4\).*mode 1.*4 rows"):
        mm.mode_dot(X, M, 1, transpose=True)
    with pytest.raises(TypeError, match="in one list"):
        mm.kronecker(M, M)


def test_infinity_is_no_allowance(backend):
    lopsided = put(np.array([[0, np.inf], [2, 0]]), backend)
    assert not mm.is_symmetric(lopsided)
    assert not mm.is_alternating(lopsided)


def test_many_small_matrices_within_a_budget():
    matrices, small = list(RNG.standard_normal((20, 2, 2))), mm.DaskBackend(memory="4MB")
    product = mm.kronecker(matrices[:10], reverse=True, backend=small)
    assert_allclose(product.compute(), reduce(np.kron, matrices[9::-1]))
    product = mm.khatri_rao(matrices, weights=[1, 3], backend=small)
    assert_allclose(product[:, 1].compute(), 3 * reduce(np.kron, [A[:, 1] for A in matrices]))
