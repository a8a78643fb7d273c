"""The other backends beside NumPy's, on data in memory; and the cost of importing."""

import subprocess
import sys
from functools import partial

import dask.array
import numpy as np
import torch

import multimode as mm
from benchmarks.harness import measure
from benchmarks.inputs import describe, planted_cp

JOBS = {
    "6 ALS sweeps": partial(mm.cp, rank=16, solver="als", max_iter=6, tol=0),
    "CP": partial(mm.cp, rank=16),
    "Tucker": partial(mm.tucker, rank=16),
    "TT": partial(mm.tt, rank=16),
}


def run(bench):
    if bench.wants("TensorLy backend"):
        X = planted_cp(bench.rng(), bench.shape(300, 300, 300), 16)
        inputs = {"numpy engine": X, "pytorch engine": torch.from_numpy(X)}
        slowdowns(bench, "TensorLy backend", "tensorly", X, inputs, at_most=1.3)
    if bench.wants("Dask backend"):
        X = planted_cp(bench.rng(), bench.shape(500, 500, 500), 16)
        views = dask.array.from_array(X, name=False)
        inputs = {"NumPy array": X, "from_array": views}
        inputs["persisted chunks"] = views.map_blocks(np.ascontiguousarray).persist()
        slowdowns(bench, "Dask backend", "dask", X, inputs, at_most=1.5)
    if bench.wants("Import"):
        numpy = python_seconds("import numpy")
        for case, code in [("import multimode", ""), ("and load mm.cp", "; multimode.cp")]:
            extra = python_seconds(f"import numpy, multimode{code}") - numpy
            bench.check("Import", case, max(extra, 0), "s beyond NumPy", at_most=0.1)


def slowdowns(bench, job, backend, X, inputs, at_most):
    for name, fit in JOBS.items():
        base = measure(partial(fit, X)).seconds
        for kind, data in inputs.items():
            ratio = measure(partial(fit, data, backend=backend)).seconds / base
            case = f"{name}, {describe(X.shape)}, {kind}"
            bench.check(job, case, ratio, "× NumPy's time", at_most=at_most)


def python_seconds(code):
    return measure(partial(subprocess.run, [sys.executable, "-c", code], check=True)).seconds
