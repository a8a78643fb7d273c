"""Norms and inner products."""

from math import frexp, inf, nan, sqrt
from typing import Any

import numpy as np

from multimode.algebra.contraction import einsum
from multimode.algebra.operands import Operand, as_operands, as_tensor, total
from multimode.backends import BackendLike, Tensor
from multimode.backends.job import safe_squares
from multimode.kernels.cells import Scale, Survey
from multimode.kernels.products import Conjugate, Inner, QuietSquaredNorm
from multimode.support.checks import check_count
from multimode.support.types import Block, Shape


def norm(tensor: Any, *, backend: BackendLike = "auto") -> float:
    """The Frobenius norm of an array, a file or a model, without overflow in the squares."""
    return dense_norm(as_operands([tensor], backend)[0])


def inner(
    tensor1: Any, tensor2: Any, n_modes: int | None = None, *, backend: BackendLike = "auto"
) -> Any:
    """The inner product: the sum of conj(`tensor1`) × `tensor2`, as a number.

    Either may be an array, a file or a model. No model is made dense.

    Parameters
    ----------
    n_modes
        For two arrays, sum only this many of the first's last modes against the second's first
        modes. The result is then an array with the modes that are left.
    """
    left, right = as_operands([tensor1, tensor2], backend)
    if n_modes is not None:
        return _partial_inner(left, right, check_count("n_modes", n_modes, least=0))
    _check_same(left.shape, right.shape)
    return total(Inner(), [left, right])


def dense_norm(operand: Operand) -> float:
    """The norm, from one read unless the squares overflow or vanish."""
    squares: float = total(QuietSquaredNorm(), [operand])
    if safe_squares(operand.dtype)[0] <= squares < inf:
        return sqrt(squares)
    census = total(Survey(), [operand])
    if census.missing or census.infinite or not census.largest:
        return nan if census.missing else inf if census.infinite else 0.0
    exponent = frexp(census.largest)[1]
    return float(np.ldexp(sqrt(as_tensor(operand).map(Scale(-exponent)).squared_norm), exponent))


def _partial_inner(left: Operand, right: Operand, count: int) -> Block:
    free = left.ndim - count
    if free < 0 or left.shape[free:] != right.shape[:count]:
        raise ValueError(
            f"Shapes {left.shape} and {right.shape} do not match for n_modes={count}: the last "
            f"{count} modes of the first must have the sizes of the first {count} of the second."
        )
    if left.dtype.kind == "c":
        left = left.map(Conjugate()) if isinstance(left, Tensor) else left.conj()
    terms = tuple(range(left.ndim)), tuple(range(free, free + right.ndim))
    return einsum(terms, terms[0][:free] + terms[1][count:], [left, right])


def _check_same(first: Shape, second: Shape) -> None:
    if first != second:
        pairs = enumerate(zip(first, second, strict=False))
        mode = next((m for m, (a, b) in pairs if a != b), min(len(first), len(second)))
        raise ValueError(
            f"Shapes {first} and {second} do not match along mode {mode}: "
            "an inner product needs two tensors of one shape."
        )
