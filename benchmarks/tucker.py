"""Tucker, by rank and by error."""

from functools import partial

import pyttb
from tensorly.decomposition import tucker

import multimode as mm
from benchmarks.harness import Contender, measure
from benchmarks.inputs import describe, error_against, planted_tucker, real

CASES = [
    ((300, 300, 300), 16, "f8", "C"),
    ((300, 300, 300), 16, "f4", "F"),
    ((250, 250, 250), 2, "f8", "C"),
    ((250, 250, 250), 100, "f8", "C"),
    ((220, 220, 220), 16, "c16", "C"),
    ((1500, 400, 30), 12, "f8", "C"),
    ((64, 64, 64, 64), 8, "f8", "C"),
    ((16,) * 6, 4, "f8", "C"),
]

SMALL_CASES = [("amino", 3), ("IL-2", 3), ("Indian Pines", 20), ("MRI", 20), ("EEG", 10)]


def run(bench):
    for shape, rank, dtype, order in CASES:
        shape = bench.shape(*shape)
        if bench.wants("Tucker by rank by error", name := describe(shape, dtype, order)):
            X = planted_tucker(bench.rng(), shape, rank, dtype=dtype, order=order)
            by_rank(bench, f"{name}, rank {rank}", X, rank)
            if dtype != "c16" and rank in (8, 12, 16):
                by_error(bench, f"{name}, error 0.1", X, 0.1)
    small = {name: (real(name), rank) for name, rank in SMALL_CASES}
    small["20³"] = planted_tucker(bench.rng(), (20, 20, 20), 4), 4
    for name, (X, rank) in small.items():
        if X is not None and bench.wants("Small Tucker", case := f"{name}, rank {rank}"):
            timings = time_all(X, rank, sweeps=(1, 2, 4))
            bench.record("Small Tucker", case, timings, target=1, equal_error=True)


def by_rank(bench, case, X, rank):
    timings = time_all(X, rank, sweeps=(1, 2))
    options = {"floor": bench.floor(X, 2 * rank * X.size), "equal_error": True}
    for peer, target in [("pyttb", 3), ("TensorLy", 10)]:
        chosen = {name: one for name, one in timings.items() if name.startswith((peer, "multi"))}
        if len(chosen) > 1:
            bench.record(f"Tucker against {peer}", case, chosen, target=target, **options)


def by_error(bench, case, X, error):
    """TensorLy has no such option."""
    score, theirs = error_against(X), pyttb.tensor(X)
    ours = Contender(lambda: mm.tucker(X, error=error), score)
    peer = Contender(partial(pyttb_hosvd, theirs, error), score)
    bench.compare("Tucker by error", case, ours, {"pyttb": peer}, target=3, floor=bench.floor(X))


def time_all(X, rank, sweeps):
    ranks = [min(rank, size) for size in X.shape]
    runs = {"multimode": lambda: mm.tucker(X, rank)}
    if X.dtype.kind != "c":
        runs["pyttb hosvd"] = partial(pyttb_hosvd, pyttb.tensor(X), 0, ranks=ranks)
    for count in sweeps:
        runs[f"TensorLy, random, {count} sweeps"] = partial(
            tensorly, X, ranks, count, init="random"
        )
    runs["TensorLy, randomised SVD"] = partial(tensorly, X, ranks, 1, svd="randomized_svd")
    error = error_against(X)
    return {name: measure(Contender(one, error)) for name, one in runs.items()}


def pyttb_hosvd(X, error, **options):
    model = pyttb.hosvd(X, error, verbosity=0, **options)
    return mm.Tucker(model.core.data, model.factor_matrices)


def tensorly(X, ranks, sweeps, **options):
    return mm.Tucker.from_tensorly(tucker(X, ranks, n_iter_max=sweeps, random_state=0, **options))
