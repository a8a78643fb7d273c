"""Norms and inner products."""

from math import frexp, inf, nan, sqrt
from typing import Any

import numpy as np

from multimode.algebra.contraction import einsum
from multimode.algebra.factored import chain_inner, is_factored, times_matrices
from multimode.algebra.mode_products import multi_mode_dot
from multimode.algebra.operands import Operand, as_operands, as_tensor, total, widened
from multimode.backends import BackendLike, Tensor
from multimode.backends.job import safe_squares
from multimode.kernels.cells import Scale, Survey
from multimode.kernels.products import Conjugate, Inner, InnerWith, InnerWithItself
from multimode.models import CP, Model, TensorTrain, Tucker
from multimode.models.cores import ldexp, left_orthogonal
from multimode.models.train import check_alike
from multimode.solvers.linalg import double
from multimode.support.checks import check_count
from multimode.support.types import Block

CANCELLED = 1e-4
"""A sum of squares under this share of its largest term has lost too many digits."""

MOST_CORE_ENTRIES = 2**26
"""The largest train that a CP model is turned into, to recover those digits."""


def norm(tensor: Any, *, backend: BackendLike = "auto") -> float:
    """The Frobenius norm of an array, a file or a model, without overflow in the squares."""
    if not is_factored(tensor):
        return dense_norm(as_operands([tensor], backend)[0])
    if isinstance(tensor, Tucker):
        triangles = [np.linalg.qr(factor, "r") for factor in tensor.matrices.values()]
        return norm(multi_mode_dot(tensor.core, triangles, list(tensor.matrices)))
    if isinstance(tensor, TensorTrain):  # a sum of squares would lose a small difference of trains
        cores, exponent = left_orthogonal(tensor.cores)
        return float(ldexp(np.linalg.norm(cores[-1]), exponent))
    squares, exponent = chain_inner(tensor, tensor)
    if squares.real < CANCELLED and tensor.ndim * tensor.rank**3 <= MOST_CORE_ENTRIES:
        small: list[Any] = [np.linalg.qr(double(factor), "r") for factor in tensor.factors]
        return norm(CP(tensor.weights, small).to_tt())
    return float(ldexp(np.sqrt(max(squares.real, 0) * 2 ** (exponent % 2)), exponent // 2))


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
    if n_modes is None and isinstance(tensor1, Model):
        return _with_model(tensor1, tensor2, backend)
    if n_modes is None and isinstance(tensor2, Model):
        return _with_model(tensor2, tensor1, backend).conjugate()
    left, right = as_operands([tensor1, tensor2], backend)
    if n_modes is not None:
        return _partial_inner(left, right, check_count("n_modes", n_modes, least=0))
    check_alike(left, right)
    return total(Inner(), [left, right])


def dense_norm(operand: Operand) -> float:
    """The norm, from one read unless the squares overflow or vanish."""
    squares: float = total(InnerWithItself(), [operand])
    if safe_squares(operand.dtype)[0] <= squares < inf:
        return sqrt(squares)
    census = total(Survey(), [operand])
    if census.missing or census.infinite or not census.largest:
        return nan if census.missing else inf if census.infinite else 0.0
    exponent = frexp(census.largest)[1]
    squares = as_tensor(operand).map(Scale(-exponent)).reduce(InnerWithItself())
    return float(np.ldexp(sqrt(squares), exponent))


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


def _with_model(model: Model, other: Any, backend: BackendLike) -> complex:
    if not (is_factored(model) and is_factored(other)):
        (operand,) = as_operands([other], backend)
        check_alike(model, operand)
        return as_tensor(widened(operand, [model])).reduce(InnerWith(model.values))  # type: ignore[no-any-return]
    check_alike(model, other)
    if isinstance(model, Tucker):
        adjoints = {mode: factor.conj().T for mode, factor in model.matrices.items()}
        return _with_model(times_matrices(other, adjoints), model.core, "auto").conjugate()
    if isinstance(other, Tucker):
        return _with_model(other, model, backend).conjugate()
    assert isinstance(model, CP | TensorTrain)
    value: complex = ldexp(*chain_inner(model, other)).item()
    return value
