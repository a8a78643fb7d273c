"""Non-negative and masked CP against TensorLy's, and recovery from few cells."""

import numpy as np
import tensorly
from tensorly import datasets
from tensorly.decomposition import non_negative_parafac_hals, parafac

import multimode as mm
from benchmarks.harness import Contender


def planted(rng, shape, rank):
    return mm.CP(None, [rng.standard_normal((size, rank)) for size in shape]).to_dense()


def distance(found, X, cells=...):
    return np.linalg.norm((found - X)[cells]) / np.linalg.norm(X[cells])


def compare(bench, job, case, X, seen, ours, theirs, target):
    """Both run with their defaults, so the times count only if our error is no higher."""
    timings = bench.compare(
        job,
        case,
        Contender(ours, lambda m: distance(m.replace(adjustments=()).to_dense(), X, seen)),
        {"TensorLy": Contender(theirs, lambda cp: distance(tensorly.cp_to_tensor(cp), X, seen))},
        target=target,
    )
    if timings:
        ratio = timings["multimode"].error / timings["TensorLy"].error
        bench.check(job, f"{case}, error", ratio, "× TensorLy's", at_most=1 + 1e-6)


def masked(bench, case, X, seen, rank):
    holed, zeroed = np.where(seen, X, np.nan), np.where(seen, X, 0)
    ours, theirs = (
        lambda: mm.cp(holed, rank),
        lambda: parafac(zeroed, rank, mask=seen, random_state=0),
    )
    compare(bench, "masked CP", case, X, seen, ours, theirs, 3)


def run(bench):
    if bench.wants(job := "non-negative CP", case := "Indian Pines, rank 10"):
        pines = np.asarray(datasets.load_indian_pines().tensor, float)
        ours, theirs = (
            lambda: mm.cp(pines, 10, nonnegative=True),
            lambda: non_negative_parafac_hals(pines, 10, random_state=0),
        )
        compare(bench, job, case, pines, ..., ours, theirs, 5)

    if bench.wants("masked CP", case := "kinetic, rank 4"):
        kinetic = datasets.load_kinetic()
        masked(bench, case, kinetic.tensor, ~kinetic.missing_values_position, 4)

    if bench.wants("masked CP", case := "planted 100³, rank 10, 5 % noise, half missing"):
        rng = bench.rng()
        X = planted(rng, bench.shape(100, 100, 100), 10)
        X += 0.05 * X.std() * rng.standard_normal(X.shape)
        masked(bench, case, X, rng.random(X.shape) < 0.5, 10)

    if bench.wants(job := "recovery", case := "50³, rank 5, 90 % missing"):
        recovered = 0
        for seed in range(20 * bench.seed, 20 * bench.seed + 20):
            rng = np.random.default_rng(seed)
            X = planted(rng, (50, 50, 50), 5)
            seen = rng.random(X.shape) < 0.1
            recovered += distance(mm.cp(X, 5, mask=seen).to_dense(), X, ~seen) < 1e-6
        bench.check(job, case, recovered, "of 20 seeds", at_least=19)
