"""Symmetric and alternating tensors."""

from collections.abc import Sequence
from itertools import pairwise
from math import isfinite
from typing import Any

from multimode.algebra.inner_products import dense_norm
from multimode.algebra.operands import (
    Mode,
    Operand,
    as_list,
    as_operands,
    as_tensor,
    blocking_for,
    evaluate,
    mode_index,
)
from multimode.backends import Axes, BackendLike, Tensor
from multimode.kernels.products import SwapSum, SwapSums
from multimode.support.checks import check_nonnegative
from multimode.support.types import Block

Modes = Sequence[Mode] | None


def symmetrize(tensor: Any, modes: Modes = None, *, backend: BackendLike = "auto") -> Block:
    """The mean of `tensor` over all permutations of `modes`, which are all of them by default."""
    return _projection(tensor, modes, 1, backend)


def antisymmetrize(tensor: Any, modes: Modes = None, *, backend: BackendLike = "auto") -> Block:
    """As `symmetrize`, with each permutation weighted by its sign."""
    return _projection(tensor, modes, -1, backend)


def is_symmetric(
    tensor: Any, modes: Modes = None, *, tol: float | None = None, backend: BackendLike = "auto"
) -> bool:
    """Whether permuting `modes`, which are all of them by default, leaves `tensor` unchanged.

    Swapping two neighbours may change it by `tol` times its norm: by default, 100 times the
    precision of its dtype.
    """
    return _has_symmetry(tensor, modes, 1, tol, backend)


def is_alternating(
    tensor: Any, modes: Modes = None, *, tol: float | None = None, backend: BackendLike = "auto"
) -> bool:
    """Whether swapping any two of `modes` negates `tensor`, to within `tol` as `is_symmetric`."""
    return _has_symmetry(tensor, modes, -1, tol, backend)


def _projection(data: Any, modes: Modes, sign: int, backend: BackendLike) -> Block:
    (tensor,) = as_operands([data], backend)
    chosen = _chosen(tensor, modes)
    for mode in chosen:
        if tensor.shape[mode] != tensor.shape[chosen[0]]:
            raise ValueError(
                f"Modes {chosen[0]} and {mode} of shape {tensor.shape} differ in size, so they "
                "cannot be swapped. Choose modes of one size with modes=."
            )
    # A tensor that is symmetric in k modes gains another by swapping that one with each of them.
    stages = [
        SwapSum(tensor.ndim, [(earlier, mode) for earlier in chosen[:k]], sign, 1 / (k + 1))
        for k, mode in enumerate(chosen)
        if k
    ]
    if sign < 0 and chosen and tensor.shape[chosen[0]] < len(chosen):
        stages = [SwapSum(tensor.ndim, [], sign, 0.0)]  # some index repeats in every entry
    stages = stages or [SwapSum(tensor.ndim, [], sign, 1.0)]
    together = SwapSums(stages, chosen)
    if isinstance(tensor, Tensor) and not blocking_for(together, [tensor]):
        for stage in stages:
            tensor = _swapped(tensor, stage)
        return tensor.backend.collect(tensor)
    return evaluate(together, [tensor], tensor.shape)


def _has_symmetry(
    data: Any, modes: Modes, sign: int, tol: float | None, backend: BackendLike
) -> bool:
    tensor = as_tensor(as_operands([data], backend)[0])
    chosen = _chosen(tensor, modes)
    tol = 100 * tensor.eps if tol is None else check_nonnegative("tol", tol)
    if len({tensor.shape[mode] for mode in chosen}) > 1:
        return False
    allowed = tol * dense_norm(tensor)
    if not isfinite(allowed):  # any change would be within an infinite allowance
        return False
    changes = (SwapSum(tensor.ndim, [pair], -sign, 1.0) for pair in pairwise(chosen))
    return all(dense_norm(_swapped(tensor, change)) <= allowed for change in changes)


def _swapped(tensor: Tensor, stage: SwapSum) -> Tensor:
    return tensor.map(stage, *[tensor] * (len(stage.orders) - 1))


def _chosen(tensor: Operand, modes: Modes) -> Axes:
    if modes is None:
        return tuple(range(tensor.ndim))
    chosen = tuple(mode_index(tensor, mode) for mode in as_list("modes", modes))
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"modes={modes!r} names a mode twice; give each once.")
    return chosen
