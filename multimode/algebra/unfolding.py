"""Unfolding a tensor into a matrix, and folding it back."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.algebra.operands import Mode, as_list, as_operands, evaluate, mode_index
from multimode.backends import NUMPY, Backend, BackendLike, Tensor
from multimode.kernels.blocks import inverse
from multimode.kernels.products import Permute
from multimode.sources import Labels
from multimode.support.checks import check_choice, check_count
from multimode.support.types import Block


def unfold(tensor: Any, mode: Mode, order: str = "c", *, backend: BackendLike = "auto") -> Block:
    """The matrix whose columns are the fibres of `tensor` along `mode`.

    A NumPy array keeps its dtype, and gives a view where its layout allows.

    Parameters
    ----------
    order
        How the other modes run along the columns. ``"c"``: ascending, the last fastest, as in
        TensorLy. ``"kolda"``: ascending, the first fastest, as in Tensor Toolbox. ``"cyclic"``:
        from the mode after `mode` round to the one before it, which is fastest.

    Returns
    -------
    array of shape (Iₙ, product of the other sizes)
    """
    operand = _operand(tensor, backend)
    modes = _slowest_first(mode_index(operand, mode), operand.ndim, order)
    shape = operand.shape[modes[0]], prod(operand.shape) // operand.shape[modes[0]]
    if isinstance(operand, Tensor):  # merging modes is free if only the slowest is cut
        return evaluate(Permute(modes, whole=modes[2:]), [operand], shape)
    return operand.transpose(modes).reshape(shape)


def fold(
    matrix: Any,
    mode: int,
    shape: Sequence[int],
    order: str = "c",
    *,
    backend: BackendLike = "auto",
) -> Block:
    """The tensor of `shape` whose unfolding along `mode`, in `order`, is `matrix`."""
    sizes = tuple([check_count("shape", size) for size in as_list("shape", shape)])
    modes = _slowest_first(Labels().mode(mode, len(sizes)), len(sizes), order)
    operand = _operand(matrix, backend)
    expected = sizes[modes[0]], prod(sizes) // sizes[modes[0]]
    if operand.shape != expected:
        raise ValueError(
            f"Shape {operand.shape} is no unfolding of {sizes} along mode {mode}: "
            f"that has shape {expected}."
        )
    ops: Backend = NUMPY
    if isinstance(operand, Tensor):
        ops, operand = operand.backend, operand.backend.collect(operand)
    return ops.transpose(ops.reshape(operand, tuple([sizes[m] for m in modes])), inverse(modes))


def _operand(data: Any, backend: BackendLike) -> Any:
    if type(data) is np.ndarray and data.size and backend in ("auto", "numpy"):
        return data  # nothing is computed, so nothing need be cast
    return as_operands([data], backend)[0]


def _slowest_first(mode: int, ndim: int, order: str) -> tuple[int, ...]:
    check_choice("order", order, ("c", "kolda", "cyclic"))
    before, after = range(mode), range(mode + 1, ndim)
    if order == "cyclic":
        return mode, *after, *before
    return (mode, *before, *after) if order == "c" else (mode, *after[::-1], *before[::-1])
