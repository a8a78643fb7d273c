"""Where to cut a spectrum, given `rank=` and `error=`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from multimode.backends import Tensor
from multimode.support.checks import check_count as check_count  # plugins find it here
from multimode.support.checks import check_nonnegative
from multimode.support.types import Array, Shape


@dataclass
class Allowance:
    """The squared error that a sequence of truncations may add up to.

    Each may take an equal share of what the earlier ones have left.

    Attributes
    ----------
    error
        The relative error to keep within, or None to cut by rank alone.
    squared_norm
        Gives ‖X‖². It is called late, since the first pass over X measures that on its way.
    steps, spent
        The truncations still to come, and what the earlier ones discarded.
    resolve
        What must be accurate, at the cost of a second pass if need be.
    samples
        Whether a sample may show where to cut. The first that does not turns this off.
    """

    error: float | None
    squared_norm: Callable[[], float]
    steps: int = 1
    spent: float = 0.0
    resolve: Literal["nothing", "the cut", "every value"] = "the cut"
    samples: bool = True

    def total(self) -> float:
        """The squared norm that all may discard, less a margin for rounding in the spectra."""
        return 0.0 if self.error is None else 0.998 * self.error**2 * self.squared_norm()

    def share(self) -> float:
        """The squared norm that the next truncation may discard."""
        return max(self.total() - self.spent, 0) / max(self.steps, 1)

    def rank(self, squares: Array, cap: int | None = None, unlisted: float = 0.0) -> int:
        """How many to keep of the descending `squares`, besides which `unlisted` is lost."""
        if self.error is None:
            return len(squares) if cap is None else cap
        tails = np.cumsum(squares[::-1]) + unlisted
        needed = max(1, int(np.count_nonzero(tails > self.share())))
        return min(needed, cap or needed)

    def spend(self, discarded: float) -> None:
        """Record one truncation."""
        self.spent += discarded
        self.steps -= 1


def check_error(error: object, dtype: np.dtype[Any]) -> float | None:
    """The relative error that truncation may cause, leaving the rest of `error` to rounding."""
    if error is None:
        return None
    value, precision = check_nonnegative("error", error), np.finfo(dtype)
    least = 1e-5 if precision.bits == 32 else 1e-13
    if value < least:
        remedy = ", or convert the data to float64" if precision.bits == 32 else ""
        raise ValueError(
            f"error={error} is below what {dtype.name} can guarantee: give {least} or more{remedy}."
        )
    if value >= 1:
        raise ValueError(f"error={error} is relative to ‖X‖, so give less than 1: 0.05 for 5 %.")
    return value - 20 * float(precision.eps)


def check_ranks(rank: object, count: int, place: str) -> list[int | None]:
    """`rank` as one value, or None, for each of `count` places ("mode" or "bond")."""
    if isinstance(rank, np.ndarray):
        rank = rank.tolist()
    listed = isinstance(rank, Iterable) and not isinstance(rank, str)
    ranks = list(rank) if isinstance(rank, Iterable) and listed else [rank] * count
    if len(ranks) != count:
        raise ValueError(f"rank={rank}: give one number, or one for each of the {count} {place}s.")
    return [None if one is None else check_count("rank", one) for one in ranks]


def mode_caps(rank: object, modes: Sequence[int], shape: Shape) -> dict[int, int | None]:
    """`rank` for each of `modes`, clipped to the shorter side of that mode's unfolding."""
    ranks = check_ranks(rank, len(modes), "mode")
    return {
        mode: cap and min(cap, shape[mode], prod(shape) // shape[mode])
        for mode, cap in zip(modes, ranks, strict=True)
    }


def check_goal(rank: object, error: object) -> None:
    """Refuse a fit that has neither a rank nor an error to aim at."""
    if rank is None and error is None:
        raise ValueError("Give rank=, or error= as the relative error to keep within, or both.")


def bond_caps(rank: Any, shape: Shape) -> list[int | None]:
    """`rank` for each of a train's N − 1 bonds, clipped to what the shape allows."""
    if np.ndim(rank) == 1 and len(rank) == len(shape) + 1:
        if rank[0] != 1 or rank[-1] != 1:
            raise ValueError(f"rank={rank}: the first and the last rank of a train are 1.")
        rank = rank[1:-1]
    caps = check_ranks(rank, len(shape) - 1, "bond")
    return [
        cap and min(cap, prod(shape[: bond + 1]), prod(shape[bond + 1 :]))
        for bond, cap in enumerate(caps)
    ]


def chosen_modes(modes: Sequence[int | str] | int | str | None, tensor: Tensor) -> list[int]:
    """The `modes` of `tensor` as numbers; all of them for None."""
    if modes is None:
        return list(range(tensor.ndim))
    listed = [modes] if isinstance(modes, int | str | np.integer) else modes
    chosen = [tensor.labels.mode(mode, tensor.ndim) for mode in listed]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"modes={modes!r}: give one mode or more, each once.")
    return chosen
