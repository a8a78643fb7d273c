"""Running a kernel on blocks: the part of a pass that happens inside a thread or a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from multimode.backends.results import add, to_host
from multimode.backends.views import Call, Mapped, Stored, View
from multimode.sources import Source
from multimode.support.types import Block, Ranges

if TYPE_CHECKING:
    from multimode.backends.base import Backend

Fetch = Callable[[Source, Ranges], Block]


class UnusualValuesError(ArithmeticError):
    """The data holds NaN or infinity, or values whose squares overflow or vanish."""


def safe_squares(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The range of squared norms within which no algorithm overflows or underflows."""
    return (1e-16, 1e24) if np.finfo(dtype).bits == 32 else (1e-60, 1e60)


def read(source: Source, ranges: Ranges) -> Block:
    return source.read(ranges)


@dataclass
class Job:
    """One pass's work. If a view is `screened`, its blocks are checked and measured on the way."""

    call: Call
    ops: Backend
    screened: View | None = None

    def run(self, blocks: Iterable[Ranges], fetch: Fetch = read) -> tuple[Any, float]:
        """The sum of the kernel's results over `blocks`, and the screened view's squared norm."""
        results = (to_host(self.run_one(ranges, fetch), self.ops.to_numpy) for ranges in blocks)
        result, squared_norm = reduce(add, results)
        return result, squared_norm

    def run_one(self, ranges: Ranges, fetch: Fetch = read) -> tuple[Any, float]:
        """The kernel's own result for one block, and the screened view's squared norm there."""
        reader = _Reader(self, fetch)
        return reader.apply(self.call, ranges), reader.squared_norm


class _Reader:
    """Makes the operands of one block, reading each stored block once."""

    def __init__(self, job: Job, fetch: Fetch) -> None:
        self.ops, self.screened, self.fetch = job.ops, job.screened, fetch
        self.stored: dict[tuple[int, str], Block] = {}
        self.squared_norm = 0.0

    def apply(self, call: Call, ranges: Ranges) -> Any:
        return call.kernel(self.ops, ranges, *[self.block(*own) for own in call.split(ranges)])

    def block(self, view: View, ranges: Ranges) -> Block:
        if isinstance(view, Mapped):
            needed, cut = view.widen(ranges)
            block = self.apply(view.call, needed)[(*cut, ...)]
        else:
            assert isinstance(view, Stored)
            key = id(view.source), repr(ranges)
            if key not in self.stored:
                self.stored[key] = self.fetch(view.source, ranges)
            block = self.ops.asarray(self.stored[key], view.dtype)
        if view is self.screened:
            with np.errstate(all="ignore"):
                self.squared_norm = self.ops.squared_norm(block)
            if not self.squared_norm <= safe_squares(view.dtype)[1]:
                raise UnusualValuesError
        return block
