"""Kernels for the Gram matrix G = A Aᴴ of the unfolding A that has `modes` on its rows."""

from math import prod

from multimode.backends import Axes, Backend, Kernel
from multimode.kernels.blocks import adjoint, unfolding
from multimode.support.types import Array, Block, Ranges, Shape


class Gram(Kernel):
    """G itself or, given a square `rotation` Q, the Gram matrix of QᴴA."""

    def __init__(self, modes: Axes, shape: Shape, rotation: Array | None = None) -> None:
        self.whole, self.rotation = modes, rotation
        self.rows = prod(shape[mode] for mode in modes)
        self.block_bytes = max(2**22, 32 * self.rows**2)  # or adding the results would dominate

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        matrix = unfolding(ops, block, self.whole)
        if self.rotation is not None:
            matrix = ops.matmul(ops.like(self.rotation.conj().T, block), matrix)
        return ops.matmul(matrix, adjoint(ops, matrix))

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)

    def result_size(self, extents: Shape) -> int:
        return self.rows**2


class GramTimes(Kernel):
    """G V for `vectors` V of shape (rows, k), without forming G."""

    def __init__(self, modes: Axes, vectors: Array) -> None:
        self.whole, self.vectors = modes, vectors

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        matrix = unfolding(ops, block, self.whole)
        scores = ops.conj(ops.matmul(ops.like(self.vectors.conj().T, block), matrix))
        return ops.transpose(ops.matmul(scores, ops.transpose(matrix, (1, 0))), (1, 0))

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)

    def result_size(self, extents: Shape) -> int:
        return self.vectors.size
