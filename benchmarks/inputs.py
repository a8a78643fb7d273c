"""The tensors that the suites time: planted ones, and real ones that are installed or at hand."""

import os
from pathlib import Path

import numpy as np
import tensorly.datasets

import multimode as mm


def normal(rng, shape, dtype):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values


def noisy(rng, model, noise, dtype, order="C"):
    """The model's tensor plus Gaussian noise of this relative size."""
    X = model.to_dense()
    X += noise * np.linalg.norm(X) / np.sqrt(X.size) * normal(rng, X.shape, dtype)
    return np.asarray(X, dtype, order=order)


def planted_cp(rng, shape, rank, noise=0.05, cosine=None, dtype="f8", order="C"):
    """Gaussian factors, or unit ones with this `cosine` between every two columns."""
    factors = [normal(rng, (size, rank), dtype) for size in shape]
    if cosine is not None:
        root = np.linalg.cholesky(cosine + (1 - cosine) * np.eye(rank)).T
        factors = [np.linalg.qr(factor).Q @ root for factor in factors]
    return noisy(rng, mm.CP(None, factors), noise, dtype, order)


def planted_tucker(rng, shape, rank, noise=0.05, dtype="f8", order="C"):
    ranks = [min(rank, size) for size in shape]
    factors = [np.linalg.qr(normal(rng, pair, dtype)).Q for pair in zip(shape, ranks, strict=True)]
    return noisy(rng, mm.Tucker(normal(rng, ranks, dtype), factors), noise, dtype, order)


def planted_tt(rng, shape, rank, noise=0.05, dtype="f8", order="C"):
    ranks = [1, *[rank] * (len(shape) - 1), 1]
    cores = [normal(rng, size, dtype) for size in zip(ranks, shape, ranks[1:], strict=False)]
    return noisy(rng, mm.TensorTrain(cores), noise, dtype, order)


FILES = {"amino": "amino.npy", "MRI": "mri_128x128x50.mat", "EEG": "eeg_trials.h5"}


def real(name):
    """A real data set in double precision, or None if MULTIMODE_TEST_DATA does not offer it."""
    if name in FILES:
        if "MULTIMODE_TEST_DATA" not in os.environ:
            print(f"{name}: skipped, since MULTIMODE_TEST_DATA is not set")
            return None
        X = mm.open(Path(os.environ["MULTIMODE_TEST_DATA"], "dense", FILES[name]))
    else:
        load = {"Indian Pines": "load_indian_pines", "IL-2": "load_IL2data"}[name]
        X = getattr(tensorly.datasets, load)().tensor
    # The peers' fastest methods take no missing cells, so IL-2's few count as zeros.
    return np.nan_to_num(np.ascontiguousarray(X, float))


def describe(shape, dtype="f8", order="C"):
    """A shape as the tables print it."""
    power = str(len(shape)).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    text = f"{shape[0]}{power}" if len(set(shape)) == 1 else "×".join(map(str, shape))
    return text + ("" if dtype == "f8" else f" {np.dtype(dtype)}") + " Fortran" * (order == "F")


def error_against(X):
    """A function that gives a model's relative error, in double precision."""

    def error(model):
        return np.linalg.norm((X - model.to_dense()).astype(np.result_type(X, float))) / norm

    norm = np.linalg.norm(X.astype(np.result_type(X, float)))
    return error
