"""Alternating least squares on a dimension tree, in one or two reads for each sweep.

The modes are split in two. The tensor contracted with one side's factors serves every mode of the
other side, so a sweep takes two contractions however many modes there are. With three long modes,
each contraction serves the next two, across sweeps (Ma and Solomonik): three for two sweeps. Where
slabs along one mode fit in memory, each solves for its own rows and contracts with them: one read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan, prod

import numpy as np

from multimode.backends import NUMPY, Axes, Tensor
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

    `head` is the partial contraction for the first modes, if the last read left one.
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
        self.pivot = self._pivot(rank)
        self.served = self._served(rank)

    def __call__(self, before: Sweep) -> Sweep:
        work = _Updates(before.factors, self.rules)
        head, done = before.head, 0
        if head is not None:
            done = head.ndim - 1
            work.descend(head, range(done))
        while done < self.tensor.ndim:
            partial, modes, done = self._read(work, done)
            # The modes that it serves run on from this sweep into the next.
            now, later = [m for m in modes if m >= done], [m for m in modes if m < done]
            if now:
                work.descend(narrow(NUMPY, partial, modes, work.conjugates, now), now)
            head = narrow(NUMPY, partial, modes, work.conjugates, later) if later else None
            done += len(now)
        error = relative(self.tensor.squared_norm - work.explained, self.tensor)
        return Sweep(work.factors, head, error, work.gain)

    def _read(self, work: "_Updates", mode: int) -> tuple[Array, Axes, int]:
        """A partial contraction for the modes from `mode` on, those modes, and the first due."""
        tensor, ndim = self.tensor, self.tensor.ndim
        if mode == self.pivot:
            kernel = SolveAndContract(work.factors, mode, work.gram(mode), self.rules[mode].update)
            mttkrp, rows, partial = tensor.reduce(kernel)
            work.accept(mode, double(mttkrp), kernel.gram, rows)
            return partial, kernel.whole, mode + 1
        count = self.served[mode] if self.pivot is None else self.pivot
        modes = tuple(sorted((mode + step) % ndim for step in range(count)))
        return tensor.reduce(PartialContraction(work.conjugates, modes, tensor.shape)), modes, mode

    def _served(self, rank: int) -> list[int]:
        """For a read that starts at each mode, how many modes it serves."""
        tensor, shape = self.tensor, self.tensor.shape
        largest, cost = rank * tensor.size // min(shape), tensor.backend.result_cost
        cheap = 2.4 * cost * largest <= tensor.size
        if tensor.ndim == 3 and cheap and tensor.affords(32 * largest):
            return [2, 2, 2]
        split = min(range(1, tensor.ndim), key=lambda at: prod(shape[:at]) + prod(shape[at:]))
        if (cost - 1) * rank > min(prod(shape[:split]), prod(shape[split:])):
            return [1] * tensor.ndim  # another read is quicker than fetching a large partial
        return [split, *range(tensor.ndim - 1, 0, -1)]

    def _pivot(self, rank: int) -> int | None:
        """The mode to take slabs along, if one read a sweep is possible and faster than two."""
        tensor = self.tensor
        if tensor.resident and tensor.size > SMALL:
            return None
        outline = [np.empty((size, rank)) for size in tensor.shape]
        # The slabs' contraction has rank / size of the tensor's entries, and each slab writes it.
        least = 0 if tensor.size <= SMALL else rank
        grids = zip(tensor.view.grids, tensor.shape, strict=True)
        thickness = [max(grid) / size if grid else 0 for grid, size in grids]
        for mode in sorted(tensor.view.layout, key=thickness.__getitem__):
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
