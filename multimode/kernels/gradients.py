"""Kernels for fitting a model to weighted data: its gradient, and the equations of its rows."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.backends import CACHE_BYTES, Backend, Kernel, Part
from multimode.kernels.blocks import adjoint
from multimode.kernels.weighted import Decode
from multimode.support.types import Array, Block, Ranges, Shape, extents


class OnResidual(Kernel):
    """Σ w |x − m|², and the result of another kernel on W ∘ (X − M)."""

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, decode: Decode, inner: Kernel) -> None:
        self.decode, self.inner = decode, inner

    def __call__(
        self, ops: Backend, ranges: Ranges, block: Block, weights: Block
    ) -> tuple[float, Any]:
        roots = weights**0.5
        residual = (block - ops.like(self.decode(ranges), block)) * roots
        return ops.squared_norm(residual), self.inner(ops, ranges, residual * roots)

    def workspace(self, extents: Shape) -> int:
        return 5 * prod(extents) + self.inner.workspace(extents)

    def result_size(self, extents: Shape) -> int:
        return self.inner.result_size(extents)


class TrainGradient(Kernel):
    """For each of a train's `cores`, the tensor contracted with the conjugates of the others."""

    def __init__(self, cores: Sequence[Array]) -> None:
        self.cores, self.ranks = cores, [len(core) for core in cores]

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> list[Part]:
        cores = [core[:, span] for core, span in zip(self.cores, ranges, strict=True)]
        shape = extents(ranges)
        at = self._split(shape)
        # The right half is mirrored, so that both halves grow from their own end of the train.
        head, tail = _Chain(cores[:at]), _Chain([core.T for core in cores[: at - 1 : -1]])
        left = ops.like(head.products[-1], block)
        right = ops.like(tail.products[-1].reshape(*shape[: at - 1 : -1], -1).T, block)
        right = ops.reshape(right, (self.ranks[at], -1))
        matrix = ops.reshape(block, (prod(shape[:at]), -1))
        to_left = ops.to_numpy(ops.matmul(matrix, adjoint(ops, right)))
        to_right = ops.to_numpy(ops.matmul(adjoint(ops, left), matrix)).reshape(-1, *shape[at:])
        found = head.gradients(to_left) + [one.T for one in tail.gradients(to_right.T)[::-1]]
        return [
            Part(values, (slice(0, len(core)), span, slice(0, core.shape[2])), core.shape)
            for values, span, core in zip(found, ranges, self.cores, strict=True)
        ]

    def workspace(self, extents: Shape) -> int:
        at = self._split(extents)
        return prod(extents) + 6 * max(self.ranks) * (prod(extents[:at]) + prod(extents[at:]))

    def result_size(self, extents: Shape) -> int:
        return sum(core[:, 0].size * size for core, size in zip(self.cores, extents, strict=True))

    def _split(self, shape: Shape) -> int:
        cuts = range(1, len(shape))
        return min(cuts, key=lambda at: self.ranks[at] * (prod(shape[:at]) + prod(shape[at:])))


class _Chain:
    """The `products` of the first 0, 1, 2, … `cores`, each as a matrix (cells, rank)."""

    def __init__(self, cores: Sequence[Array]) -> None:
        self.cores, self.products = cores, [np.ones((1, 1))]
        for core in cores:
            product = self.products[-1] @ core.reshape(len(core), -1)
            self.products.append(product.reshape(-1, core.shape[2]))

    def gradients(self, last: Array) -> list[Array]:
        """From the gradient for the `last` product, that for each core."""
        found = []
        for core, before in zip(self.cores[::-1], self.products[-2::-1], strict=True):
            last = last.reshape(len(before), -1)
            found.append((before.conj().T @ last).reshape(core.shape))
            last = last @ core.reshape(len(core), -1).conj().T
        return found[::-1]


class RowEquations(Kernel):
    """The normal equations for each slice along `mode` as a mixture of `count` given slices.

    `decode` gives blocks of the tensor of those. The result is the right-hand sides (I, K) and the
    Gram matrix (K, K); or, with the weights as a second operand, one for each row (I, K, K).
    """

    block_bytes = 4 * CACHE_BYTES

    def __init__(self, decode: Decode, mode: int, rows: int, count: int, weighted: bool) -> None:
        self.decode, self.mode, self.rows, self.count = decode, mode, rows, count
        self.weighted = weighted

    def __call__(
        self, ops: Backend, ranges: Ranges, block: Block, *weights: Block
    ) -> tuple[Part, Any]:
        mode, count, span, every = self.mode, self.count, ranges[self.mode], slice(0, self.count)
        order = [mode, *(other for other in range(block.ndim) if other != mode)]
        given = self.decode((*ranges[:mode], every, *ranges[mode + 1 :])).transpose(order)
        design = ops.like(given.reshape(count, -1), block)
        matrix, *shares = (
            ops.reshape(ops.transpose(one, order), (block.shape[mode], -1))
            for one in (block, *weights)
        )
        right = adjoint(ops, design)
        sides = ops.matmul(matrix * shares[0] if shares else matrix, right)
        found = Part(sides, (span, every), (self.rows, count))
        if not shares:  # one of the blocks that span these columns adds their share
            return found, ops.matmul(design, right) * float(span.start == 0)
        grams = ops.matmul(shares[0][:, None, :] * design, right)
        return found, Part(grams, (span, every, every), (self.rows, count, count))

    def workspace(self, extents: Shape) -> int:
        design = self.count * prod(extents) // extents[self.mode]
        return 4 * design + (3 + self.count * self.weighted) * prod(extents)

    def result_size(self, extents: Shape) -> int:
        rows = extents[self.mode]
        return rows * self.count + self.count**2 * (rows if self.weighted else 1)
