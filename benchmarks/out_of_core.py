"""Files under a memory budget. ``--large`` adds a tensor of 33 GB."""

import os
from functools import partial

import dask.array
import numpy as np
import zarr

import multimode as mm
from benchmarks.harness import Contender, in_new_process, measure, peak_memory
from benchmarks.inputs import describe

RANK, NOISE = 16, 0.01

FITS = [  # method, goal, most reads
    ("cp", {"rank": RANK}, 6),
    ("tucker", {"rank": RANK}, 3),
    ("tt", {"rank": RANK}, 3),
    ("tucker", {"error": 2 * NOISE}, 4),
    ("tt", {"error": 2 * NOISE}, 4),
]


def run(bench):
    with bench.scratch() as folder:
        shape, path = bench.shape(500, 500, 500), folder / "data.npy"
        truth = write_planted(bench.rng(), path, shape)
        for name, chunks in [("cubes", (100, 100, 100)), ("slabs", (*shape[:2], 5))]:
            if bench.wants("Out of core", name):
                store = as_zarr(path, folder / f"{name}.zarr", chunks, compressors=None)
                fit_within(bench, f"1 GB Zarr in {name}", store, truth, "300MB", FITS[:3])
        if bench.wants("Out-of-core ALS sweep"):
            sweep(bench, "1 GB .npy", path, truth)
            sweep(bench, "1 GB Zarr", as_zarr(path, folder / "z.zarr", (25, *shape[1:])), truth)
        if bench.large and bench.wants("Scaling"):
            scaling(bench, path, folder / "ten.npy")
        if bench.large and bench.wants("Out of core", "33 GB"):
            truth = write_planted(bench.rng(), path, shape := bench.shape(1600, 1600, 1600))
            fit_within(bench, f"33 GB .npy, {describe(shape)}", path, truth, "2GB", FITS)
            sweep(bench, "33 GB .npy", path, truth)


def write_planted(rng, path, shape):
    """Write a noisy tensor one slice at a time, and return the model under the noise."""
    model = mm.CP(None, [rng.standard_normal((size, RANK)) for size in shape])
    deviation = NOISE * mm.norm(model) / np.sqrt(np.prod(shape, dtype=float))
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": tuple(shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for index in range(shape[0]):
            (model[index] + deviation * rng.standard_normal(shape[1:], "f4")).tofile(file)
        os.fsync(file.fileno())
    return model


def as_zarr(path, store, chunks, **options):
    zarr.create_array(store, data=np.load(path, mmap_mode="r"), chunks=chunks, **options)
    return store


def as_dask(path):
    """The store as a Dask user would open it; `from_array` would copy a memory map."""
    if path.suffix == ".zarr":
        return dask.array.from_zarr(path)
    mapped = np.load(path, mmap_mode="r")
    chunks = dask.array.core.normalize_chunks(("auto", -1, -1), mapped.shape, dtype=mapped.dtype)
    return dask.array.map_blocks(partial(_slab, path), chunks=chunks, meta=np.empty((0, 0, 0)))


def _slab(path, block_info):
    return np.asarray(np.load(path, mmap_mode="r")[slice(*block_info[None]["array-location"][0])])


def fit_within(bench, name, path, truth, memory, fits):
    job, bare = "Out of core", measure(lambda: as_dask(path).sum().compute()).seconds
    bench.note(job, f"{name}, a bare Dask sum", bare, "s")
    for method, goal, most_reads in fits:
        model, peak, reads = in_new_process(_measured_fit, path, method, goal, memory)
        case = f"{name}, {method} by {next(iter(goal))}"
        budget = mm.DaskBackend(memory=memory).memory
        squares = mm.norm(model) ** 2 - 2 * mm.inner(model, truth) + mm.norm(truth) ** 2
        distance = abs(squares) ** 0.5 / mm.norm(truth)
        seconds = model.report.seconds
        bench.note(job, case, seconds, "s")
        bench.check(job, case, peak / 1e6, "MB added", at_most=budget / 1e6)
        bench.check(job, case, round(reads, 2), "reads", at_most=most_reads)
        bench.check(job, case, seconds / reads / bare, "× a Dask sum, each read", at_most=1.5)
        bench.check(job, case, distance, "from the planted model", at_most=NOISE / 10)


def _measured_fit(path, method, goal, memory):
    import psutil

    backend, source = mm.DaskBackend(memory=memory), mm.open(path)
    mm.decompose(np.ones((2, 2, 2)), method, rank=1, backend=backend)  # loads the code
    before = psutil.Process().io_counters().read_chars
    with peak_memory() as peak:
        model = mm.decompose(source, method, backend=backend, **goal)
    fetched = psutil.Process().io_counters().read_chars - before
    return model, peak["bytes"], fetched / source.nbytes


def sweep(bench, case, path, truth):
    array, sweeps = as_dask(path), 3

    def by_einsum():
        factors = list(truth.factors)
        for mode, formula in enumerate(["ijk,jr,kr->ir", "ijk,ir,kr->jr", "ijk,ir,jr->kr"]):
            a, b = (factor for other, factor in enumerate(factors) if other != mode)
            mttkrp = dask.array.einsum(formula, array, a, b, optimize=True).compute()
            factors[mode] = mttkrp @ np.linalg.pinv((a.T @ a) * (b.T @ b))

    options = {"solver": "als", "init": truth, "max_iter": sweeps, "tol": 0, "backend": "dask"}
    ours = Contender(lambda: mm.cp(path, RANK, **options), per=sweeps)
    bench.compare("Out-of-core ALS sweep", case, ours, {"dask.array": by_einsum}, target=2.5)


def scaling(bench, small, large):
    write_planted(bench.rng(), large, bench.shape(1077, 1077, 1077))
    for method, goal, _ in FITS[:3]:
        (one, low, _), (ten, high, _) = (
            in_new_process(_measured_fit, path, method, goal, "500MB") for path in (small, large)
        )
        case, ratio = f"{method}, 10 GB against 1 GB", ten.report.seconds / one.report.seconds
        bench.check("Scaling", case, ratio, "× the time", at_most=12)
        bench.check("Scaling", case, low / 1e6, "MB at 1 GB", at_most=500)
        bench.check("Scaling", case, high / 1e6, "MB at 10 GB", at_most=500)
    large.unlink()
