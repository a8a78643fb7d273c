"""The two packages in ``plugins/`` against TensorLy's counterparts, all with their defaults."""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import tensorly
from tensorly.datasets import load_indian_pines, load_kinetic
from tensorly.decomposition import parafac2, tensor_ring_als
from tensorly.parafac2_tensor import parafac2_to_slices

import multimode as mm
from benchmarks.harness import Contender

PLUGINS = Path(__file__).parents[1] / "plugins"


def run(bench):
    for name in {"tensor-ring", "parafac2"} - set(mm.list_decompositions()):
        sys.path.append(str(PLUGINS / name))
        function = name.replace("-", "_")
        mm.register(getattr(import_module(f"multimode_{function}"), function))

    for sizes, rank, noise in [((150,) * 3, 4, 0.1), ((40,) * 4, 3, 0.01), ((12,) * 6, 3, 0.05)]:
        shape = bench.shape(*sizes)
        case = f"{'×'.join(map(str, shape))}, rank {rank}"
        compare_rings(bench, case, partial(noisy_ring, bench.rng(), shape, rank, noise), rank)
    compare_rings(bench, "Indian Pines, rank 4", lambda: load_indian_pines().tensor, 4)

    for sizes, rank in [((50, 100, 60), 3), ((100, 300, 100), 5)]:
        count, rows, columns = shape = bench.shape(*sizes)
        case = f"{count} slices up to {rows}×{columns}, rank {rank}"
        compare_parafac2(bench, case, partial(noisy_slices, bench.rng(), shape, rank), rank)
    compare_parafac2(bench, "kinetic, rank 3", kinetic_slices, 3)


def compare_rings(bench, case, make, rank):
    if not bench.wants("tensor ring", case):
        return
    X = np.asarray(make(), float)
    ours = Contender(lambda: mm.decompose(X, "tensor-ring", rank), lambda m: error(m.to_dense(), X))
    theirs = Contender(
        # Its default solver, "lstsq", takes several times as long.
        lambda: tensor_ring_als(X, rank, ls_solve="normal_eq", random_state=0),
        lambda cores: error(tensorly.tr_to_tensor(cores), X),
    )
    compare(bench, "tensor ring", case, ours, theirs)


def compare_parafac2(bench, case, make, rank):
    if not bench.wants("PARAFAC2", case):
        return
    slices = make()
    ours = Contender(
        lambda: mm.decompose(slices, "parafac2", rank),
        lambda model: error(np.vstack(model.to_slices()), np.vstack(slices)),
    )
    theirs = Contender(
        lambda: parafac2(slices, rank, random_state=0),
        lambda model: error(np.vstack(parafac2_to_slices(model)), np.vstack(slices)),
    )
    compare(bench, "PARAFAC2", case, ours, theirs)


def compare(bench, job, case, ours, theirs):
    timings = bench.compare(job, case, ours, {"TensorLy": theirs}, target=2)
    ratio = timings["multimode"].error / timings["TensorLy"].error
    bench.check(job, case, round(100 * (ratio - 1), 3) + 0, "% more error", at_most=0.01)


def noisy_ring(rng, shape, rank, noise):
    X = tensorly.tr_to_tensor([rng.standard_normal((rank, size, rank)) for size in shape])
    return X + noise * X.std() * rng.standard_normal(shape)


def noisy_slices(rng, shape, rank):
    count, rows, columns = shape
    mixing, loadings = rng.random((rank, rank)) + np.eye(rank), rng.standard_normal((columns, rank))
    slices = []
    for length in rng.integers(rows // 2, rows + 1, count):
        basis = np.linalg.qr(rng.standard_normal((length, rank))).Q
        clean = basis @ mixing * rng.uniform(0.1, 1.1, rank) @ loadings.T
        slices.append(clean + 0.1 * clean.std() * rng.standard_normal(clean.shape))
    return slices


def kinetic_slices():
    """Each complete run of the kinetic fluorescence data, as times × pairs of wavelengths."""
    data = load_kinetic()
    runs = zip(data.tensor, data.missing_values_position, strict=True)
    return [run.reshape(-1, run.shape[-1]).T for run, missing in runs if not missing.any()]


def error(found, X):
    return np.linalg.norm(found - X) / np.linalg.norm(X)
