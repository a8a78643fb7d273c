"""Complete handwritten digits: predict the lower half of each image from the upper half."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeCV

import multimode as mm

images = load_digits().images
upper, lower = images[:, :4], images[:, 4:]  # samples × rows × columns, used as they are
train, test = slice(0, 150), slice(150, None)

model = mm.ReducedRankRegression().fit(upper[train], lower[train])
print(model.path_.table(model.rank_))
print(f"Rank {model.rank_} with alpha {model.alpha_:.3g}")

separate = mm.ReducedRankRegression(rank=None).fit(upper[train], lower[train])
X, Y = upper.reshape(-1, 32), lower.reshape(-1, 32)
ridge = RidgeCV(np.logspace(-2, 6, 17)).fit(X[train], Y[train])
predictions = {
    "the mean image": lower[train].mean(axis=0),
    "least squares": separate.predict(upper[test]),
    "ridge": ridge.predict(X[test]).reshape(-1, 4, 8),
    "reduced rank": model.predict(upper[test]),
}
print("\nMean squared error on the other images")
for name, predicted in predictions.items():
    print(f"  {name:16}{np.mean((predicted - lower[test]) ** 2):7.2f}")
