"""The kernel that lets a sweep of alternating least squares read the tensor once."""

from collections.abc import Callable, Sequence
from math import prod

from multimode.backends import Backend, Kernel, Part
from multimode.kernels.blocks import contract
from multimode.kernels.mttkrp import partial_contraction, tree_workspace
from multimode.support.types import Array, Block, Ranges, Shape


class SolveAndContract(Kernel):
    """Solves for each slab's rows of the `pivot` mode's factor, and contracts the slab with them.

    `solve` takes the rows' MTTKRP, `gram` and their current values. The result is the whole
    MTTKRP and the new factor, both (I, R), and the partial contraction that keeps the other modes.
    """

    def __init__(
        self,
        factors: Sequence[Array],
        pivot: int,
        gram: Array,
        solve: Callable[[Array, Array, Array], Array],
    ) -> None:
        self.factors, self.pivot, self.gram, self.solve = list(factors), pivot, gram, solve
        self.rank: int = factors[0].shape[1]
        self.whole = tuple(mode for mode in range(len(factors)) if mode != pivot)
        # Each slab writes a whole partial contraction, so it should be several times that size.
        partial_bytes = 8 * self.rank * prod(len(factors[mode]) for mode in self.whole)
        self.block_bytes = max(2**22, 4 * partial_bytes)

    def __call__(self, ops: Backend, ranges: Ranges, slab: Block) -> tuple[Part, Part, Block]:
        span, current = ranges[self.pivot], self.factors[self.pivot]
        conjugates = {mode: self.factors[mode].conj() for mode in self.whole}
        mttkrp = ops.to_numpy(partial_contraction(ops, slab, conjugates, (self.pivot,))).T
        rows = self.solve(mttkrp, self.gram, current[span])
        place = (span, slice(0, self.rank))
        partial = contract(ops, slab, rows.conj().T, (self.pivot,))
        return Part(mttkrp, place, current.shape), Part(rows, place, current.shape), partial

    def workspace(self, extents: Shape) -> int:
        return tree_workspace(extents, self.rank)

    def result_size(self, extents: Shape) -> int:
        return self.rank * (3 * extents[self.pivot] + prod(extents) // extents[self.pivot])
