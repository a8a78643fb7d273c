"""Each product against plain NumPy, on every backend."""

from functools import reduce
from itertools import permutations

import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st

import multimode as mm

sizes = st.integers(1, 5)
shapes = st.lists(sizes, min_size=1, max_size=4).map(tuple)


@st.composite
def makers(draw):
    """A function from a shape to random values: real or complex, in C or Fortran order."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))

    def make(*shape):
        values = rng.standard_normal(shape)
        if rng.random() < 0.4:
            values = values + 1j * rng.standard_normal(shape)
        return np.array(values, order=rng.choice(["C", "F"]))

    return make


@pytest.fixture(scope="module")
def agrees(backend):
    """Checks that a function, given the backend's own arrays, returns one with these values."""

    def own(item):
        if isinstance(item, list):
            return [own(member) for member in item]
        return put(item, backend) if isinstance(item, np.ndarray) else item

    def check(expected, function, *arguments, **options):
        result = function(*own(list(arguments)), **options, backend=backend)
        if not isinstance(result, float | complex):
            assert isinstance(result, type(put(np.ones(1), backend)))
            result = result.resolve_conj().numpy() if hasattr(result, "numpy") else result
        assert np.shape(result) == np.shape(expected)
        np.testing.assert_allclose(np.asarray(result), expected, atol=1e-10)

    return check


def along(tensor, matrix, mode):
    return np.moveaxis(np.tensordot(matrix, tensor, (1, mode)), 0, mode)


def columnwise_kron(matrices):
    columns = zip(*(matrix.T for matrix in matrices), strict=True)
    return np.stack([reduce(np.kron, column) for column in columns], axis=1)


@given(makers(), st.lists(st.lists(sizes, max_size=2), min_size=1, max_size=3))
def test_outer(agrees, make, shapes):
    tensors = [make(*shape) for shape in [[2], *shapes]]
    agrees(reduce(np.multiply.outer, tensors), mm.outer, tensors)


@given(makers(), st.lists(st.lists(sizes, min_size=1, max_size=3), min_size=1, max_size=3))
def test_kronecker(agrees, make, shapes):
    matrices = [make(*shape) for shape in shapes]
    agrees(reduce(np.kron, matrices), mm.kronecker, matrices)


def test_large_kronecker(agrees):
    A, B = np.random.default_rng(0).standard_normal((2, 9, 64))
    agrees(np.kron(A, B), mm.kronecker, [A, B])


@given(makers(), shapes, sizes)
def test_khatri_rao(agrees, make, shape, rank):
    matrices, weights, mask = [make(size, rank) for size in shape], make(rank), make(*shape)
    expected = columnwise_kron(matrices)
    agrees(expected, mm.khatri_rao, matrices)
    agrees(expected * weights * mask.reshape(-1, 1), mm.khatri_rao, matrices, weights, None, mask)


@given(makers(), shapes, sizes, st.data())
def test_mode_dot(agrees, make, shape, rows, data):
    mode = data.draw(st.integers(-len(shape), len(shape) - 1))
    tensor, matrix = make(*shape), make(rows, shape[mode])
    agrees(along(tensor, matrix, mode), mm.mode_dot, tensor, matrix, mode)
    if len(shape) > 1:
        agrees(np.tensordot(tensor, matrix[0], (mode, 0)), mm.mode_dot, tensor, matrix[0], mode)


@given(makers(), shapes, st.data())
def test_multi_mode_dot(agrees, make, shape, data):
    modes = data.draw(st.lists(st.integers(0, len(shape) - 1), max_size=4))
    expected = tensor = make(*shape)
    matrices = []
    for mode in modes:
        matrices.append(make(data.draw(sizes), expected.shape[mode]))
        expected = along(expected, matrices[-1], mode)
    agrees(expected, mm.multi_mode_dot, tensor, matrices, modes)


@given(makers(), shapes.filter(lambda shape: len(shape) > 1), sizes, st.data())
def test_mttkrp(agrees, make, shape, rank, data):
    mode = data.draw(st.integers(0, len(shape) - 1))
    tensor, factors, weights = make(*shape), [make(size, rank) for size in shape], make(rank)
    others = columnwise_kron(factors[:mode] + factors[mode + 1 :]) * weights
    expected = np.moveaxis(tensor, mode, 0).reshape(shape[mode], -1) @ others.conj()
    agrees(expected, mm.mttkrp, tensor, factors, mode, weights)


@given(makers(), shapes)
def test_inner_and_norm(agrees, make, shape):
    left, right, longer = make(*shape), make(*shape), make(*shape[1:], 3)
    agrees(np.vdot(left, right), mm.inner, left, right)
    agrees(np.linalg.norm(left.ravel()), mm.norm, left)
    count = len(shape) - 1
    agrees(np.tensordot(left.conj(), longer, count), mm.inner, left, longer, count)


@given(makers(), shapes, st.data())
def test_trace(agrees, make, shape, data):
    first, second, *_ = data.draw(st.permutations(range(len(shape) + 2)))
    tensor = np.moveaxis(make(4, 4, *shape), (0, 1), (first, second))
    agrees(np.trace(tensor, 0, first, second), mm.trace, tensor, first, second - tensor.ndim)


@given(makers(), st.lists(st.text("abcde", max_size=4), min_size=1, max_size=4), st.data())
@pytest.mark.parametrize("lengths", [(2, 3, 4, 5, 1), (9, 3, 8, 2, 4)])
def test_contract(agrees, lengths, make, terms, data):
    size = dict(zip("abcde", lengths, strict=True))
    terms = [*terms, "ab"]
    output = data.draw(st.lists(st.sampled_from(sorted(set("".join(terms)))), unique=True))
    subscripts = f"{','.join(terms)}->{''.join(output)}"
    operands = [make(*(size[index] for index in term)) for term in terms]
    extra = make(2)  # so that the result is an array on every backend
    expected = np.multiply.outer(np.einsum(subscripts, *operands), extra)
    agrees(expected, mm.contract, f"z,{subscripts}z", extra, *operands)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(3, 4), (4, 5)]),
        ("ba", [(3, 4)]),
        ("...j, jk -> ...k", [(2, 3, 4), (4, 5)]),
        ("...i,...i->...", [(5, 1, 3), (4, 3)]),
        ("ij,ij->j", [(1, 4), (3, 4)]),
        ("ijk,irk->jr", [(3, 9, 10), (3, 2, 10)]),
        ("iiij->ji", [(3, 3, 3, 2)]),
    ],
)
def test_contract_follows_einsum_notation(agrees, subscripts, shapes):
    operands = [np.random.default_rng(0).standard_normal(shape) for shape in shapes]
    agrees(np.einsum(subscripts, *operands), mm.contract, subscripts, *operands)


def test_contraction_of_everything_has_no_modes(backend):
    matrix = np.arange(16.0).reshape(4, 4)
    own = put(matrix, backend)
    assert float(mm.contract("ij,ij", own, own, backend=backend)) == np.sum(matrix**2)
    assert float(mm.trace(own, backend=backend)) == 30
    assert float(mm.multi_mode_dot(own, [np.ones(4)] * 2, backend=backend)) == 120


@given(makers(), shapes, st.data())
@pytest.mark.parametrize("order", ["c", "kolda", "cyclic"])
def test_unfold_and_fold(agrees, order, make, shape, data):
    mode = data.draw(st.integers(0, len(shape) - 1))
    tensor = make(*shape)
    if order == "cyclic":
        expected = tensor.transpose(np.roll(range(len(shape)), -mode)).reshape(shape[mode], -1)
    else:
        moved = np.moveaxis(tensor, mode, 0)
        expected = moved.reshape(shape[mode], -1, order="C" if order == "c" else "F")
    agrees(expected, mm.unfold, tensor, mode - len(shape), order)
    agrees(tensor, mm.fold, expected, mode, shape, order)


@given(makers(), st.text("ud", min_size=1, max_size=3), st.data())
def test_change_basis(agrees, make, variance, data):
    shape = [data.draw(sizes) for _ in variance]
    expected = tensor = make(*shape)
    bases = [make(size, size) + 5 * np.eye(size) for size in shape]
    for mode, (basis, kind) in enumerate(zip(bases, variance, strict=True)):
        expected = along(expected, np.linalg.inv(basis) if kind == "u" else basis.T, mode)
    agrees(expected, mm.change_basis, tensor, bases, variance)


@given(makers(), st.integers(1, 4), st.integers(1, 4))
def test_symmetry(agrees, backend, make, size, ndim):
    tensor, orders = make(*[size] * ndim), list(permutations(range(ndim)))
    signs = [round(np.linalg.det(np.eye(ndim)[list(order)])) for order in orders]
    terms = np.array([tensor.transpose(order) for order in orders])
    symmetric, alternating = terms.mean(axis=0), np.tensordot(signs, terms, 1) / len(orders)
    agrees(symmetric, mm.symmetrize, tensor)
    agrees(alternating, mm.antisymmetrize, tensor)
    own = put(tensor, backend)
    assert mm.is_symmetric(mm.symmetrize(own, backend=backend), backend=backend)
    assert mm.is_alternating(mm.antisymmetrize(own, backend=backend), backend=backend)
    assert mm.is_symmetric(own, backend=backend) == (size == 1 or ndim == 1)
    assert mm.is_alternating(own, backend=backend) == (ndim == 1)


def test_symmetry_of_some_modes(agrees):
    tensor = np.random.default_rng(0).standard_normal((4, 3, 4))
    agrees((tensor + tensor.T) / 2, mm.symmetrize, tensor, [0, -1])
    assert mm.is_alternating(tensor - tensor.T, [0, 2])
    assert not mm.is_symmetric(tensor + tensor.T)
