"""The identities of multilinear algebra, and agreement with TensorLy's functions."""

import numpy as np
import pytest
import tensorly as tl
from backends import put
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tensorly import tenalg

import multimode as mm

generators = st.integers(0, 999).map(np.random.default_rng)
few = settings(max_examples=4)


def values(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def same(left, right):
    assert_allclose(np.asarray(left), np.asarray(right), atol=1e-9)


@few
@given(generators)
def test_kronecker_product_acts_factor_by_factor(backend, rng):
    A, B, a, b = (put(values(rng, *shape), backend) for shape in [(3, 4), (2, 5), (4,), (5,)])
    left = mm.kronecker([A, B], backend=backend) @ mm.kronecker([a, b], backend=backend)
    same(left, mm.kronecker([A @ a, B @ b], backend=backend))


@few
@given(generators, st.integers(0, 2), st.sampled_from(["c", "kolda", "cyclic"]))
def test_mode_product_multiplies_the_unfolding(backend, rng, mode, order):
    X, A = put(values(rng, 3, 4, 5), backend), values(rng, 2, 3 + mode)
    product = mm.mode_dot(X, A, mode, backend=backend)
    same(mm.unfold(product, mode, order), A @ np.asarray(mm.unfold(X, mode, order)))


@few
@given(generators, st.integers(0, 3))
def test_cyclic_unfoldings_of_tucker_and_cp(backend, rng, mode):
    factors, weights = [values(rng, size, 2) for size in (3, 4, 2, 5)], values(rng, 2)
    core, others = values(rng, 2, 2, 2, 2), factors[mode + 1 :] + factors[:mode]
    others = [put(factor, backend) for factor in others]
    tucker = put(np.einsum("abcd,ia,jb,kc,ld->ijkl", core, *factors), backend)
    cp = put(np.einsum("r,ir,jr,kr,lr->ijkl", weights, *factors), backend)
    kronecker = np.asarray(mm.kronecker(others, backend=backend))
    khatri_rao = np.asarray(mm.khatri_rao(others, backend=backend))
    same(
        mm.unfold(tucker, mode, "cyclic", backend=backend),
        factors[mode] @ mm.unfold(core, mode, "cyclic") @ kronecker.T,
    )
    same(mm.unfold(cp, mode, "cyclic", backend=backend), factors[mode] * weights @ khatri_rao.T)


@few
@given(generators)
def test_contraction_commutes_with_a_change_of_basis(backend, rng):
    T, A = put(values(rng, 3, 3, 3), backend), values(rng, 3, 3) + 3 * np.eye(3)
    changed = mm.change_basis(T, A, "udd", backend=backend)
    same(mm.trace(changed, 0, 2), mm.change_basis(mm.trace(T, 0, 2), A, "d", backend=backend))


@few
@given(generators)
def test_linear_maps_change_by_similarity(backend, rng):
    M, A, B = (
        values(rng, 2, 3),
        values(rng, 3, 3) + 3 * np.eye(3),
        values(rng, 2, 2) + 3 * np.eye(2),
    )
    own = put(M, backend)
    same(mm.change_basis(own, [B, A], "ud", backend=backend), np.linalg.solve(B, M @ A))
    square = mm.change_basis(own[:, :2], B.tolist(), "ud", backend=backend)
    same(square, np.linalg.solve(B, M[:, :2] @ B))


@few
@given(generators)
def test_the_wedge_of_the_columns_is_the_determinant(backend, rng):
    A = values(rng, 3, 3)
    wedge = mm.antisymmetrize(mm.outer([put(a, backend) for a in A.T], backend=backend))
    same(6 * wedge[0, 1, 2], np.linalg.det(A))
    same(mm.antisymmetrize(wedge), wedge)
    same(mm.symmetrize(wedge), 0)


RNG = np.random.default_rng(0)
X, Y = values(RNG, 3, 4, 5), RNG.standard_normal((3, 4, 5))
U = [values(RNG, size, 2) for size in X.shape]


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("mode_dot", (X, U[1], 1), {"transpose": True}),
        ("mode_dot", (X, U[1][:, 0], 1), {"transpose": True}),
        ("multi_mode_dot", (X, U), {"skip": 1, "transpose": True}),
        ("multi_mode_dot", (X, [U[2].T, U[0].T]), {"modes": [2, 0], "skip": 0}),
        ("multi_mode_dot", (X, [U[2], U[0][:, 0]]), {"modes": [2, 0], "transpose": True}),
        ("kronecker", (U,), {"skip_matrix": 1, "reverse": True}),
        ("khatri_rao", (U,), {"weights": np.array([2, 3]), "skip_matrix": 0}),
        ("khatri_rao", (U,), {"mask": Y > 0}),
        ("inner", (Y, X), {}),
        ("inner", (Y, X.T), {"n_modes": 1}),
        ("outer", ([X, U[0]],), {}),
    ],
)
def test_calls_written_for_tensorly(name, arguments, options):
    same(getattr(mm, name)(*arguments, **options), getattr(tenalg, name)(*arguments, **options))


def test_tensorlys_unfolding_and_mttkrp():
    same(mm.unfold(X, 1), tl.unfold(X, 1))
    same(mm.mttkrp(X, U, 1), tenalg.unfolding_dot_khatri_rao(X, (None, U), 1))
