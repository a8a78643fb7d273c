"""CP, Tucker and TT on a CUDA tensor, beside TensorLy on the same tensor. It needs a GPU."""

import warnings
from functools import partial

import tensorly
import torch
from tensorly.decomposition import parafac, tensor_train, tucker

import multimode as mm
from benchmarks.harness import Contender, measure
from benchmarks.inputs import describe, normal

SWEEPS, TARGET = 10, 2

CASES = [
    ((300, 300, 300), 16, "f8"),
    ((1000, 1000, 1000), 16, "f4"),
    ((1000, 1000, 1000), 16, "f8"),
    ((4000, 500, 100), 8, "f4"),
    ((140, 140, 140, 140), 8, "f4"),
    ((24,) * 6, 4, "f8"),
]


def run(bench):
    if not torch.cuda.is_available():
        print("GPU: skipped, since PyTorch finds none")
        return
    warnings.simplefilter("ignore")
    tensorly.set_backend("pytorch")
    versions = f"torch {torch.__version__}, tensorly {tensorly.__version__}"
    memory = torch.cuda.mem_get_info()[1] / 2**30
    bench.note("Hardware", f"{torch.cuda.get_device_name()}; {versions}", memory, "GiB")
    for shape, rank, dtype in CASES:
        shape = bench.shape(*shape)
        case, X = f"{describe(shape, dtype)}, rank {rank}", planted(bench.rng(), shape, rank, dtype)
        floor = measure(partial(finished, X.sum)).seconds
        for job, contest in CONTESTS.items():
            if bench.wants(job, case):
                per = SWEEPS if contest is sweeps else 1
                timed = {
                    name: Contender(partial(finished, call), partial(error, X), per)
                    for name, call in contest(X, rank).items()
                }
                options = {"target": TARGET, "floor": floor, "equal_error": per == 1}
                bench.compare(job, case, timed.pop("multimode"), timed, **options)


def planted(rng, shape, rank, dtype):
    """CP components with cosines of about 0.5, and 5 % noise."""
    factors = [normal(rng, (size, rank), dtype) + normal(rng, (size, 1), dtype) for size in shape]
    X = tensorly.cp_to_tensor((None, [torch.tensor(f.astype(dtype)).cuda() for f in factors]))
    torch.manual_seed(rng.integers(2**31))
    return X.contiguous().add_(torch.randn_like(X), alpha=0.05 * float(X.std()))


def sweeps(X, rank):
    start = [torch.randn(size, rank, dtype=X.dtype, device=X.device) for size in X.shape]
    return {
        "multimode": partial(mm.cp, X, rank, solver="als", init=start, max_iter=SWEEPS, tol=0),
        "TensorLy": lambda: parafac(X, rank, SWEEPS, (None, [f.clone() for f in start]), tol=0),
    }


def cp(X, rank):
    peer = partial(parafac, X, rank, 200, "random", tol=1e-8, random_state=0)
    return {
        "multimode": partial(mm.cp, X, rank),
        "TensorLy": peer,
        "TensorLy, line search": partial(peer, linesearch=True),
    }


def tuckers(X, rank):
    peer = partial(tucker, X, [rank] * X.ndim, random_state=0)
    return {
        "multimode": partial(mm.tucker, X, rank),
        "TensorLy, random, 1 sweep": partial(peer, n_iter_max=1, init="random"),
        "TensorLy, random, 2 sweeps": partial(peer, n_iter_max=2, init="random"),
        "TensorLy, randomised SVD": partial(peer, n_iter_max=1, svd="randomized_svd"),
    }


def trains(X, rank):
    peer = partial(tensor_train, X, list(mm.tt(X, rank).rank))
    exact = {"TensorLy": peer} if X.numel() < 10**8 else {}  # beyond that it takes many seconds
    randomised = {"TensorLy, randomised": partial(peer, "randomized_svd")}
    return {"multimode": partial(mm.tt, X, rank), **exact, **randomised}


CONTESTS = {"GPU ALS sweep": sweeps, "GPU CP": cp, "GPU Tucker": tuckers, "GPU TT": trains}


def finished(call):
    """The result of `call`, once the device has done its work."""
    result = call()
    torch.cuda.synchronize()
    return result


def error(X, model):
    """The relative error, from TensorLy's reconstruction on the device."""
    if isinstance(model, mm.Model):
        with X.device:
            model = model.to_tensorly()
    norm = partial(torch.linalg.vector_norm, dtype=torch.float64)
    return norm(X - model.to_tensor()) / norm(X)
