"""Contraction in einsum notation."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

from multimode.algebra.operands import (
    STAY_LAZY,
    Mode,
    Operand,
    as_operands,
    blocking_for,
    evaluate,
    mode_index,
    shrinks,
)
from multimode.backends import Axes, BackendLike, Tensor, as_tensors
from multimode.kernels.einsum import Einsum, steps, volume
from multimode.support.memory import check_fits
from multimode.support.types import Block, Shape


def contract(subscripts: str, *operands: Any, backend: BackendLike = "auto") -> Block:
    """Multiply `operands` and sum over the indices that the result lacks, as `numpy.einsum` does.

    opt_einsum orders the products. Operands of different kinds may be mixed; with a Dask array
    among them the result is lazy.

    Parameters
    ----------
    subscripts
        An index for each mode of each operand and of the result, such as ``"ijk,jr->ikr"``.
        ``...`` stands for any modes, and modes of size 1 broadcast.
    """
    if not isinstance(subscripts, str) or not operands:
        raise TypeError('Give the subscripts and then the operands: contract("ij,j->i", A, x).')
    tensors = as_operands(operands, backend)
    terms, kept = _parse(subscripts, tuple([tensor.shape for tensor in tensors]))
    return einsum(terms, kept, tensors)


def trace(tensor: Any, mode1: Mode = 0, mode2: Mode = 1, *, backend: BackendLike = "auto") -> Block:
    """The sum of `tensor` along the diagonal of two modes of one size, which are dropped."""
    (operand,) = as_operands([tensor], backend)
    first, second = sorted([mode_index(operand, mode1), mode_index(operand, mode2)])
    if first == second or operand.shape[first] != operand.shape[second]:
        raise ValueError(
            f"Shape {operand.shape} has no diagonal along modes {mode1!r} and {mode2!r}: "
            "give two different modes of one size."
        )
    term = (*range(second), first, *range(second, operand.ndim - 1))
    return einsum((term,), tuple(axis for axis in term if axis != first), [operand])


def einsum(terms: tuple[Axes, ...], kept: Axes, operands: Sequence[Operand]) -> Block:
    """The contraction of operands whose modes run along the numbered axes `terms`."""
    number = {axis: at for at, axis in enumerate(sorted(set().union(*terms)))}
    *numbered, kept = [tuple([number[axis] for axis in axes]) for axes in (*terms, kept)]
    kernel, sizes = Einsum(tuple(numbered), kept), [1] * len(number)
    for axes, operand in zip(kernel.terms, operands, strict=True):
        for axis, size in zip(axes, operand.shape, strict=True):
            sizes[axis] = max(size, sizes[axis])
    first, extents = operands[0], tuple(sizes)
    path, shape = steps(kernel.terms, kept, extents), kernel.output_shape(extents)
    largest = max([volume(step.kept, extents) for step in path[:-1]], default=0)
    if not isinstance(first, Tensor):
        check_fits((largest,), first.dtype, STAY_LAZY)
        return evaluate(kernel, operands, shape)
    if len(path) > 1 and not _suits_one_pass(kernel, operands, extents):
        places, product_axes = path[0]
        pair = tuple(kernel.terms[place] for place in places)
        product = einsum(pair, product_axes, [operands[place] for place in places])
        rest = [place for place in range(len(operands)) if place not in places]
        return einsum(
            (*(kernel.terms[place] for place in rest), product_axes),
            kept,
            [*(operands[place] for place in rest), *as_tensors(product, backend=first.backend)],
        )
    largest = max(largest, *(operand.size for operand in operands))
    kernel.in_blocks = len(operands) > 1 and shrinks(largest, prod(shape))
    return evaluate(kernel, operands, shape)


def _suits_one_pass(kernel: Einsum, tensors: Sequence[Operand], sizes: Shape) -> bool:
    """Whether each block can go through all the products without repeating much of the work."""
    blocking = blocking_for(kernel, tensors)
    if blocking is None:
        return False
    in_blocks = blocking.n_blocks * kernel.multiplications(blocking.block_shape)
    return in_blocks <= 2 * kernel.multiplications(sizes)


@lru_cache(maxsize=1024)
def _parse(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[tuple[Axes, ...], Axes]:
    from opt_einsum.parser import parse_einsum_input

    try:
        inputs, output, _ = parse_einsum_input([subscripts, *shapes], shapes=True)
    except (ValueError, IndexError) as error:
        raise ValueError(f"subscripts={subscripts!r} for shapes {shapes}: {error}") from None
    if len(set(output)) < len(output):
        raise ValueError(f"subscripts={subscripts!r}: give each index of the result once.")
    seen: dict[str, tuple[Shape, int]] = {}
    for indices, shape in zip(inputs.split(","), shapes, strict=True):
        if len(indices) != len(shape):
            raise ValueError(
                f"subscripts={subscripts!r} gives {len(indices)} indices to shape {shape}; "
                "give one for each mode."
            )
        for mode, index in enumerate(indices):
            if shape[mode] == 1 and indices.count(index) == 1:
                continue
            other, at = seen.setdefault(index, (shape, mode))
            if other[at] != shape[mode]:
                raise ValueError(
                    f"Shapes {other} and {shape} do not match along index {index!r}: mode {at} "
                    f"has size {other[at]}, and mode {mode} has size {shape[mode]}."
                )
    return tuple(tuple(map(ord, term)) for term in inputs.split(",")), tuple(map(ord, output))
