"""Products of a tensor with a small matrix along each of some modes."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.algebra.factored import times_matrices
from multimode.algebra.operands import (
    Mode,
    Operand,
    as_list,
    as_operands,
    as_small,
    evaluate,
    has_gaps,
    mode_index,
    shrinks,
    widened,
    without,
)
from multimode.backends import BackendLike, Tensor
from multimode.backends.tensor import SMALL
from multimode.kernels.products import Mttkrp
from multimode.kernels.projections import ModeProducts
from multimode.models import Model
from multimode.support.types import Array, Block, Shape


def mode_dot(
    tensor: Any,
    matrix_or_vector: Any,
    mode: Mode,
    transpose: bool = False,
    *,
    backend: BackendLike = "auto",
) -> Any:
    """The mode product X ×ₙ M: each fibre along `mode` is multiplied by M.

    Parameters
    ----------
    tensor
        An array, a file or a model. A model gives a model, without being made dense.
    matrix_or_vector
        A matrix of shape (J, Iₙ), which makes the mode J long; or a vector, which removes it.
    transpose
        Whether to use the conjugate transpose of a matrix.
    """
    matrix = as_small(matrix_or_vector)
    operand = _operand(tensor, backend)
    return _multiplied(
        operand, [(mode_index(operand, mode), matrix)], transpose and matrix.ndim == 2
    )


def multi_mode_dot(
    tensor: Any,
    matrix_or_vec_list: Sequence[Any],
    modes: Sequence[Mode] | None = None,
    skip: int | None = None,
    transpose: bool = False,
    *,
    backend: BackendLike = "auto",
) -> Any:
    """Several mode products in one read of `tensor`, taken in the cheapest order.

    Parameters
    ----------
    matrix_or_vec_list
        Matrices or vectors, as for `mode_dot`.
    modes
        The mode of `tensor` for each; by default 0, 1, …
    skip
        The place of one to leave out, counting in the order of their modes.
    transpose
        Whether to use their conjugate transposes.
    """
    members = as_list("matrix_or_vec_list", matrix_or_vec_list)
    modes = range(len(members)) if modes is None else as_list("modes", modes)
    if len(modes) != len(members):
        raise ValueError(f"modes={modes!r}: give one for each of the {len(members)} matrices.")
    operand = _operand(tensor, backend)
    indices = [mode_index(operand, mode) for mode in modes]
    places = without(sorted(range(len(members)), key=indices.__getitem__), "skip", skip)
    pairs = [(indices[place], as_small(members[place])) for place in places]
    return _multiplied(operand, pairs, transpose)


def mttkrp(
    tensor: Any,
    factors: Sequence[Any],
    mode: Mode,
    weights: Any = None,
    *,
    backend: BackendLike = "auto",
) -> Block:
    """The unfolding along `mode` times the conjugated Khatri-Rao product of the other factors.

    Neither the unfolding nor that product is formed.

    Parameters
    ----------
    factors
        A matrix of shape (Iₙ, R) for each mode. That of `mode` itself is not used.
    weights
        A factor for each column, of shape (R,).

    Returns
    -------
    array of shape (size of `mode`, R)
    """
    (operand,) = as_operands([tensor], backend)
    shape, kept, factors = operand.shape, mode_index(operand, mode), as_list("factors", factors)
    if len(factors) != len(shape) or len(shape) < 2:
        raise ValueError(
            f"factors has {len(factors)} matrices for shape {shape}; "
            "give a tensor with two modes or more, and a matrix for each."
        )
    used = {at: as_small(factor).conj() for at, factor in enumerate(factors) if at != kept}
    first = 0 if kept else 1
    rank = prod(used[first].shape[1:])
    for at, factor in used.items():
        if factor.shape != (shape[at], rank):
            raise ValueError(
                f"Shapes {shape} and {factor.shape} do not match along mode {at}: "
                f"give a factor of shape {(shape[at], rank)}."
            )
    if weights is not None:
        if (scales := as_small(weights)).shape != (rank,):
            raise ValueError(f"weights has shape {scales.shape}; give {rank}, one for each column.")
        used[first] = used[first] * scales.conj()
    kernel, operand = Mttkrp(used, kept), widened(operand, used.values())
    kernel.in_blocks = shrinks(operand.size, shape[kept] * rank)
    return evaluate(kernel, [operand], (shape[kept], rank))


def change_basis(tensor: Any, basis: Any, variance: str, *, backend: BackendLike = "auto") -> Any:
    """The components of `tensor` in a new basis.

    Parameters
    ----------
    basis
        A square matrix A whose columns are the new basis vectors, or a list with one for each
        mode.
    variance
        A letter for each mode: ``"u"`` for an upper (contravariant) index, which takes A⁻¹, and
        ``"d"`` for a lower (covariant) one, which takes Aᵀ. A linear map is ``"ud"``.
    """
    operand = _operand(tensor, backend)
    ndim = len(operand.shape)
    if not isinstance(variance, str) or len(variance) != ndim or variance.strip("ud"):
        raise ValueError(
            f'variance={variance!r}: give "u" or "d" for each mode of shape {operand.shape}.'
        )
    each_its_own = isinstance(basis, list | tuple) and basis and np.ndim(basis[0]) == 2
    bases = [as_small(one) for one in basis] if each_its_own else [as_small(basis)] * ndim
    if len(bases) != ndim:
        raise ValueError(
            f"basis has {len(bases)} matrices; give one, or {ndim}: one for each mode."
        )
    for mode, (matrix, size) in enumerate(zip(bases, operand.shape, strict=True)):
        if matrix.shape != (size, size):
            raise _mismatch(operand.shape, matrix, mode, f"a basis of shape {(size, size)}")
    for matrix in {id(matrix): matrix for matrix in bases}.values():
        _check_independent(matrix)
    matrices = [np.linalg.inv(A) if v == "u" else A.T for A, v in zip(bases, variance, strict=True)]
    return _multiplied(operand, list(enumerate(matrices)))


def _operand(tensor: Any, backend: BackendLike) -> Operand | Model:
    return tensor if isinstance(tensor, Model) else as_operands([tensor], backend)[0]


def _multiplied(
    operand: Operand | Model, pairs: list[tuple[int, Array]], transpose: bool = False
) -> Any:
    """`operand` times a matrix or vector along each of these modes; a mode may come again."""
    shape = operand.shape
    matrices: dict[int, Array] = {}
    sizes: list[Any] = list(shape)  # None for a mode that is gone
    for mode, given in pairs:
        matrix = given.conj().T if transpose else given
        if sizes[mode] is None:
            raise ValueError(f"modes has {mode} again after a vector has removed that mode.")
        if matrix.ndim not in (1, 2) or matrix.shape[-1] != sizes[mode]:
            side = "rows" if transpose else "columns"
            wanted = f"a matrix with {sizes[mode]} {side}, or a vector of that length"
            raise _mismatch(shape, given, mode, wanted)
        sizes[mode] = len(matrix) if matrix.ndim == 2 else None
        rows = matrix if matrix.ndim == 2 else matrix[None]
        matrices[mode] = rows @ matrices[mode] if mode in matrices else rows
    if isinstance(operand, Model):
        return times_matrices(operand, matrices, {mode for mode in matrices if sizes[mode] is None})
    kernel, operand = ModeProducts(matrices), widened(operand, matrices.values())
    if isinstance(operand, Tensor):
        _fit_to_storage(kernel, operand)
    return evaluate(kernel, [operand], tuple([size for size in sizes if size is not None]))


def _fit_to_storage(kernel: ModeProducts, tensor: Tensor) -> None:
    """Choose blocks so that neither the tensor is copied nor large partial results are added."""
    stored, shape = tensor.view.layout, tensor.shape
    thin = any(
        1 < prod(shape[later] for later in stored[stored.index(mode) + 1 :]) < 8
        for mode in kernel.matrices
    )
    result_size = kernel.result_size(shape)
    # One product is fastest left to BLAS; so are several, if the first leaves little.
    bulky = len(kernel.matrices) > 1 and all(
        8 * len(m) > m.shape[1] for m in kernel.matrices.values()
    )
    kernel.in_blocks = thin or has_gaps(tensor) or (bulky and shrinks(tensor.size, result_size))
    fibres = prod(max(matrix.shape) for matrix in kernel.matrices.values())
    if 256 * result_size > tensor.size and fibres <= SMALL and not any(tensor.view.grids):
        kernel.whole = tuple(kernel.matrices)


def _check_independent(basis: Array) -> None:
    largest = np.abs(basis).max(axis=0)
    usable = np.isfinite(largest).all() and largest.all()
    if not usable or np.linalg.matrix_rank(basis / largest) < len(basis):
        raise ValueError("basis is singular or not finite; give linearly independent columns.")


def _mismatch(shape: Shape, matrix: Array, mode: int, wanted: str) -> ValueError:
    return ValueError(
        f"Shapes {shape} and {matrix.shape} do not match along mode {mode}: give {wanted}."
    )
