"""Alternating least squares for a ring, in two reads of the tensor for each sweep."""

from collections.abc import Sequence
from functools import reduce
from math import prod, sqrt
from typing import Any

import numpy as np

import multimode as mm
from multimode_tensor_ring.model import Array, TensorRing, chain


class ContractOthers(mm.Kernel):
    """The tensor summed against the conjugate cores of every mode outside one `arc` of the ring.

    The result has the shape (rank before the arc × rank after it, *the arc's sizes).
    """

    def __init__(self, cores: Sequence[Array], arc: range) -> None:
        self.cores, self.arc = list(cores), arc
        self.others = [*range(arc.stop, len(cores)), *range(arc.start)]
        self.bonds: int = len(cores[arc.start]) * cores[arc[-1]].shape[2]
        self.shape = (self.bonds, *(cores[mode].shape[1] for mode in arc))

    def __call__(self, ops: mm.Backend, ranges: tuple[slice, ...], block: Any) -> mm.Part:
        rest = chain([self.cores[mode][:, ranges[mode]].conj() for mode in self.others])
        small = rest.transpose(2, 0, 1).reshape(-1, *(block.shape[mode] for mode in self.others))
        place = (slice(0, self.bonds), *(ranges[mode] for mode in self.arc))
        return mm.Part(mm.kernels.contract(ops, block, small, self.others), place, self.shape)

    def workspace(self, extents: tuple[int, ...]) -> int:
        return prod(extents) + 4 * self.bonds * prod(extents[mode] for mode in self.others)

    def result_size(self, extents: tuple[int, ...]) -> int:
        return self.bonds * prod(extents[mode] for mode in self.arc)


def sweep(tensor: mm.Tensor, lost: float, cores: list[Array]) -> tuple[list[Array], float]:
    """Solve for each core in turn; the cores, and their relative error.

    `tensor` may be a compression of the data that has `lost` this much of its squared norm.
    """
    cores, transfers = list(cores), [_transfer(core) for core in cores]
    for arc in _arcs(tensor, max(map(len, cores))):
        partial = mm.solvers.double(tensor.reduce(ContractOthers(cores, arc)))
        # Its modes: the rank before this core, the cells of the arc that remain, the last rank.
        partial = partial.reshape(len(cores[arc.start]), cores[arc[-1]].shape[2], -1).mT
        for mode in arc:
            before, size, after = cores[mode].shape
            partial = partial.reshape(before * size, -1)
            target = partial
            if mode != arc[-1]:
                target = partial @ chain(cores[mode + 1 : arc.stop]).reshape(after, -1).conj().T
            target = target.reshape(before, size, after).transpose(1, 0, 2).reshape(size, -1)
            others = reduce(np.matmul, transfers[mode + 1 :] + transfers[:mode])
            gram = others.reshape(after, after, before, before).transpose(2, 0, 3, 1)
            rows = target @ mm.solvers.gram_inverse(gram.reshape(before * after, -1))
            cores[mode] = np.ascontiguousarray(rows.reshape(size, before, after).transpose(1, 0, 2))
            transfers[mode] = _transfer(cores[mode])
            partial = cores[mode].reshape(-1, after).conj().T @ partial
    total = tensor.squared_norm + lost
    squared_error = total - np.vdot(rows, target).real
    if squared_error < tensor.eps**0.6 * total:  # that difference is mostly rounding
        squared_error = lost + tensor.reduce(mm.kernels.Residual(TensorRing(cores).decode))
    return cores, sqrt(squared_error / total) if total else 0.0


def _transfer(core: Array) -> Array:
    """Σᵢ Gᵢ ⊗ conj(Gᵢ). The product of the other cores' is a core's Gram matrix, rearranged."""
    before, size, after = core.shape
    rows = core.transpose(1, 0, 2).reshape(size, -1)
    pairs = (rows.T @ rows.conj()).reshape(before, after, before, after)
    return pairs.transpose(0, 2, 1, 3).reshape(before**2, after**2)


def _arcs(tensor: mm.Tensor, rank: int) -> list[range]:
    """The modes that share a read: the two halves of the ring, or each alone if memory is short."""
    shape = tensor.shape
    larger, at = min((max(prod(shape[:at]), prod(shape[at:])), at) for at in range(1, len(shape)))
    if tensor.affords(4 * rank**2 * larger * tensor.dtype.itemsize):
        return [range(at), range(at, len(shape))]
    return [range(mode, mode + 1) for mode in range(len(shape))]
