"""A walk through the algebra: products, contraction, bases, symmetry and compressed tensors."""

import dask.array
import numpy as np

import multimode as mm

rng = np.random.default_rng(0)


def show(claim, left, right):
    """Print an identity, and by how much its two sides differ."""
    print(f"{claim:<64} off by {np.abs(np.asarray(left) - right).max():.0e}")


print("Products")
A, B, a, b = (rng.standard_normal(shape) for shape in [(3, 4), (2, 5), 4, 5])
show(
    "(A ⊗ B)(a ⊗ b) = Aa ⊗ Bb",
    mm.kronecker([A, B]) @ mm.kronecker([a, b]),
    mm.kronecker([A @ a, B @ b]),
)
X = rng.standard_normal((4, 5, 6))
show(
    "A mode product multiplies the unfolding",
    mm.unfold(mm.mode_dot(X, B, 1), 1),
    B @ mm.unfold(X, 1),
)
U, V, W = factors = [rng.standard_normal((size, 3)) for size in X.shape]
dense = sum(mm.outer([U[:, r], V[:, r], W[:, r]]) for r in range(3))
show(
    "A CP tensor unfolds as V (W ⊙ U)ᵀ", mm.unfold(dense, 1, "cyclic"), V @ mm.khatri_rao([W, U]).T
)

print("\nContraction")
lazy = mm.contract("ijk,jr,kr->ir", dask.array.from_array(X, chunks=3), V, W)
show(
    "A Dask operand gives a lazy result, equal to the MTTKRP",
    lazy.compute(),
    mm.mttkrp(X, factors, 0),
)

print("\nBases and symmetry")
T, basis = rng.standard_normal((3, 3, 3)), rng.standard_normal((3, 3))
show(
    "Contracting an upper with a lower index commutes with the basis",
    mm.trace(mm.change_basis(T, basis, "udd"), 0, 1),
    mm.change_basis(mm.trace(T, 0, 1), basis, "d"),
)
wedge = mm.antisymmetrize(mm.outer(list(basis)))
show("The wedge of three vectors holds their determinant", 6 * wedge[0, 1, 2], np.linalg.det(basis))
print(f"Alternating: {mm.is_alternating(wedge)}; symmetric: {mm.is_symmetric(wedge)}")

print("\nModels")
cp = mm.CP(None, factors)
show("⟨CP, Tucker⟩ from the factors alone", mm.inner(cp, cp.to_tucker()), np.sum(dense**2))

# The sum of 300 digits, for all 10³⁰⁰ choices of them, is a train of rank 2.
step = np.zeros((2, 10, 2))
step[0, :, 0], step[0, :, 1], step[1, :, 1] = 1, np.arange(10), 1
total = mm.TensorTrain([step[:1], *[step] * 298, step[:, :, 1:]])
squares = (total - 300 * 4.5) * (total - 300 * 4.5)
rounded = squares.round(error=1e-10)
print(f"Rounding the squares lowers the rank from {max(squares.rank)} to {max(rounded.rank)}")
variance = mm.multi_mode_dot(rounded, [np.full(10, 0.1)] * 300)
show("The variance of the sum is 300 times one digit's", variance, 300 * 8.25)
