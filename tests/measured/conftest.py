import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def planted():
    """Makes a tensor of CP rank `rank`, and returns it with its factors."""

    def make(rng, shape, rank, kind="gaussian", noise=0.0):
        def draw(*size):
            if kind == "positive":
                return rng.random(size) ** 3
            values = rng.standard_normal(size)
            return values + 1j * rng.standard_normal(size) if kind == "complex" else values

        factors = [draw(size, rank) for size in shape]
        operands = [item for mode, a in enumerate(factors) for item in (a, [mode, len(shape)])]
        X = np.einsum(*operands, list(range(len(shape))))
        return X + noise * X.std() * rng.standard_normal(shape), factors

    return make


@pytest.fixture(scope="session")
def distance():
    """The relative distance of an array from the truth, over the chosen cells."""

    def measure(found, truth, cells=...):
        return np.linalg.norm((np.asarray(found) - truth)[cells]) / np.linalg.norm(truth[cells])

    return measure
