import dask.array
import numpy as np
import pytest
import tensorly
from multimode_tensor_ring import TensorRing
from tensorly.decomposition import tensor_ring_als

import multimode as mm


def random_cores(shape, ranks, dtype=float):
    rng = np.random.default_rng(0)
    shapes = zip(ranks, shape, np.roll(ranks, -1), strict=True)
    return [mm.solvers.gaussian(rng, one, np.dtype(dtype)) for one in shapes]


def traces(cores):
    """The tensor by its definition."""
    count = len(cores)
    operands = [[core, [n, count + n, (n + 1) % count]] for n, core in enumerate(cores)]
    flat = [item for operand in operands for item in operand]
    return np.einsum(*flat, list(range(count, 2 * count)), optimize=True)


def distance(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def test_it_conforms():
    mm.testing.check_decomposition("tensor-ring", rank=2)


def test_a_model_decodes_to_its_traces():
    cores = random_cores((4, 5, 3, 6), (2, 3, 1, 4))
    ring, X = TensorRing(cores), traces(cores)
    assert ring.rank == (2, 3, 1, 4, 2)
    assert np.allclose(ring.to_dense(), X)
    assert np.allclose(ring[1, ::2, :, -1], X[1, ::2, :, -1])
    assert np.allclose(tensorly.tr_to_tensor(ring.to_tensorly()), X)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(
    ("shape", "ranks"),
    [
        ((40, 30, 50), (3, 3, 3)),
        ((20, 25, 30), (2, 3, 4)),
        ((30, 5, 30), (3, 3, 3)),
        ((5, 30, 30), (3, 3, 3)),
        ((12, 12, 12, 12), (3, 2, 3, 4)),
        ((4, 5, 4, 5, 4, 5), (3,) * 6),
        ((9, 1, 8, 7), (1, 2, 2, 3)),
    ],
)
def test_a_planted_ring_is_recovered(shape, ranks, dtype):
    X = traces(random_cores(shape, ranks, dtype))
    ring = mm.decompose(X, "tensor-ring", rank=ranks)
    assert ring.rank == (*ranks, ranks[0])
    assert distance(traces(ring.cores), X) < 1e-9


def test_noise_is_left_out_as_well_as_tensorly_does():
    clean = traces(random_cores((30, 28, 26), (3, 3, 3)))
    X = clean + 0.2 * clean.std() * np.random.default_rng(1).standard_normal(clean.shape)
    ring = mm.decompose(X, "tensor-ring", rank=3, starts=2)
    theirs = tensorly.tr_to_tensor(tensor_ring_als(X, 3, "normal_eq", random_state=0))
    assert distance(ring.to_dense(), clean) < 0.05
    assert ring.report.relative_error <= 1.0001 * distance(theirs, X)


def test_a_small_budget_gives_the_same_ring():
    X = traces(random_cores((60, 50, 40), (2, 2, 2)))
    backend = mm.DaskBackend(memory=X.nbytes // 2)
    ring = mm.decompose(dask.array.from_array(X, 15), "tensor-ring", rank=2, backend=backend)
    assert distance(ring.to_dense(), X) < 1e-9


@pytest.mark.parametrize("shape", [(6, 5, 4), (2, 2, 2), (30, 1, 30)])
def test_ranks_that_the_data_lacks_do_no_harm(shape):
    assert np.allclose(mm.decompose(np.ones(shape), "tensor-ring", rank=3).to_dense(), 1)


@pytest.mark.parametrize("rank", [0, 2.5, (2, 2), (2, 2, 2, 3), None])
def test_a_wrong_rank_is_refused(rank):
    with pytest.raises((TypeError, ValueError), match="rank="):
        mm.decompose(np.ones((4, 4, 4)), "tensor-ring", rank=rank)


def test_what_is_no_ring_is_refused():
    with pytest.raises(ValueError, match="three modes"):
        mm.decompose(np.ones((4, 4)), "tensor-ring", rank=2)
    with pytest.raises(ValueError, match="close a ring"):
        TensorRing([np.ones((2, 4, 3)), np.ones((3, 4, 3))])


def test_tensorly_gets_its_current_backends_tensors():
    pytest.importorskip("torch")
    ring = TensorRing([np.random.default_rng(0).standard_normal((2, n, 2)) for n in (3, 4, 5)])
    with tensorly.backend_context("pytorch"):
        dense = ring.to_tensorly().to_tensor().numpy()
    np.testing.assert_allclose(dense, ring.to_dense(), atol=1e-12)
