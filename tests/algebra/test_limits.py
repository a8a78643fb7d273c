from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose

import multimode as mm


@pytest.mark.parametrize("backend", ["auto", "dask"])
@pytest.mark.parametrize("count", [33, 70])
def test_products_of_more_matrices_than_an_array_has_axes(count, backend):
    rng = np.random.default_rng(0)
    matrices = [1 + rng.random((1 + (at % 16 == 0), 1)) for at in range(count)]
    assert_allclose(mm.kronecker(matrices, backend=backend), reduce(np.kron, matrices))
    assert_allclose(mm.khatri_rao(matrices, backend=backend), reduce(np.kron, matrices))
    assert_allclose(mm.kronecker(matrices, reverse=True), reduce(np.kron, matrices[::-1]))


def test_results_of_more_modes_than_an_array_has():
    with pytest.raises(ValueError, match=r"65 modes.*to_tt"):
        mm.CP(None, [np.ones((2, 1))] * 65).to_tucker()
    with pytest.raises(ValueError, match=r"65 modes.*mm\.CP"):
        mm.outer([np.ones(1)] * 65)
