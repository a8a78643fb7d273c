"""Kernels that multiply modes of the tensor by small matrices."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from multimode.backends import NUMPY, Axes, Backend, Kernel, Part, Transform
from multimode.kernels.blocks import cheapest_order, contract, multiply_all
from multimode.support.types import Array, Block, Ranges, Shape


class ModeProducts(Transform):
    """X ×ₙ Mₙ for each matrix Mₙ, of shape (rₙ, Iₙ), in `matrices`."""

    def __init__(self, matrices: Mapping[int, Array]) -> None:
        self.matrices = matrices
        self.new_axes = {-1 - mode: len(matrix) for mode, matrix in matrices.items()}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        return multiply_all(ops, block, _sliced(self.matrices, ranges))

    def output(self, n_axes: int) -> Axes:
        return tuple(-1 - mode if mode in self.matrices else mode for mode in range(n_axes))

    def workspace(self, extents: Shape) -> int:
        return _workspace(self.matrices, extents)


class MergeModes(Transform):
    """Sums `modes` against `small`, (r, *their sizes); a mode of size r takes the first's place."""

    def __init__(self, small: Array, modes: Axes) -> None:
        self.small, self.modes = small, modes
        self.new_axes = {-1: len(small)}

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> Block:
        small = self.small[(slice(None), *(ranges[mode] for mode in self.modes))]
        product = contract(ops, block, small, self.modes)
        at = self.modes[0]
        return ops.transpose(product, [*range(1, at + 1), 0, *range(at + 1, product.ndim)])

    def output(self, n_axes: int) -> Axes:
        later = (axis for axis in range(self.modes[0], n_axes) if axis not in self.modes)
        return (*range(self.modes[0]), -1, *later)


class AllButOne(Kernel):
    """For each of `modes`, X times the `matrices` of all the other modes.

    The products share a dimension tree, so the block itself is multiplied twice in all.
    """

    def __init__(self, matrices: Mapping[int, Array], modes: Sequence[int], shape: Shape) -> None:
        self.matrices, self.modes, self.shape = matrices, modes, shape

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> dict[int, Part]:
        parts = {}
        matrices = _sliced(self.matrices, ranges)
        order = cheapest_order({mode: matrix.shape for mode, matrix in matrices.items()})
        for mode in order:
            matrix = matrices.pop(mode)
            if mode in self.modes:
                shape = self._result_shape(mode, self.shape)
                place = tuple(
                    slice(0, size) if other in self.matrices and other != mode else ranges[other]
                    for other, size in enumerate(shape)
                )
                parts[mode] = Part(multiply_all(ops, block, matrices), place, shape)
            if len(parts) < len(self.modes):
                block = multiply_all(ops, block, {mode: matrix})
        return parts

    def workspace(self, extents: Shape) -> int:
        return _workspace(self.matrices, extents) + self.result_size(extents)

    def result_size(self, extents: Shape) -> int:
        return sum(prod(self._result_shape(mode, extents)) for mode in self.modes)

    def _result_shape(self, kept: int, extents: Shape) -> Shape:
        return tuple(
            len(self.matrices[mode]) if mode in self.matrices and mode != kept else size
            for mode, size in enumerate(extents)
        )


def expand(core: Array, bases: Mapping[int, Array], ranges: Ranges) -> Array:
    """The block at `ranges` of `core` ×ₙ `bases`[n]."""
    rows = {mode: basis[ranges[mode]] for mode, basis in bases.items()}
    part = core[tuple(slice(None) if mode in rows else span for mode, span in enumerate(ranges))]
    dtype = np.result_type(core, *{basis.dtype for basis in bases.values()})
    return np.asarray(multiply_all(NUMPY, part.astype(dtype, copy=not rows), rows))


def _sliced(matrices: Mapping[int, Array], ranges: Ranges) -> dict[int, Array]:
    return {mode: matrix[:, ranges[mode]] for mode, matrix in matrices.items()}


def _workspace(matrices: Mapping[int, Array], extents: Shape) -> int:
    """A copy of the block, and the two largest products on the way."""
    sizes = [prod(extents)]
    for mode in cheapest_order({m: (len(matrix), extents[m]) for m, matrix in matrices.items()}):
        sizes.append(sizes[-1] // extents[mode] * len(matrices[mode]))
    return sizes[0] + sum(sorted(sizes[1:])[-2:])
