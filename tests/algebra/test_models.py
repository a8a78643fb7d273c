"""Arithmetic on models, against their dense values."""

import operator
from itertools import pairwise

import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import multimode as mm
from multimode.models import Adjustment
from multimode.sources import Labels

KINDS = ["cp", "tucker", "tt"]
shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple)
generators = st.integers(0, 999).map(np.random.default_rng)


def values(rng, *shape):
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if rng.random() < 0.25 else real


def model(kind, shape, rng):
    ranks = rng.integers(1, 4, len(shape))
    if kind == "cp":
        return mm.CP(values(rng, 3), [values(rng, size, 3) for size in shape])
    if kind == "tucker":
        factors = [values(rng, size, rank) for size, rank in zip(shape, ranks, strict=True)]
        return mm.Tucker(values(rng, *ranks[:-1], shape[-1]), [*factors[:-1], None])
    bonds = zip(shape, pairwise([1, *ranks[1:], 1]), strict=True)
    return mm.TensorTrain([values(rng, left, size, right) for size, (left, right) in bonds])


def ones(n_modes, dtype=float):
    return mm.TensorTrain([np.ones((1, 10, 1), dtype)] * n_modes)


@pytest.mark.parametrize("second", KINDS)
@pytest.mark.parametrize("first", KINDS)
@given(shapes, generators)
def test_inner_and_norm_of_models(first, second, shape, rng):
    a, b = model(first, shape, rng), model(second, shape, rng)
    assert_allclose(mm.inner(a, b), np.vdot(a.to_dense(), b.to_dense()), atol=1e-10)
    assert_allclose(mm.norm(a), np.linalg.norm(a.to_dense().ravel()))


@given(st.sampled_from(KINDS), shapes, generators)
def test_inner_of_a_model_and_an_array(backend, kind, shape, rng):
    factored, dense = model(kind, shape, rng), values(rng, *shape)
    expected, own = np.vdot(factored.to_dense(), dense), put(dense, backend)
    assert_allclose(mm.inner(factored, own, backend=backend), expected)
    assert_allclose(mm.inner(own, factored, backend=backend), np.conj(expected))


@pytest.mark.parametrize("kind", KINDS)
@given(shapes, generators)
def test_mode_products_give_models(kind, shape, rng):
    factored = model(kind, shape, rng)
    modes = rng.permutation(len(shape))[: rng.integers(1, 5)]
    matrices = [values(rng, *[2] * rng.integers(2), shape[mode]) for mode in modes]
    expected = mm.multi_mode_dot(factored.to_dense(), matrices, modes)
    result = mm.multi_mode_dot(factored, matrices, modes)
    assert isinstance(result, type(factored) if expected.ndim else np.number)
    assert_allclose(np.asarray(result), expected, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_mode_products_keep_the_labels_that_still_hold(kind):
    coords = {dim: np.arange(3) for dim in "xyz"}
    factored = model(kind, (3, 3, 3), np.random.default_rng(0))
    factored = factored.replace(labels=Labels(("x", "y", "z"), coords))
    result = mm.multi_mode_dot(factored, [np.ones(3), np.ones((2, 3))], ["x", "z"])
    assert (result.dims, list(result.labels.coords), result.shape) == (("y", "z"), ["y"], (3, 2))


@given(shapes, generators)
def test_conversions_are_exact(shape, rng):
    cp = model("cp", shape, rng)
    assert_allclose(cp.to_tt().to_dense(), cp.to_dense(), atol=1e-10)
    assert_allclose(cp.to_tucker().to_dense(), cp.to_dense(), atol=1e-10)
    assert cp.to_tucker().rank == tuple(min(size, 3) for size in shape)


@given(shapes, generators)
def test_operators_on_trains(shape, rng):
    def formula(t, u):
        return 3 - (np.float64(2) * t + u * 1j) * -u / 4 - t + sum([t, u]) - 0.5

    t, u = model("tt", shape, rng), model("tt", shape, rng)
    assert isinstance(formula(t, u), mm.TensorTrain)
    assert_allclose(formula(t, u).to_dense(), formula(t.to_dense(), u.to_dense()), atol=1e-9)


@given(shapes, generators)
def test_orthogonalize(shape, rng):
    train, center = model("tt", shape, rng), int(rng.integers(len(shape)))
    result = train.orthogonalize(center)
    assert_allclose(result.to_dense(), train.to_dense(), atol=1e-10)
    for mode, core in enumerate(result.cores):
        if mode != center:
            side = core if mode < center else core.T
            matrix = side.reshape(-1, side.shape[2])
            assert_allclose(matrix.conj().T @ matrix, np.eye(side.shape[2]), atol=1e-12)


@given(shapes, generators)
def test_schmidt_values(shape, rng):
    train = model("tt", shape, rng)
    assert len(train.schmidt_values()) == len(shape) - 1
    for bond, found in enumerate(train.schmidt_values(), 1):
        expected = np.linalg.svdvals(train.to_dense().reshape(np.prod(shape[:bond]), -1))
        assert_allclose(np.pad(found, (0, len(expected) - len(found))), expected, atol=1e-10)


@given(generators, st.sampled_from([0.5, 0.1, 1e-3, 1e-10]))
def test_round_keeps_within_its_limits(rng, error):
    train = sum(model("tt", (4, 5, 3, 4), rng) * 0.1**power for power in range(4))
    dense, rounded = train.to_dense(), train.round(error=error)
    assert np.linalg.norm(rounded.to_dense() - dense) <= error * np.linalg.norm(dense)
    assert (train + train).round(error=error).rank == rounded.rank
    assert train.round(rank=2).rank == train.round(rank=(1, 2, 2, 2, 1)).rank == (1, 2, 2, 2, 1)
    assert_allclose(train.round(rank=99).to_dense(), dense, atol=1e-10)


@pytest.mark.parametrize(
    ("n_modes", "dtype", "terms"), [(400, "f8", 50), (700, "f8", 3), (100, "f4", 9)]
)
def test_long_sums_round_to_rank_one(n_modes, dtype, terms):
    rounded = sum([ones(n_modes, dtype)] * terms).round()
    assert (max(rounded.rank), rounded.dtype) == (1, dtype)
    assert_allclose(rounded[(3,) * n_modes], terms, rtol=1e-4)


def test_indexing_a_train_longer_than_numpy_allows():
    short = model("tt", (3, 4, 2), np.random.default_rng(0))
    long = mm.TensorTrain([*short.cores, *ones(100).cores])
    assert_allclose(
        long[(slice(None, None, -1), -1, [1, 0], *[5] * 100)], short.to_dense()[::-1, -1, [1, 0]]
    )


def test_long_trains_do_not_overflow():
    train = ones(400)
    rounded = train.round()  # its scale is all in the last core
    assert_allclose(mm.norm(train), 1e200)
    assert_allclose(mm.norm(rounded * rounded + train), 2e200)
    assert mm.norm(rounded - train) < 1e-11 * 1e200
    assert_allclose(mm.inner(train * 1e-200, train * 1e-200), 1)
    assert_allclose(ones(900).schmidt_values(normalize=True)[450], [1])
    cp = mm.CP(np.array([1e-300]), [np.ones((10, 1))] * 400)
    assert_allclose([mm.norm(cp), mm.inner(cp, train)], [1e-100, 1e100])
    assert_allclose(mm.multi_mode_dot(train * 1e-300, [np.ones(10)] * 400), 1e100)


def test_terms_with_their_scales_at_opposite_ends():
    scales = [1e3] * 150 + [1e-3] * 150
    rising, falling = (
        mm.TensorTrain([np.full((1, 1, 1), scale) for scale in order])
        for order in (scales, scales[::-1])
    )
    assert_allclose(mm.norm(rising + 2 * falling), 3)


def test_zero_trains():
    zero = ones(5) * 0
    assert mm.norm(zero) == mm.inner(zero, ones(5)) == mm.norm((zero + zero).round()) == 0
    assert_allclose(mm.norm(zero + ones(5) * 1e-200), 1e-200 * 10**2.5)


def test_preprocessing_is_honoured_or_refused():
    plain = model("tt", (3, 4), np.random.default_rng(1))
    train = plain.replace(adjustments=(Adjustment(np.full((1, 4), 2.0), np.ones((3, 1))),))
    dense = 2 * plain.to_dense() + 1
    assert_allclose(mm.norm(train), np.linalg.norm(dense))
    assert_allclose(mm.inner(plain, train), np.vdot(plain.to_dense(), dense))
    for attempt in (train.round, lambda: plain + train, lambda: mm.mode_dot(train, np.eye(3), 0)):
        with pytest.raises(ValueError, match="adjustments"):
            attempt()


def test_what_cannot_fit_is_refused():
    for attempt in (ones(100).to_dense, lambda: mm.unfold(ones(100), 0)):
        with pytest.raises(MemoryError, match=r"8\.00e\+100 B.*slice"):
            attempt()
    with pytest.raises(MemoryError, match="to_tt"):
        mm.CP(None, [np.ones((10, 10))] * 30).to_tucker()


def test_trains_of_different_shapes_are_refused():
    with pytest.raises(ValueError, match=r"\(10, 10\) and \(10, 10, 10\).*mode 2"):
        ones(2) + ones(3)


def test_norm_of_components_that_cancel():
    rng = np.random.default_rng(0)
    pairs = [values(rng, size, 2) @ [[1, 1], [0, 1e-9]] for size in (4, 5, 6)]
    difference = mm.CP([1, -1], pairs)
    assert_allclose(mm.norm(difference), np.linalg.norm(difference.to_dense()), rtol=1e-5)


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_trains_with_numpys_arrays_and_numbers(operation):
    rng = np.random.default_rng(0)
    train, array = model("tt", (2, 3, 4), rng), values(rng, 2, 3, 4)
    dense = train.to_dense()
    assert_allclose(operation(array, train), operation(array, dense))
    assert_allclose(operation(train, array), operation(dense, array))
    for number in np.array(2.5), np.True_, np.uint8(3):
        assert_allclose(operation(train, number).to_dense(), operation(dense, number))
