import numpy as np
import pytest


@pytest.fixture(scope="session")
def reference():
    """Makes the reference problem or a variation: X, Y, test X, test Y."""

    def make(rank=2, n=20, noise=0.2):
        rng, test_rng = np.random.default_rng(5), np.random.default_rng(555)
        W = rng.standard_normal((8, rank)) @ rng.standard_normal((20, rank)).T
        X, X_test = rng.standard_normal((n, 8)), test_rng.standard_normal((400, 8))
        Y = X @ W + noise * rng.standard_normal((n, 20))
        return X, Y, X_test, X_test @ W + noise * test_rng.standard_normal((400, 20))

    return make


@pytest.fixture(scope="session")
def planted():
    """Makes X and Y with means that are not zero, related at rank 2."""

    def make(n=60, p=7, q=5, noise=0.3, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n, p)) + rng.standard_normal(p)
        W = rng.standard_normal((p, 2)) @ rng.standard_normal((2, q)) / p**0.5
        return X, X @ W + 3 + noise * rng.standard_normal((n, q))

    return make


@pytest.fixture(scope="session")
def oracle():
    """The textbook fit by least squares on the stacked problem: coefficients (p, q), intercept."""

    def fit(X, Y, rank=None, alpha=0.0, weights=None, intercept=True, whiten=False):
        weights = np.ones(len(X)) if weights is None else weights
        x_mean, y_mean = (np.average(Z, axis=0, weights=weights) * intercept for Z in (X, Y))
        A, B = np.sqrt(weights)[:, None] * (X - x_mean), np.sqrt(weights)[:, None] * (Y - y_mean)
        root = np.linalg.cholesky(B.T @ B).T if whiten else np.eye(Y.shape[1])
        if alpha:
            A = np.vstack([A, alpha**0.5 * np.eye(X.shape[1])])
            B = np.vstack([B, np.zeros((X.shape[1], Y.shape[1]))])
        W = np.linalg.lstsq(A, B @ np.linalg.inv(root), rcond=1e-13)[0]
        V = np.linalg.svd(A @ W, full_matrices=False)[2][:rank]
        W = W @ V.T @ V @ root
        return W, y_mean - x_mean @ W

    return fit
