"""Whole commands, start-up included, beside the scripts that they replace."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
from tensorly.datasets import load_indian_pines

import multimode as mm
from benchmarks.harness import Contender, measure, peak_memory
from multimode.support.text import format_shape

LOAD = "import numpy as np; X = np.load('x.npy')\n"
SCRIPTS = {
    "cp": {
        "TensorLy": "from tensorly.decomposition import parafac\n"
        "weights, factors = parafac(X, RANK); np.savez('peer.npz', weights, *factors)",
        "pyttb": "import pyttb; np.random.seed(0)\n"
        "m, *_ = pyttb.cp_als(pyttb.tensor(X), RANK, printitn=0)\n"
        "np.savez('peer.npz', m.weights, *m.factor_matrices)",
    },
    "tucker": {
        "TensorLy": "from tensorly.decomposition import tucker\n"
        "core, factors = tucker(X, [RANK] * 3); np.savez('peer.npz', core, *factors)",
        "pyttb": "import pyttb\n"
        "m = pyttb.hosvd(pyttb.tensor(X), 0, verbosity=0, ranks=[RANK] * 3)\n"
        "np.savez('peer.npz', m.core.data, *m.factor_matrices)",
    },
    "tt": {
        "TensorLy": "from tensorly.decomposition import tensor_train\n"
        "np.savez('peer.npz', *tensor_train(X, [1, RANK, RANK, 1]))",
    },
}
REBUILD = {
    "cp": lambda first, *rest: mm.CP(first, list(rest)),
    "tucker": lambda first, *rest: mm.Tucker(first, list(rest)),
    "tt": lambda *cores: mm.TensorTrain(list(cores)),
}
DENSIFY = """
import numpy as np, tensorly
saved = np.load('m.npz')
model = saved['weights'], [saved[f'factors.{mode}'] for mode in range(3)]
dense = tensorly.cp_to_tensor(model)
"""
STORE = {
    ".npy": "np.save('peer.npy', dense)",
    ".zarr": "import zarr; zarr.create_array('peer.zarr', data=dense, compressors=None, "
    "overwrite=True)",
}


class Shell:
    """Starts Python in `folder`, with compiled modules kept as an installed package has them."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }

    def python(self, *arguments, error=None):
        """A contender that has been run once, so that nothing is left to compile."""

        def run():
            how = {"cwd": self.folder, "env": self.environment, "stdout": subprocess.DEVNULL}
            subprocess.run([sys.executable, *arguments], check=True, **how)

        run()
        return Contender(run, error)

    def command(self, line, error=None):
        return self.python("-W", "ignore", "-m", "multimode", *line.split(), error=error)


def run(bench):
    with bench.scratch() as folder:
        shell = Shell(folder)
        for line in ("--help", "decompose --help", "info --help"):
            if bench.wants("help", line):
                seconds = measure(shell.command(line)).seconds
                bench.check("help", f"multimode {line}", seconds, "s", at_most=0.3)
        X = np.ascontiguousarray(load_indian_pines().tensor, float)
        for method in SCRIPTS:
            decompose(bench, shell, "Indian Pines", X, method, rank=8)
        rng, shape = bench.rng(), bench.shape(200, 200, 200)
        X = mm.CP(None, [rng.standard_normal((size, 10)) for size in shape]).to_dense()
        X += 0.01 * X.std() * rng.standard_normal(shape)
        decompose(bench, shell, f"planted {format_shape(shape)}", X, "cp", rank=10)
        reconstruct(bench, shell)


def compare(bench, job, case, ours, peers):
    """Without the memory that `measure` finds, which is this process's and not the command's."""
    timings = {name: measure(one) for name, one in {"multimode": ours, **peers}.items()}
    bench.record(job, case, {name: replace(one, peak_bytes=None) for name, one in timings.items()})


def decompose(bench, shell, name, X, method, rank):
    job, case = "decompose command", f"{method}, {name}, rank {rank}"
    if not bench.wants(job, case):
        return
    np.save(shell.folder / "x.npy", X)

    def error(model):
        return np.linalg.norm(X - model.to_dense()) / np.linalg.norm(X)

    def peer_error(_):
        with np.load(shell.folder / "peer.npz") as saved:
            return error(REBUILD[method](*saved.values()))

    line = f"decompose x.npy --method {method} --rank {rank} -o m.npz --overwrite"
    ours = shell.command(line, lambda _: error(mm.load(shell.folder / "m.npz")))
    peers = {
        name: shell.python("-c", f"{LOAD}RANK = {rank}\n{script}", error=peer_error)
        for name, script in SCRIPTS[method].items()
    }
    compare(bench, job, case, ours, peers)


def reconstruct(bench, shell):
    rng, shape = bench.rng(), bench.shape(400, 400, 400)
    model = mm.CP(None, [rng.standard_normal((size, 16)) for size in shape])
    model.save(shell.folder / "m.npz")
    for suffix, store in STORE.items():
        job, case = "reconstruct command", f"CP {format_shape(shape)} to {suffix}"
        if not bench.wants(job, case):
            continue
        ours = shell.command(f"reconstruct m.npz -o ours{suffix} --overwrite")
        compare(bench, job, case, ours, {"TensorLy": shell.python("-c", DENSIFY + store)})
        how = {"backend": mm.DaskBackend(memory="100MB"), "overwrite": True}
        model.reconstruct(shell.folder / f"ours{suffix}", 0, **how)  # imports are not the write's
        with peak_memory() as peak:
            model.reconstruct(shell.folder / f"ours{suffix}", **how)
        if peak:
            bench.check(job, f"{case}, memory added", peak["bytes"] / 1e6, "MB", at_most=100)
