"""Contraction in index notation, as a chain of matrix products."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from math import prod
from typing import NamedTuple

from multimode.backends import Axes, Backend, Transform
from multimode.support.types import Block, Ranges, Shape

THIN = 8
"""Matrices with fewer rows than this are not worth a call to BLAS each."""


class Term(NamedTuple):
    """A block, and the axis that each of its modes runs along."""

    block: Block
    axes: Axes


class Step(NamedTuple):
    """Replaces the terms at `places` with their product, which goes last and keeps `kept`."""

    places: tuple[int, ...]
    kept: Axes


class Einsum(Transform):
    """The product of operands whose modes run along `terms`, summed over all but `kept`."""

    def __init__(self, terms: tuple[Axes, ...], kept: Axes) -> None:
        self.terms, self.kept = terms, kept

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> Block:
        terms = [_simplified(ops, *term) for term in zip(blocks, self.terms, strict=True)]
        sizes = [1] * len(ranges)
        for block, axes in terms:
            for axis, size in zip(axes, block.shape, strict=True):
                sizes[axis] = size
        output = tuple(axis for axis in self.kept if sizes[axis] > 1)
        for places, kept in steps(tuple(term.axes for term in terms), output, tuple(sizes)):
            terms.append(_product(ops, [terms.pop(place) for place in places], kept))
        return _arranged(ops, terms[0], self.kept, tuple(sizes[axis] for axis in self.kept))

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.terms

    def output(self, n_axes: int) -> Axes:
        return self.kept

    def workspace(self, extents: Shape) -> int:
        # A copy of each operand, and each product with a copy of it, but for the result itself.
        products = [step.kept for step in steps(self.terms, self.kept, extents)[:-1]]
        return sum(volume(axes, extents) for axes in (*self.terms, *products, *products))

    def multiplications(self, extents: Shape) -> int:
        """The work for a block with these extents."""
        terms, count = list(self.terms), 0
        for places, kept in steps(self.terms, self.kept, extents):
            count += volume(tuple({axis for at in places for axis in terms.pop(at)}), extents)
            terms.append(kept)
        return count


def volume(axes: Axes, extents: Sequence[int]) -> int:
    """The number of entries of a term."""
    return prod(extents[axis] for axis in axes)


@lru_cache(maxsize=1024)
def steps(terms: tuple[Axes, ...], kept: Axes, extents: Shape) -> list[Step]:
    """The order of products that opt_einsum finds."""
    path = [tuple(range(len(terms)))]
    if len(terms) > 2:
        from opt_einsum import contract_path, get_symbol

        *inputs, output = ("".join(map(get_symbol, axes)) for axes in (*terms, kept))
        shapes = [tuple(extents[axis] for axis in axes) for axes in terms]
        path, _ = contract_path(f"{','.join(inputs)}->{output}", *shapes, shapes=True)
    left, found = list(terms), []
    for group in path:
        places = tuple(sorted(group, reverse=True))
        joined = dict.fromkeys(axis for place in places for axis in left.pop(place))
        needed = set(kept).union(*left)
        left.append(tuple(axis for axis in joined if axis in needed))
        found.append(Step(places, left[-1]))
    return found


def _simplified(ops: Backend, block: Block, axes: Axes) -> Term:
    """The term without modes of size 1, which broadcast, and with each axis once."""
    if 1 in block.shape:
        axes = tuple(axis for axis, size in zip(axes, block.shape, strict=True) if size != 1)
        block = ops.reshape(block, tuple(size for size in block.shape if size != 1))
    while len(set(axes)) < len(axes):
        twice = next(axis for axis in axes if axes.count(axis) > 1)
        first = axes.index(twice)
        pair = first, axes.index(twice, first + 1)
        block = ops.diagonal(block, *pair)
        axes = (*(axis for mode, axis in enumerate(axes) if mode not in pair), twice)
    return Term(block, axes)


def _product(ops: Backend, terms: list[Term], kept: Axes) -> Term:
    product, *others = terms
    while others:
        other = others.pop()
        needed = set(kept).union(*(term.axes for term in others))
        pair = _summed(ops, product, {*needed, *other.axes}), other
        pair = pair[0], _summed(ops, other, {*needed, *product.axes})
        small, large = sorted(pair, key=lambda term: prod(term.block.shape))
        product = _pair(ops, small, large, needed)
    return _summed(ops, product, set(kept))


def _summed(ops: Backend, term: Term, kept: set[int]) -> Term:
    if kept.issuperset(term.axes):
        return term
    modes = tuple(mode for mode, axis in enumerate(term.axes) if axis not in kept)
    return Term(ops.sum(term.block, modes), tuple(axis for axis in term.axes if axis in kept))


def _pair(ops: Backend, small: Term, large: Term, kept: set[int]) -> Term:
    """The product of two terms, as a stack of matrices that are views of the larger if possible."""
    size = dict(zip(small.axes + large.axes, (*small.block.shape, *large.block.shape), strict=True))
    stored = [large.axes[mode] for mode in ops.layout(large.block)]
    summed = [axis for axis in stored if axis not in kept]
    rows = [axis for axis in small.axes if axis not in stored]

    def lined_up(term: Term, stack: list[int], *merged: list[int]) -> Block:
        shape = [size[axis] if axis in term.axes else 1 for axis in stack]
        shape += [prod(size[axis] for axis in group) for group in merged]
        return _arranged(ops, term, [*stack, *(a for group in merged for a in group)], tuple(shape))

    if not summed or (not rows and stored[-1] in kept and stored[-1] in small.axes):
        axes = [*rows, *stored]  # no matrix would have unit strides
        product = lined_up(small, axes) * lined_up(large, axes)
        return _summed(ops, Term(product, tuple(axes)), kept)
    # Summed axes that lie apart would need a copy; it is less to stack some and add up after.
    nearest = [list(run) for stays, run in groupby(stored, kept.__contains__) if not stays][-1]
    if 2 * prod(size[axis] for axis in rows) <= prod(size[axis] for axis in nearest) >= THIN:
        summed = nearest
    runs = [list(run) for shared, run in groupby(stored, small.axes.__contains__) if not shared]
    columns = runs[-1] if runs else []
    if prod(size[axis] for axis in columns) < THIN:
        columns = [axis for run in runs for axis in run]
    stack = [axis for axis in stored if axis not in summed and axis not in columns]
    if stored[-1] in summed:
        matrices = lined_up(large, stack, columns, summed)
        matrices = ops.transpose(matrices, [*range(len(stack)), len(stack) + 1, len(stack)])
    else:
        matrices = lined_up(large, stack, summed, columns)
    product = ops.matmul(lined_up(small, stack, rows, summed), matrices)
    held = (*stack, *rows, *columns)
    return _summed(ops, Term(ops.reshape(product, tuple(size[a] for a in held)), held), kept)


def _arranged(ops: Backend, term: Term, order: Sequence[int], shape: Shape) -> Block:
    """The term's block with its axes in `order`, which may name others too, and then reshaped."""
    modes = [term.axes.index(axis) for axis in order if axis in term.axes]
    return ops.reshape(ops.transpose(term.block, modes), shape)
