"""The tensor train, by rank and by error."""

import warnings
from functools import partial

import teneva
import tntorch
import torch
from tensorly.decomposition import tensor_train

import multimode as mm
from benchmarks.harness import Contender
from benchmarks.inputs import describe, error_against, planted_tt, real

CASES = [  # shape, rank, dtype, order, target
    ((16,) * 6, 8, "f8", "C", 20),
    ((2,) * 24, 8, "f8", "C", 10),
    ((250, 250, 250), 16, "f8", "C", 10),
    ((64, 64, 64, 64), 2, "f4", "C", 10),
    ((64, 64, 64, 64), 50, "f8", "F", 10),
    ((28,) * 5, 8, "c16", "C", 10),
    ((2000, 20, 20, 20), 10, "f8", "C", 10),
]

SMALL_CASES = [("amino", 3), ("IL-2", 3), ("Indian Pines", 20), ("MRI", 20), ("EEG", 10)]


def run(bench):
    warnings.simplefilter("ignore")
    for shape, rank, dtype, order, target in CASES:
        shape = bench.shape(*shape)
        if bench.wants("TT", name := describe(shape, dtype, order)):
            X = planted_tt(bench.rng(), shape, rank, 0.01, dtype, order)
            by_rank(bench, "TT", f"{name}, rank {rank}", X, rank, target)
            if dtype == "f8" and order == "C":
                by_error(bench, f"{name}, error 0.05", X, 0.05)
    bench.mean_ratio("TT", at_least=30)
    small = {name: (real(name), rank) for name, rank in SMALL_CASES}
    small["20³"] = planted_tt(bench.rng(), (20, 20, 20), 4), 4
    for name, (X, rank) in small.items():
        if X is not None:
            by_rank(bench, "Small TT", f"{name}, rank {rank}", X, rank, 1)


def by_rank(bench, job, case, X, rank, target):
    ranks = list(mm.tt(X, rank).rank)
    peers = {"TensorLy": partial(tensor_train, X, ranks)}
    peers["TensorLy, randomised"] = partial(tensor_train, X, ranks, "randomized_svd")
    if X.dtype.kind != "c":
        peers["teneva"] = partial(teneva.svd, X, 0, rank)
        peers["tntorch"] = partial(tntorch_train, X, ranks_tt=rank)
    options = {"target": target, "floor": bench.floor(X), "equal_error": True}
    compare(bench, job, case, X, lambda: mm.tt(X, rank), peers, **options)


def by_error(bench, case, X, error):
    """TensorLy has no such option, and teneva's tolerance does not bound the whole error."""
    peers = {"tntorch": partial(tntorch_train, X, eps=error)}
    options = {"target": 10, "floor": bench.floor(X)}
    compare(bench, "TT", case, X, lambda: mm.tt(X, error=error), peers, **options)


def compare(bench, job, case, X, ours, peers, **options):
    error = error_against(X)

    def error_of_cores(cores):
        return error(mm.TensorTrain(list(cores)))

    peers = {name: Contender(one, error_of_cores) for name, one in peers.items()}
    bench.compare(job, case, Contender(ours, error), peers, **options)


def tntorch_train(X, **options):
    train = tntorch.Tensor(torch.from_numpy(X), algorithm="eig", **options)
    return train.decompress_tucker_factors().cores
