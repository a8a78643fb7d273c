"""Kernels for judging models: hiding cells, scoring on them, and residuals slice by slice."""

from collections.abc import Sequence
from math import prod

import numpy as np

from multimode.backends import CACHE_BYTES, Backend, Kernel, Part, Transform
from multimode.kernels.weighted import Decode
from multimode.support.types import Array, Block, Ranges, Shape


class RandomCells:
    """A random `share` of the cells, made block by block, and the same for any chunking."""

    def __init__(self, shape: Shape, share: float, rng: np.random.Generator) -> None:
        self.keys = [rng.integers(2**32, size=size, dtype=np.uint32) for size in shape]
        self.below = np.uint32(share * 2**32)

    def __call__(self, ranges: Ranges) -> Array:
        codes = self.keys[0][ranges[0]].copy()
        for keys, span in zip(self.keys[1:], ranges[1:], strict=True):
            codes = codes[..., None] + keys[span]
        # A plain sum would pick a pattern of low rank, which a model could learn.
        for _ in range(2):
            codes ^= codes >> np.uint32(16)
            codes *= np.uint32(0x9E3779B1)
        return np.asarray(codes < self.below)


class Slices:
    """The cells of the slices along `mode` that are `chosen`."""

    def __init__(self, chosen: Array, mode: int) -> None:
        self.chosen, self.mode = chosen, mode

    def __call__(self, ranges: Ranges) -> Array:
        return self.chosen[ranges[self.mode]].reshape(-1, *[1] * (len(ranges) - self.mode - 1))


class Hide(Transform):
    """X with the `hidden` cells taken from `fill`, or set to 0."""

    def __init__(self, hidden: Decode, fill: Decode | None = None) -> None:
        self.hidden, self.fill = hidden, fill

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        hidden = self.hidden(ranges)
        kept = block * ops.like(~hidden, block)
        return kept + ops.like(self.fill(ranges) * hidden, block) if self.fill else kept

    def workspace(self, extents: Shape) -> int:
        return 5 * prod(extents)


class HiddenErrors(Kernel):
    """How well several `models` predict the `hidden` cells; a second operand weights them.

    With e the squared errors of a cell, one for each model and last for a model of zeros, the
    result is the number of cells, Σ e and Σ e eᵀ. That gives the standard error of any difference.
    """

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, hidden: Decode, models: Sequence[Decode]) -> None:
        self.hidden, self.models = hidden, models

    def __call__(
        self, ops: Backend, ranges: Ranges, block: Block, *weights: Block
    ) -> tuple[int, Array, Array]:
        cells = np.flatnonzero(self.hidden(ranges))
        values = ops.to_numpy(block).flat[cells]
        misfits = [values - model(ranges).flat[cells] for model in self.models]
        squares = np.abs([*misfits, values]).astype(float) ** 2
        for weight in weights:
            squares *= ops.to_numpy(weight).flat[cells].real
        return int(squares.any(axis=0).sum()), squares.sum(axis=1), squares @ squares.T

    def workspace(self, extents: Shape) -> int:
        return (5 + len(self.models)) * prod(extents)


class Misfit(Transform):
    """(X − M) × `gain`, with 0 where a second operand, the weights, is 0, or where M is NaN."""

    def __init__(self, model: Decode, gain: Decode | None = None) -> None:
        self.model, self.gain = model, gain

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, *weights: Block) -> Block:
        misfit = block - ops.like(self.model(ranges), block)
        if self.gain:
            misfit = misfit * ops.like(self.gain(ranges), block)
        zero = ops.like(np.zeros(()), block)
        for weight in weights:
            misfit = ops.where(weight != 0, misfit, zero)
        return ops.where(misfit == misfit, misfit, zero)

    def workspace(self, extents: Shape) -> int:
        return 5 * prod(extents)


class SliceSquares(Kernel):
    """For each slice along `mode`, Σ w |x|² and Σ w; the weights w are a second operand, or 1.

    Cells for which `model` gives NaN do not count.
    """

    block_bytes = 2 * CACHE_BYTES

    def __init__(self, mode: int, size: int, model: Decode | None = None) -> None:
        self.mode, self.size, self.model = mode, size, model

    def __call__(self, ops: Backend, ranges: Ranges, block: Block, *weights: Block) -> Part:
        others = tuple(mode for mode in range(block.ndim) if mode != self.mode)
        squares = np.abs(ops.to_numpy(block)) ** 2
        weight = ops.to_numpy(weights[0]).real if weights else np.broadcast_to(1, squares.shape)
        if self.model:
            weight = weight * ~np.isnan(self.model(ranges))
        sums = [np.sum(term, others, float) for term in (squares * weight, weight)]
        return Part(np.array(sums), (slice(0, 2), ranges[self.mode]), (2, self.size))

    def workspace(self, extents: Shape) -> int:
        return (7 if self.model else 4) * prod(extents)

    def result_size(self, extents: Shape) -> int:
        return 4 * extents[self.mode]
