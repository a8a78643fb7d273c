"""Classes that no line separates become separable in the tensor-product embedding.

Writes embedding.png, and needs Matplotlib.
"""

import numpy as np
from matplotlib.figure import Figure

import multimode as mm

points = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
centre = np.hypot(*points.T) < 0.6
train, test = slice(0, 1000), slice(1000, None)
classifier = mm.TTClassifier().fit(points[train], centre[train])
accuracy = classifier.score(points[test], centre[test])
print(f"Held-out accuracy: {accuracy:.1%}")

x, y = np.meshgrid(*[np.linspace(-1, 1, 80)] * 2)
grid = np.column_stack([x.ravel(), y.ravel()])
figure = Figure(figsize=(12, 7.5), layout="constrained")
panels = figure.subplots(2, 3)

components = mm.embed(grid).reshape(*x.shape, 2, 2)
for (i, j), axes in np.ndenumerate(panels[:, :2]):
    figure.colorbar(axes.contourf(x, y, components[..., i, j], 12, cmap="Greys"))
    axes.set(title=f"{('cos', 'sin')[i]} θx · {('cos', 'sin')[j]} θy", xlabel="x", ylabel="y")

embedded = mm.embed(points[test])
plane, lifted = panels[:, 2]
for name, members in [("centre", centre[test]), ("surround", ~centre[test])]:
    plane.scatter(*points[test][members].T, s=8, label=name)
    lifted.scatter(embedded[members, 1, 0], embedded[members, 0, 0], s=8)
plane.contour(x, y, classifier.decision_function(grid).reshape(x.shape), [0], colors="black")
plane.set(title=f"Held-out points: {accuracy:.1%} right", xlabel="x", ylabel="y")
plane.legend(loc="upper right")
lifted.set(
    title="Embedded, a line separates them", xlabel="sin θx · cos θy", ylabel="cos θx · cos θy"
)
figure.savefig("embedding.png")
