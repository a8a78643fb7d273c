"""The outer, Kronecker and Khatri-Rao products."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from multimode.algebra.operands import as_list, as_operands, as_small, evaluate, without
from multimode.backends import BackendLike
from multimode.backends.planner import BudgetError
from multimode.kernels.products import Outer
from multimode.support.types import Block

_MOST_AXES = 64
"""NumPy's limit. A product is formed with an axis for each mode of each operand."""


def outer(tensors: Sequence[Any], *, backend: BackendLike = "auto") -> Block:
    """The outer product, which has the modes of all the `tensors` in turn."""
    operands = as_operands(_members("tensors", tensors), backend)
    terms, shape = [], list[int]()
    for operand in operands:
        terms.append(tuple(range(len(shape), len(shape) + operand.ndim)))
        shape += operand.shape
    if len(shape) > _MOST_AXES:
        raise ValueError(
            f"The product would have {len(shape)} modes; an array has at most {_MOST_AXES}. "
            "Keep it factored as an mm.CP of rank 1."
        )
    alternative = 'Keep it factored as an mm.CP of rank 1, or lazy with backend="dask".'
    return evaluate(Outer(terms), operands, tuple(shape), alternative)


def kronecker(
    matrices: Sequence[Any],
    skip_matrix: int | None = None,
    reverse: bool = False,
    *,
    backend: BackendLike = "auto",
) -> Block:
    """The Kronecker product A₀ ⊗ A₁ ⊗ …, as `numpy.kron` gives it.

    Parameters
    ----------
    matrices
        Matrices of shapes (Iₙ, Jₙ), or arrays with any other number of modes.
    skip_matrix
        The place of one to leave out.
    reverse
        Whether to take them in reverse order.

    Returns
    -------
    array of shape (∏ Iₙ, ∏ Jₙ)
    """
    members = _members("matrices", matrices, skip_matrix)
    members = members[::-1] if reverse else members
    operands = as_operands(members, backend)
    if sum([operand.ndim for operand in operands]) > _MOST_AXES:
        if len(members) < 3:
            raise ValueError(f"matrices has two arrays with over {_MOST_AXES} modes between them.")
        return kronecker(_halves(kronecker, members, backend), backend=backend)
    ndim = max([operand.ndim for operand in operands])
    terms: list[list[int]] = [[] for _ in operands]
    shape, inner_axes, axis = [1] * ndim, [], 0
    for mode in range(-ndim, 0):  # shapes line up on the right
        for term, operand in zip(terms, operands, strict=True):
            if operand.ndim >= -mode:
                if shape[mode] > 1:
                    inner_axes.append(axis)
                shape[mode] *= operand.shape[mode]
                term.append(axis)
                axis += 1
    product = Outer([tuple(term) for term in terms], tuple(inner_axes))
    alternative = 'Apply the factors with mm.multi_mode_dot, or keep it lazy with backend="dask".'
    try:
        return evaluate(product, operands, tuple(shape), alternative)
    except BudgetError:
        if len(members) < 3:
            raise
    return kronecker(_halves(kronecker, members, backend), backend=backend)


def khatri_rao(
    matrices: Sequence[Any],
    weights: Any = None,
    skip_matrix: int | None = None,
    mask: Any = None,
    *,
    backend: BackendLike = "auto",
) -> Block:
    """The Khatri-Rao product: the Kronecker product of each column.

    Parameters
    ----------
    matrices
        Matrices of shapes (Iₙ, R). A vector counts as one column.
    weights
        A factor for each column, of shape (R,).
    skip_matrix
        The place of a matrix to leave out.
    mask
        A factor for each row: an array of any shape with ∏ Iₙ entries.

    Returns
    -------
    array of shape (∏ Iₙ, R)
    """
    members = _members("matrices", matrices, skip_matrix)
    count, operands, scaled = len(members), as_operands(members, backend), list(members)
    sizes, rank = _rows_and_columns([operand.shape for operand in operands])
    if count >= _MOST_AXES:
        return khatri_rao(
            _halves(khatri_rao, members, backend), weights, mask=mask, backend=backend
        )
    terms = [(axis, count)[: operand.ndim] for axis, operand in enumerate(operands)]
    if weights is not None:  # last, so that they scale one matrix and not the product
        scaled.append(_scales("weights", weights, (rank,), "column", operands))
        terms.append((count,))
    if mask is not None:
        scaled.insert(0, _scales("mask", mask, sizes, "row", operands))
        terms.insert(0, tuple(range(count)))
    if len(scaled) > count:
        operands = as_operands(scaled, backend)
    alternative = 'Multiply by it with mm.mttkrp, or keep it lazy with backend="dask".'
    product = Outer(terms, tuple(range(1, count)))
    try:
        return evaluate(product, operands, (prod(sizes), rank), alternative)
    except BudgetError:
        if count < 3:
            raise
    return khatri_rao(_halves(khatri_rao, members, backend), weights, mask=mask, backend=backend)


def _halves(product: Callable[..., Block], members: list[Any], backend: BackendLike) -> list[Block]:
    """The product of each half of `members`.

    A block of a product spans all its matrices but the first, so two halves allow smaller blocks.
    """
    middle = (len(members) + 1) // 2
    return [product(half, backend=backend) for half in (members[:middle], members[middle:])]


def _members(name: str, items: Any, skip: int | None = None) -> list[Any]:
    members = without(as_list(name, items), "skip_matrix", skip)
    if not members:
        raise ValueError(f"{name} leaves nothing to multiply; give at least one array.")
    return members


def _rows_and_columns(shapes: list[tuple[int, ...]]) -> tuple[tuple[int, ...], int]:
    for shape in shapes:
        if len(shape) not in (1, 2):
            raise ValueError(f"matrices has an array of shape {shape}; give matrices or vectors.")
        if (shape[1:] or (1,)) != (shapes[0][1:] or (1,)):
            raise ValueError(
                f"Shapes {shapes[0]} and {shape} do not match along mode 1: "
                "give matrices with the same number of columns."
            )
    return tuple([shape[0] for shape in shapes]), prod(shapes[0][1:])


def _scales(name: str, values: Any, shape: tuple[int, ...], unit: str, operands: Any) -> Any:
    scales = as_small(values)
    if scales.size != prod(shape):
        raise ValueError(
            f"{name} has shape {scales.shape}; give {prod(shape)}, one for each {unit}."
        )
    if "bool" in str(getattr(values, "dtype", "")):  # it should not widen single precision
        scales = scales.astype(operands[0].dtype)
    return scales.reshape(shape)
