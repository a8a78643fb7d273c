"""CP: the time of one ALS sweep, and the time to a converged fit."""

import warnings
from functools import partial

import numpy as np
import pygenten
import pyttb
from tensorly.decomposition import parafac

import multimode as mm
from benchmarks.harness import Contender, silenced
from benchmarks.inputs import describe, error_against, normal, planted_cp, real

SWEEPS = 6

SWEEP_CASES = [
    ((300, 300, 300), 16, "f8", "C"),
    ((70, 70, 70, 70), 16, "f8", "C"),
    ((250, 250, 250), 2, "f8", "C"),
    ((250, 250, 250), 100, "f8", "C"),
    ((2000, 200, 30), 16, "f8", "F"),
    ((300, 300, 300), 16, "f4", "C"),
    ((220, 220, 220), 16, "c16", "C"),
    ((28,) * 5, 8, "f8", "C"),
    ((16,) * 6, 8, "f8", "F"),
]

FIT_CASES = [  # shape, rank, cosine between columns, dtype, target
    ((200, 200, 200), 10, 0.5, "f8", 5),
    ((200, 200, 200), 10, 0.9, "f8", 30),
    ((100, 100, 100), 5, 0.7, "f4", 3),
    ((150, 150, 150), 40, None, "f8", 3),
    ((5000, 40, 30), 6, 0.6, "f8", 3),
    ((40, 40, 40, 40), 8, 0.7, "f8", 3),
    ((12,) * 6, 4, 0.5, "f8", 3),
]

REAL_CASES = [("Indian Pines", 5), ("Indian Pines", 10), ("EEG", 4), ("MRI", 8)]
SMALL_CASES = [("amino", 3, 2), ("IL-2", 3, 1)]


def run(bench):
    warnings.simplefilter("ignore")
    for shape, rank, dtype, order in SWEEP_CASES:
        shape = bench.shape(*shape)
        if bench.wants("ALS sweep", case := f"{describe(shape, dtype, order)}, rank {rank}"):
            sweep(bench, case, planted_cp(bench.rng(), shape, rank, dtype=dtype, order=order), rank)
    bench.mean_ratio("ALS sweep", at_least=3)

    job = "CP to convergence"
    for shape, rank, cosine, dtype, target in FIT_CASES:
        shape = bench.shape(*shape)
        case = f"{describe(shape, dtype)}, rank {rank}" + (f", cosines {cosine}" if cosine else "")
        if bench.wants(job, case):
            X = planted_cp(bench.rng(), shape, rank, cosine=cosine, dtype=dtype)
            converge(bench, job, case, X, rank, target)
    for name, rank in REAL_CASES:
        if bench.wants(job, case := f"{name}, rank {rank}") and (X := real(name)) is not None:
            converge(bench, job, case, X, rank, 3)
    bench.mean_ratio(job, at_least=10)

    for name, rank, target in SMALL_CASES:
        if (X := real(name)) is not None:
            converge(bench, "Small CP", f"{name}, rank {rank}", X, rank, target)
    X = planted_cp(bench.rng(), bench.shape(20, 20, 20), 3, cosine=0.5)
    converge(bench, "Small CP", f"{describe(X.shape)}, rank 3", X, 3, 1)


def sweep(bench, case, X, rank):
    """The same sweeps from the same start, each library on the layout that it likes."""
    rng = np.random.default_rng(1)
    start = [normal(rng, (size, rank), X.dtype).astype(X.dtype) for size in X.shape]
    runs = {
        "multimode": lambda: mm.cp(X, rank, solver="als", init=start, max_iter=SWEEPS, tol=0),
        "TensorLy": partial(tensorly_als, np.ascontiguousarray(X), rank, start, SWEEPS, 0),
    }
    if X.dtype.kind != "c":
        theirs, guess = pyttb.tensor(X), pyttb.ktensor([one.astype(float) for one in start])
        runs["pyttb"] = partial(pyttb_als, theirs, rank, guess, SWEEPS, 0)
        runs["GenTen"] = partial(genten_als, to_genten(X), rank, guess, SWEEPS, 1e-300)
    error = error_against(X)
    ours, *peers = (Contender(one, error, SWEEPS) for one in runs.values())
    floor = bench.floor(X, flops=4 * rank * X.size)
    peers = dict(zip(list(runs)[1:], peers, strict=True))
    bench.compare("ALS sweep", case, ours, peers, target=2, floor=floor)


def converge(bench, job, case, X, rank, target):
    """Each peer runs until its error changes by less than 1e-8, or for about ten seconds."""
    if not bench.wants(job, case):
        return
    limit, tol = int(np.clip(6e10 / (X.size * (rank + 10)), 50, 1000)), 1e-8
    theirs = pyttb.tensor(X)
    random = pyttb.ktensor([np.random.default_rng(1).random((size, rank)) for size in X.shape])
    peers = {
        "TensorLy, line search": partial(tensorly_als, X, rank, "random", limit // 2, tol),
        "pyttb, random start": partial(pyttb_als, theirs, rank, random, limit, tol),
        "GenTen": partial(genten_als, to_genten(X), rank, random, limit // 2, tol),
    }
    if rank < min(X.shape) and max(X.shape) < 1000:
        peers["pyttb, SVD start"] = partial(pyttb_als, theirs, rank, "nvecs", limit, tol)
    error = error_against(X)
    peers = {name: Contender(one, error) for name, one in peers.items()}
    ours, floor = Contender(lambda: mm.cp(X, rank), error), bench.floor(X, 2 * rank * X.size)
    bench.compare(job, case, ours, peers, target=target, floor=floor, equal_error=True)


def tensorly_als(X, rank, start, sweeps, tol):
    init = start if isinstance(start, str) else (None, [factor.copy() for factor in start])
    options = {"tol": tol, "linesearch": bool(tol), "random_state": 0}
    return mm.CP.from_tensorly(parafac(X, rank, sweeps, init, **options))


def pyttb_als(X, rank, start, sweeps, tol):
    model, *_ = pyttb.cp_als(X, rank, stoptol=tol, maxiters=sweeps, init=start, printitn=0)
    return mm.CP(model.weights, model.factor_matrices)


def to_genten(X):
    return pygenten.make_gt_tensor(pyttb.tensor(X.astype(float)), copy=True)


def genten_als(X, rank, start, sweeps, tol):
    options = {"maxiters": sweeps, "tol": tol, "printitn": 0, "mttkrp_method": pygenten.MttkrpPhan}
    with silenced():
        model, *_ = pygenten.cp_als(X, rank=rank, init=start.copy(), **options)
    return mm.CP(model.weights.copy(), [factor.copy() for factor in model.factor_matrices])
