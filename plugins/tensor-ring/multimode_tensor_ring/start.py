"""TR-SVD, with the choice that it usually leaves to chance made from the data.

TR-SVD takes the r·s leading vectors of one unfolding as a core of ranks (r, s). Any basis of their
span would do for that core, but only in one that separates the two ranks does the rest of the
tensor have low ranks too. `_separating` finds that basis, so an exact ring is recovered at once.
"""

from itertools import combinations
from math import prod

import numpy as np

import multimode as mm
from multimode_tensor_ring.model import Array

ROUNDS = 30


def tr_svd(tensor: mm.Tensor, ranks: list[int], rng: np.random.Generator) -> list[Array]:
    """Cores with `ranks` before them: those of a ring of three arcs, each then split by SVDs."""
    sizes, arcs = tensor.shape, _three_arcs(tensor.shape, ranks)
    bonds, bases = [ranks[arc.start] for arc in arcs], []
    by_rank = mm.solvers.Allowance(None, lambda: tensor.squared_norm)
    for at, arc in enumerate(arcs):
        modes = tuple(range(at, at + len(arc)))
        bases.append(mm.solvers.truncate(tensor, modes, bonds[at] * bonds[at - 2], by_rank).vectors)
        small = bases[-1].conj().T.reshape(-1, *(sizes[mode] for mode in arc))
        tensor = tensor.map(mm.kernels.MergeModes(small, modes)).persist()
    merged = _three_cores(mm.solvers.double(tensor.to_numpy()), bonds, rng)
    cores = []
    for arc, basis, core in zip(arcs, bases, merged, strict=True):
        cores += _split(basis @ core, [sizes[m] for m in arc], [ranks[m] for m in arc[1:]], rng)
    return cores


def _three_arcs(shape: tuple[int, ...], ranks: list[int]) -> list[range]:
    """Three runs of modes, each as large as can be beside the product of the ranks at its ends."""

    def room(arcs: list[range]) -> list[float]:
        shares = [
            prod(shape[arc.start : arc.stop]) / (ranks[arc.start] * ranks[arc.stop % len(shape)])
            for arc in arcs
        ]
        least, second, _ = sorted(shares)
        return [min(second, 1), least]  # `_separating` needs two arcs of full size

    cuts = combinations(range(1, len(shape)), 2)
    return max(([range(p), range(p, q), range(q, len(shape))] for p, q in cuts), key=room)


def _three_cores(small: Array, bonds: list[int], rng: np.random.Generator) -> list[Array]:
    """TR-SVD of a three-way array that is no larger than a ring with these `bonds` can fill."""
    full = [size == bonds[at] * bonds[at - 2] for at, size in enumerate(small.shape)]
    first = max(range(3), key=lambda at: (full[at] and full[at - 1], full[at]))
    small = small.transpose(np.roll(range(3), -first))
    before, after, third = np.roll(bonds, -first)
    if full[first] and full[first - 1] and min(before, after) > 1 and small.any():
        basis = _separating(small, before, rng)
    else:
        basis = _padded(np.eye(len(small)), before * after, rng)
    rest = np.linalg.pinv(basis) @ small.reshape(len(small), -1)
    rest = rest.reshape(before, after, -1).transpose(1, 2, 0)
    cores = [basis.reshape(-1, before, after).transpose(1, 0, 2)]
    cores += _split(rest, list(small.shape[1:]), [third], rng)
    return [cores[at - first] for at in range(3)]


def _separating(small: Array, rank: int, rng: np.random.Generator) -> Array:
    """A such that each slice ``small[:, j]`` is A (I ⊗ Mⱼ) Bᴴ, where I has this `rank`.

    Scaling both sides in turn until each has orthonormal rows makes A and B unitary. The matrices
    A (K ⊗ I) Aᴴ are then the ones that a trip through the slices and back leaves unchanged, so
    repeated trips find them. The eigenspaces of one give A's blocks, and a second aligns these.
    """
    slices, scaling = small.transpose(1, 0, 2), np.eye(len(small))
    for _ in range(ROUNDS):
        slices = slices @ _whitening((slices.conj().mT @ slices).sum(0))
        left = _whitening((slices @ slices.conj().mT).sum(0))
        slices, scaling = left @ slices, left @ scaling
        if np.abs(left - np.eye(len(left))).max() < 1e-8:
            break
    probes = mm.solvers.gaussian(rng, (2, 1, len(small), len(small)), small.dtype)
    probes = probes + probes.conj().mT
    for _ in range(ROUNDS):
        # The identity is one of them, which tells nothing and would outgrow the others in noise.
        probes -= probes.trace(0, 2, 3)[..., None, None] * np.eye(len(small)) / len(small)
        across = (slices.conj().mT @ probes @ slices).sum(1, keepdims=True)
        probes = (slices @ across @ slices.conj().mT).sum(1, keepdims=True)
        probes /= np.abs(probes).max() or 1
    blocks = np.stack(np.split(np.linalg.eigh(probes[0, 0])[1], rank, axis=1))
    left, _, right = np.linalg.svd(blocks[1:].conj().mT @ probes[1, 0] @ blocks[0])
    return np.asarray(np.linalg.pinv(scaling) @ np.hstack([blocks[0], *blocks[1:] @ left @ right]))


def _whitening(gram: Array) -> Array:
    """The inverse square root of `gram`, but for a factor; directions that it lacks stay small."""
    vectors, values = mm.solvers.eigen(gram)
    return np.asarray(vectors / np.sqrt(values / values[0] + 1e-10) @ vectors.conj().T)


def _split(
    core: Array, sizes: list[int], ranks: list[int], rng: np.random.Generator
) -> list[Array]:
    """One core over several modes as a core for each, with `ranks` between them, by TT-SVD."""
    cores, last = [], core.shape[2]
    for size, rank in zip(sizes, ranks, strict=False):
        matrix = core.reshape(len(core) * size, -1)
        left, values, right = mm.solvers.svd(matrix)
        cores.append(_padded(left, rank, rng).reshape(-1, size, rank))
        core = _padded(right.T * values, rank, rng).T
    return [*cores, core.reshape(len(core), -1, last)]


def _padded(matrix: Array, columns: int, rng: np.random.Generator) -> Array:
    """The first `columns`; made up with small random ones, since ALS never leaves zeros."""
    extra = rng.standard_normal((len(matrix), max(columns - matrix.shape[1], 0)))
    return np.hstack([matrix[:, :columns], 0.1 * np.abs(matrix).mean() * extra])
