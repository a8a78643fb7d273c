"""Tensors with known structure, and oracles in plain NumPy."""

import numpy as np

from multimode.sources import Source, regular_chunks


def normal(rng, shape, dtype=float):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def from_factors(factors):
    """Σᵣ of the outer products of the factors' columns."""
    operands = [x for mode, factor in enumerate(factors) for x in (factor, [mode, len(factors)])]
    return np.einsum(*operands, range(len(factors)), optimize=True)


def planted(shape, rank, noise=0.0, dtype=float, cosine=None, seed=0):
    """A tensor of this CP rank plus relative `noise`; `cosine` is that between any two columns."""
    rng = np.random.default_rng(seed)
    factors = [normal(rng, (size, rank), np.result_type(dtype, float)) for size in shape]
    if cosine is not None:
        root = np.linalg.cholesky(cosine + (1 - cosine) * np.eye(rank)).T
        factors = [np.linalg.qr(factor).Q @ root for factor in factors]
    clean = from_factors(factors)
    extra = normal(rng, shape, clean.dtype)
    noisy = clean + noise * np.linalg.norm(clean) / np.linalg.norm(extra) * extra
    return np.ascontiguousarray(noisy, dtype)


def hilbert(*shape):
    """1 / (i + j + … + 1), whose singular values fall through every scale."""
    return 1 / (sum(np.indices(shape)) + 1.0)


def unfold(X, mode):
    return np.moveaxis(X, mode, 0).reshape(X.shape[mode], -1)


def error_of(model, X):
    """The relative error, in double precision and at any scale."""
    X = np.asarray(X, np.result_type(X, float))
    scale = np.abs(X).max() or 1
    difference = X / scale - model.to_dense().astype(X.dtype) / scale
    return np.linalg.norm(difference) / (np.linalg.norm(X / scale) or 1)


def assert_orthonormal(matrix, atol=1e-10):
    np.testing.assert_allclose(matrix.conj().T @ matrix, np.eye(matrix.shape[1]), atol=atol)


class CountingStore(Source):
    """A chunked store that counts each chunk that a read touches, and can fail after so many."""

    def __init__(self, array, chunk, interrupt_after=np.inf):
        chunks = regular_chunks(array.shape, chunk)
        super().__init__(array.shape, array.dtype, name="the store", chunks=chunks)
        self.array, self.chunk, self.interrupt_after = array, chunk, interrupt_after
        self.fetched = []

    def read(self, ranges):
        if self.reads >= self.interrupt_after:
            raise KeyboardInterrupt
        touched = tuple(
            slice(span.start // step * step, -(-span.stop // step) * step)
            for span, step in zip(ranges, self.chunk, strict=True)
        )
        self.fetched.append(self.array[touched].size)
        return self.array[ranges].copy()

    @property
    def reads(self):
        """Entries fetched over entries stored."""
        return sum(self.fetched) / self.array.size
