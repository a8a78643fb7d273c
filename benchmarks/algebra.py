"""The products against TensorLy's, and Dask's out of core; the train estimators."""

import tracemalloc
from functools import partial

import dask.array
import numpy as np
import tensorly as tl
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from tensorly import tenalg

import multimode as mm
from benchmarks.harness import Contender, measure

TINY_CALLS = 200


def run(bench):
    large_inputs(bench)
    tiny_inputs(bench)
    copies(bench)
    out_of_core(bench)
    predictors(bench)


def products(rng, shape, rank, side):
    """Each product by job and case, as a pair of calls: ours and TensorLy's."""
    tensor, other = rng.standard_normal((2, *shape))
    factors = [rng.standard_normal((size, rank)) for size in shape]
    matrices = [factor.T.copy() for factor in factors]
    square = rng.standard_normal((shape[1], shape[1]))
    vectors, pair = (
        [factor[:, 0].copy() for factor in factors],
        rng.standard_normal((2, side, side)),
    )
    unfolded = tl.unfold(tensor, 1)

    def both(name, *arguments, library=tenalg):
        return partial(getattr(mm, name), *arguments), partial(getattr(library, name), *arguments)

    cases = {
        ("mode_dot", f"mode {mode}"): both("mode_dot", tensor, matrices[mode], mode)
        for mode in range(3)
    }
    for mode in range(3):
        cases["mttkrp", f"mode {mode}"] = (
            partial(mm.mttkrp, tensor, factors, mode),
            partial(tenalg.unfolding_dot_khatri_rao, tensor, (None, factors), mode),
        )
    return cases | {
        ("mode_dot", "mode 1, square matrix"): both("mode_dot", tensor, square, 1),
        ("mode_dot", "mode 1, vector"): both("mode_dot", tensor, vectors[1], 1),
        ("multi_mode_dot", "all modes"): both("multi_mode_dot", tensor, matrices),
        ("outer", "three vectors"): both("outer", vectors),
        ("kronecker", "two matrices"): both("kronecker", list(pair)),
        ("khatri_rao", "two matrices"): both("khatri_rao", [unfolded[:, :side].copy()] * 2),
        ("inner", "all modes"): both("inner", tensor, other),
        ("norm", "all modes"): both("norm", tensor, library=tl),
        ("unfold", "mode 1"): both("unfold", tensor, 1, library=tl),
        ("fold", "mode 1"): both("fold", unfolded, 1, shape, library=tl),
    }


def large_inputs(bench):
    shape = bench.shape(300, 300, 300)
    for (job, case), (ours, theirs) in products(bench.rng(), shape, 16, 70).items():
        if job not in ("unfold", "fold"):  # both libraries make the same two calls to NumPy
            target = 1.5 if job == "mode_dot" and case == "mode 1" else 1
            bench.compare(job, f"large, {case}", ours, {"TensorLy": theirs}, target=target)


def tiny_inputs(bench):
    def seconds(call):
        return measure(
            Contender(lambda: [call() for _ in range(TINY_CALLS)], per=TINY_CALLS)
        ).seconds

    for (job, case), (ours, theirs) in products(bench.rng(), (4, 5, 6), 3, 3).items():
        if bench.wants(job, f"tiny, {case}"):
            extra = 1e6 * (seconds(ours) - seconds(theirs))
            bench.check(job, f"tiny, {case}", extra, "µs more than TensorLy", at_most=20)


def allocated(call):
    """The result and the peak allocation. Resident memory would favour whoever runs second."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def copies(bench):
    if not bench.wants("mode_dot", "memory besides the result"):
        return
    cube = bench.rng().standard_normal(bench.shape(300, 300, 300))
    layouts = [
        cube,
        cube.T,
        cube[::-1, :, 1:],
        cube.reshape(-1)[: 3 * 2500**2].reshape(-1, 2500, 3),
    ]
    shares = []
    for tensor in layouts:
        for mode, size in enumerate(tensor.shape):
            result, peak = allocated(partial(mm.mode_dot, tensor, np.ones((3, size)), mode))
            shares.append((peak - result.nbytes) / tensor.nbytes)
    bench.check("mode_dot", "memory besides the result", max(shares), "tensors", at_most=0.5)


def out_of_core(bench):
    if not (bench.wants("mttkrp", "out of core") or bench.wants("contract", "out of core")):
        return
    shape = bench.shape(480, 480, 480)
    rng = bench.rng()
    factors = [rng.standard_normal((size, 16)) for size in shape]
    with bench.scratch() as folder:
        data = dask.array.random.default_rng(bench.seed).random(shape, chunks=120)
        data.to_zarr(folder / "tensor.zarr", compressors=None)
        tensor = dask.array.from_zarr(folder / "tensor.zarr")

        def compare(job, case, ours, subscripts, *operands):
            def multimode():
                return ours().compute()

            def einsum():
                return dask.array.einsum(subscripts, *operands, optimize=True).compute()

            case = f"out of core, {case}"
            if bench.wants(job, case):
                share = allocated(multimode)[1] / allocated(einsum)[1]  # this warms both up too
                bench.compare(job, case, multimode, {"Dask": einsum}, target=1)
                bench.check(job, case, share, "of Dask's memory", at_most=1)

        ours = partial(mm.mttkrp, tensor, factors, 1)
        compare("mttkrp", "mode 1", ours, "ijk,ir,kr->jr", tensor, factors[0], factors[2])
        for subscripts, *operands in [
            ("ijk,jr->ikr", tensor, factors[1]),
            ("ijk,ia,jb,kc->abc", tensor, *factors),
            ("ijk,ljk->il", tensor, tensor),
        ]:
            ours = partial(mm.contract, subscripts, *operands)
            compare("contract", subscripts, ours, subscripts, *operands)


def predictors(bench):
    if bench.wants("TTClassifier", "digits"):
        splits = StratifiedShuffleSplit(5, test_size=0.25, random_state=bench.seed)
        found = cross_validate(mm.TTClassifier(), *load_digits(return_X_y=True), cv=splits)
        bench.check("TTClassifier", "digits", 100 * found["test_score"].mean(), "%", at_least=98)
        bench.check("TTClassifier", "digits, slowest fit", max(found["fit_time"]), "s", at_most=10)
    if bench.wants("TTRegressor", "growth"):

        def seconds(*shape):
            X = bench.rng().random(shape)
            return measure(lambda: mm.TTRegressor(max_iter=1, tol=0).fit(X, X[:, 0])).seconds

        base = seconds(10_000, 40)
        for case, shape in [("samples", (40_000, 40)), ("features", (10_000, 160))]:
            growth = seconds(*shape) / base
            bench.check("TTRegressor", f"growth with 4× the {case}", growth, "×", at_most=5)
