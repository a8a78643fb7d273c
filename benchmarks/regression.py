"""Reduced-rank regression against scikit-learn's ridge followed by an SVD."""

import subprocess
import sys

import numpy as np
from sklearn.linear_model import Ridge

import multimode as mm
from benchmarks.harness import Contender, measure

RANK = 10

FIT_FILES = """
import sys, time, numpy, multimode
from pathlib import Path
start = time.perf_counter()
model = multimode.ReducedRankRegression().fit(sys.argv[1], sys.argv[2])
peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(1024 * int(peak), time.perf_counter() - start, model.rank_)
"""


def planted(rng, p, q):
    """A function that draws samples of one regression of rank `RANK`."""
    inward, outward = rng.standard_normal((p, RANK)) / p**0.5, rng.standard_normal((RANK, q))

    def draw(n):
        X = rng.standard_normal((n, p))
        return X, X @ inward @ outward + rng.standard_normal((n, q))

    return draw


def ridge_then_svd(X, Y):
    ridge = Ridge(alpha=1.0).fit(X, Y)
    axes = np.linalg.svd(ridge.predict(X) - Y.mean(axis=0), full_matrices=False)[2][:RANK]
    coefficients = axes.T @ (axes @ ridge.coef_)
    return coefficients, Y.mean(axis=0) - coefficients @ X.mean(axis=0)


def contenders(X, Y, held_out):
    """Ours as a function of its parameters, and the peers; scored on `held_out`."""

    def error(fit):
        return np.mean((held_out[0] @ fit[0].T + fit[1] - held_out[1]) ** 2)

    def ours(**parameters):
        def fit():
            model = mm.ReducedRankRegression(**parameters).fit(X, Y)
            return model.coef_, model.intercept_

        return Contender(fit, error)

    return ours, {"scikit-learn Ridge + SVD": Contender(lambda: ridge_then_svd(X, Y), error)}


def tall(bench, case, n, p, q):
    draw = planted(bench.rng(), p, q)
    X, Y = draw(n)
    ours, peers = contenders(X, Y, draw(2000))
    floor = bench.floor(X, n * (p + q) ** 2)
    one = bench.compare(
        "regression", case, ours(rank=RANK, alpha=1.0), peers, target=5, floor=floor
    )
    for name, alpha in ("rank path", 0), ("rank and alpha path", None):
        ratio = measure(ours(alpha=alpha)).seconds / one["multimode"].seconds
        bench.check("regression", f"{case}, 5-fold {name}", ratio, "× one fit", at_most=2)


def wide(bench, case, n, p, q):
    draw = planted(bench.rng(), p, q)
    X, Y = draw(n)
    ours, peers = contenders(X, Y, draw(50))
    mm.ReducedRankRegression().fit(X[:20, :5], Y[:20])  # so that imports are not counted
    if (peak := measure(ours()).peak_bytes) is not None:
        held = 1 + peak / (X.nbytes + Y.nbytes)
        bench.check("regression", f"{case}, memory with the data", held, "× the data", at_most=3)
    bench.compare("regression", case, ours(rank=RANK, alpha=1.0), peers)


def on_disk(bench, case, n, p, q, step=50_000):
    draw = planted(bench.rng(), p, q)
    with bench.scratch() as folder:
        paths = folder / "X.npy", folder / "Y.npy"
        with paths[0].open("wb") as x_file, paths[1].open("wb") as y_file:
            for file, columns in (x_file, p), (y_file, q):
                header = {"descr": "<f8", "fortran_order": False, "shape": (n, columns)}
                np.lib.format.write_array_header_1_0(file, header)
            for _ in range(n // step):
                for file, rows in zip((x_file, y_file), draw(step), strict=True):
                    rows.tofile(file)
        # A process of its own, so that the peak counts the interpreter and the imports too.
        output = subprocess.check_output([sys.executable, "-c", FIT_FILES, *paths])
    peak, seconds, rank = map(float, output.split())
    assert rank == RANK
    bench.note("regression", case, seconds, "s")
    bench.check("regression", f"{case}, resident", peak / 1e9, "GB", at_most=1)


def run(bench):
    cases = [
        ("tall", tall, bench.shape(200_000, 200, 100)),
        ("wide", wide, bench.shape(200, 50_000, 20)),
    ]
    if bench.large:
        cases.append(("10 GB file", on_disk, (6_250_000, 200, 20)))
    for name, time_it, (n, p, q) in cases:
        case = f"{name} {n}×{p} → {q}"
        if bench.wants("regression", case):
            time_it(bench, case, n, p, q)
