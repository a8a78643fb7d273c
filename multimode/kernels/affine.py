"""Applying an affine map of low rank to each sample."""

from math import prod
from typing import Any

import numpy as np

from multimode.backends import Axes, Backend, Transform
from multimode.kernels.moments import check_finite
from multimode.support.types import Array, Block, Ranges, Shape


class Affine(Transform):
    """(x − origin) A B + constant for each sample x, along the first mode, in any chunking.

    Parameters
    ----------
    origin : shape of a sample, or None for zero
    inward : (*shape of a sample, rank)
        A.
    outward : (rank, size of an output)
        B.
    constant : shape of an output
    dtype
        That of the result.
    """

    block_bytes = 2**22

    def __init__(
        self, origin: Array | None, inward: Array, outward: Array, constant: Array, dtype: Any
    ) -> None:
        self.origin, self.inward, self.outward, self.constant = origin, inward, outward, constant
        self.dtype = np.dtype(dtype)
        self.new_axes = {-1 - mode: size for mode, size in enumerate(constant.shape)}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        count, features = block.shape[0], ranges[1:]
        matrix = ops.reshape(block, (count, prod(block.shape[1:])))
        inward = ops.like(self.inward[features].reshape(-1, len(self.outward)), block)
        with np.errstate(all="ignore"):
            if self.origin is not None:
                matrix = matrix - ops.like(self.origin[features].ravel(), block)
            scores = ops.matmul(matrix, inward)
            if not np.isfinite(ops.squared_norm(scores)):
                check_finite("X", ops.to_numpy(matrix), range(ranges[0].start, ranges[0].stop))
        values = ops.matmul(scores, ops.like(self.outward, block))
        if not any(span.start for span in features):  # one of the terms of each sample's sum
            values = values + ops.like(self.constant.ravel(), block)
        return ops.asarray(ops.reshape(values, (count, *self.constant.shape)), self.dtype)

    def output(self, n_axes: int) -> Axes:
        return (0, *self.new_axes)

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents) + extents[0] * (len(self.outward) + 2 * self.constant.size)
