"""The tensor-product embedding."""

from functools import reduce

import numpy as np
import pytest
from backends import put
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import multimode as mm


@given(st.integers(1, 7), st.integers(1, 4), st.floats(-3, 3))
def test_embed_is_the_product_of_each_features_pair(backend, n, d, theta):
    points = np.random.default_rng(n).standard_normal((n, d))
    pairs = np.stack([np.cos(theta * points), np.sin(theta * points)], axis=-1)
    expected = np.array([reduce(np.multiply.outer, point) for point in pairs])
    own = put(points, backend)
    assert_allclose(np.asarray(mm.embed(own, theta, backend=backend)), expected, atol=1e-14)
    assert_allclose(np.asarray(mm.embed(own, theta, factored=True, backend=backend)), pairs)
    assert_allclose(np.asarray(mm.embed(own[0], theta, backend=backend)), expected[0], atol=1e-14)


def test_the_default_angle_is_a_quarter_of_pi():
    assert_allclose(mm.embed([[1, 2]]), [[[0, 0.5**0.5], [0, 0.5**0.5]]], atol=1e-15)


def test_an_embedding_that_cannot_fit_is_refused(backend):
    with pytest.raises(MemoryError, match=r"B.*factored=True"):
        mm.embed(put(np.ones((3, 64)), backend), backend=backend)


@pytest.mark.parametrize(
    ("points", "theta", "message"),
    [(np.ones((2, 2, 2)), 1, "points"), ([[1j]], 1, "real"), ([[1.0]], np.nan, "theta")],
)
def test_bad_input(points, theta, message):
    with pytest.raises(ValueError, match=message):
        mm.embed(points, theta)


def test_a_vast_embedding_of_an_array_stays_lazy_on_dask():
    points = np.random.default_rng(0).random((200_000, 20))
    lazy = mm.embed(points, backend="dask")
    assert lazy.shape == (200_000, *[2] * 20)
    with pytest.raises(ValueError, match="factored=True"):
        mm.embed(points)
