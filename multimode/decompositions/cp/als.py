"""Alternating least squares on a dimension tree, in one or two reads for each sweep.

The modes are split in two. The tensor contracted with one side's factors serves every mode of the
other side, so a sweep takes two contractions however many modes there are. Where slabs along one
mode fit in memory, each slab solves for its own rows and contracts with them at once: one read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan, prod

import numpy as np

from multimode.backends import NUMPY, Tensor
from multimode.backends.tensor import SMALL
from multimode.decompositions.accuracy import relative
from multimode.kernels.mttkrp import PartialContraction, narrow
from multimode.kernels.slabs import SolveAndContract
from multimode.solvers.driver import iterate
from multimode.solvers.linalg import double
from multimode.solvers.rules import Rule
from multimode.support.types import Array


@dataclass(frozen=True)
class Sweep:
    """Where ALS stands between two sweeps.

    `head` is the partial contraction for the modes before the split, if the last read left it.
    `gain` is what the last sweep took off the squared error.
    """

    factors: list[Array]
    head: Array | None = None
    error: float = nan
    gain: float = inf


def alternate(
    tensor: Tensor, factors: list[Array], max_iter: int, tol: float
) -> tuple[list[Array], float]:
    """The factors that ALS reaches from `factors`, and their relative error."""
    sweep = Sweeper(tensor, factors[0].shape[1])

    def step(before: Sweep) -> tuple[Sweep, float, float]:
        after = sweep(before)
        total = tensor.squared_norm
        if not total or after.gain <= (30 * tensor.eps) ** 2 * total:
            return after, after.error, 0
        # In a swamp the gains are small but hardly shrink, so their sum is still large.
        ratio = min(after.gain / before.gain, 0.999)
        return (
            after,
            after.error,
            after.gain / (1 - ratio) / max(after.error**2, tensor.eps) / total,
        )

    last = iterate(tensor, step, Sweep(factors), max_iter=max_iter, tol=tol)
    return last.factors, last.error


class Sweeper:
    """Updates each mode once, in order, by its rule; by default, least squares."""

    def __init__(self, tensor: Tensor, rank: int, rules: Sequence[Rule] | None = None) -> None:
        self.tensor, self.rules = tensor, rules or [Rule()] * tensor.ndim
        shape, pivot = tensor.shape, self._pivot(rank)
        balanced = min(range(1, tensor.ndim), key=lambda at: prod(shape[:at]) + prod(shape[at:]))
        self.in_slabs, self.split = pivot is not None, balanced if pivot is None else pivot

    def __call__(self, before: Sweep) -> Sweep:
        tensor, split = self.tensor, self.split
        work = _Updates(before.factors, self.rules)
        head_modes, tail_modes = tuple(range(split)), tuple(range(split, tensor.ndim))
        head = before.head
        if head_modes:
            if head is None:
                head = tensor.reduce(PartialContraction(work.conjugates, head_modes, tensor.shape))
            work.descend(head, head_modes)
        head = None
        if self.in_slabs:
            kernel = SolveAndContract(
                work.factors, split, work.gram(split), self.rules[split].update
            )
            mttkrp, rows, partial = tensor.reduce(kernel)
            work.accept(split, double(mttkrp), kernel.gram, rows)
            modes, tail_modes = head_modes + tail_modes[1:], tail_modes[1:]
            if tail_modes:
                work.descend(narrow(NUMPY, partial, modes, work.conjugates, tail_modes), tail_modes)
            if head_modes:
                head = narrow(NUMPY, partial, modes, work.conjugates, head_modes)
        else:
            tail = tensor.reduce(PartialContraction(work.conjugates, tail_modes, tensor.shape))
            work.descend(tail, tail_modes)
        error = relative(tensor.squared_norm - work.explained, tensor)
        return Sweep(work.factors, head, error, work.gain)

    def _pivot(self, rank: int) -> int | None:
        """The mode to take slabs along, if one read a sweep is possible and faster than two."""
        tensor = self.tensor
        if tensor.resident and tensor.size > SMALL:
            return None
        outline = [np.empty((size, rank)) for size in tensor.shape]
        # The slabs' contraction has rank / size of the tensor's entries, and each slab writes it.
        least = 0 if tensor.size <= SMALL else rank
        for mode in tensor.view.layout:
            kernel = SolveAndContract(outline, mode, np.empty(0), self.rules[mode].update)
            if self.rules[mode].by_row and tensor.shape[mode] >= least and tensor.fits(kernel):
                return mode
        return None


class _Updates:
    """The factors during one sweep, with their Gram matrices and what the updates have gained."""

    def __init__(self, factors: list[Array], rules: Sequence[Rule]) -> None:
        self.factors, self.rules = list(factors), rules
        self.conjugates = [factor.conj() for factor in factors]
        self.grams = [factor.T @ factor.conj() for factor in factors]
        self.gain = self.explained = 0.0

    def gram(self, mode: int) -> Array:
        """The matrix of `mode`'s normal equations."""
        return np.asarray(prod(gram for other, gram in enumerate(self.grams) if other != mode))

    def descend(self, partial: Array, modes: Sequence[int]) -> None:
        """Update `modes` in order, given the tensor contracted with all the other factors."""
        if len(modes) == 1:
            (mode,) = modes
            mttkrp, gram = double(partial.T), self.gram(mode)
            self.accept(
                mode, mttkrp, gram, self.rules[mode].update(mttkrp, gram, self.factors[mode])
            )
            return
        for half in (modes[: len(modes) // 2], modes[len(modes) // 2 :]):
            self.descend(narrow(NUMPY, partial, modes, self.conjugates, half), half)

    def accept(self, mode: int, mttkrp: Array, gram: Array, factor: Array) -> None:
        change = factor - self.factors[mode]
        self.factors[mode], self.conjugates[mode] = factor, factor.conj()
        self.grams[mode] = factor.T @ factor.conj()
        # Unlike a difference of two errors, this keeps its accuracy however small it is.
        self.gain += np.vdot(change.T @ change.conj(), gram.conj()).real
        self.explained = 2 * np.vdot(factor, mttkrp).real - np.sum(gram * self.grams[mode]).real
