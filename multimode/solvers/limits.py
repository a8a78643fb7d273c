"""Where to cut a spectrum, given `rank=` and `error=`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multimode.support.checks import check_count, check_nonnegative
from multimode.support.types import Array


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
    """

    error: float | None
    squared_norm: Callable[[], float]
    steps: int
    spent: float = 0.0

    def share(self) -> float:
        """The squared norm that the next truncation may discard."""
        if self.error is None:
            return 0.0
        # The margin is for rounding in the spectra.
        left = 0.998 * self.error**2 * self.squared_norm() - self.spent
        return max(left, 0) / self.steps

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
