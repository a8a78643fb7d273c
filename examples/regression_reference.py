"""Reduced-rank regression where the truth is known: 8 inputs drive 20 outputs through 2 scores."""

import numpy as np

import multimode as mm


def problem(rank=2, n=20, noise=0.2):
    """Training X and Y, and 400 test samples."""
    rng, test_rng = np.random.default_rng(5), np.random.default_rng(555)
    A, B = rng.standard_normal((8, rank)), rng.standard_normal((20, rank))
    X, X_test = rng.standard_normal((n, 8)), test_rng.standard_normal((400, 8))
    Y = X @ A @ B.T + noise * rng.standard_normal((n, 20))
    return X, Y, X_test, X_test @ A @ B.T + noise * test_rng.standard_normal((400, 20))


def mse(predicted, Y):
    return np.mean((predicted - Y) ** 2)


X, Y, X_test, Y_test = problem()
correlations = np.corrcoef(Y.T)[np.triu_indices(20, 1)]
print(f"The outputs move together: mean absolute correlation {np.abs(correlations).mean():.4f}")

# Each output by itself: slopes on the uncentred data, and then the mean residual.
separate = mm.ReducedRankRegression(rank=None, fit_intercept=False).fit(X, Y)
bias = (Y - separate.predict(X)).mean(axis=0)
train, test = mse(separate.predict(X) + bias, Y), mse(separate.predict(X_test) + bias, Y_test)
print(f"\nPer-output least squares: training {train:.4f}, test {test:.4f}")
print(
    "Its coefficients' singular values:", *(f"{s:.3f}" for s in np.linalg.svdvals(separate.coef_))
)

# One fit serves every rank.
model = mm.ReducedRankRegression(rank="auto", alpha=0).fit(X, Y)
print("\nrank  training    test")
for rank in 1, 2, 3, 4, 8:
    test = mse(model.predict(X_test, rank=rank), Y_test)
    print(f"{rank:4}{model.path_.train_error[rank - 1]:10.4f}{test:8.4f}")
print(f"The noise floor is {0.2**2:.2f}, estimated as {model.path_.noise_floor:.4f}")
print("Singular values:", *(f"{s:.4f}" for s in model.singular_values_))
cliff = mm.ReducedRankRegression(rank="cliff").fit(X, Y)
print(f"Cross-validation picks rank {model.rank_}")
print(f"The cliff is at rank {cliff.rank_}, with a ratio of {cliff.cliff_ratio_:.1f}")

print("\nvariation     rank    test  at full rank  cliff")
variations = {"true rank 3": {"rank": 3}, "60 samples": {"n": 60}, "noise 0.6": {"noise": 0.6}}
for name, change in variations.items():
    X, Y, X_test, Y_test = problem(**change)
    model = mm.ReducedRankRegression(rank="auto", alpha=0).fit(X, Y)
    test, full = (mse(model.predict(X_test, rank=rank), Y_test) for rank in (model.rank_, 8))
    print(f"{name:12}{model.rank_:6}{test:8.4f}{full:14.4f}{model.cliff_ratio_:7.1f}")
