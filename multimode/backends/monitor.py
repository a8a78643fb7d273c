"""What is tracked over one fit: reads of the data, progress, and how the last loop ended."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from multimode.backends.job import UnusualValuesError, safe_squares
from multimode.backends.views import Call, Mapped, Stored, View
from multimode.sources import Source


class Journal(Protocol):
    """Remembers a fit's passes and loops, so that running it again skips what was done."""

    def recall(self, call: Call, compute: Callable[[], Any]) -> Any:
        """The result of this very pass if it is known, and otherwise that of `compute`."""

    def resume(self, name: str, state: Any) -> tuple[str, Any]:
        """A key for the loop that is starting, and its last known state or else `state`."""

    def advance(self, loop: str, state: Any) -> None:
        """Remember the `state` that `loop` has reached."""


@dataclass
class Monitor:
    """Shared by all the tensors of one fit.

    Attributes
    ----------
    title, progress
        The name on the progress bars, and whether to show them (None: where someone watches).
    source, passes
        The data, and how many times it has been read.
    unscreened
        A view that the next pass over it checks for NaN, infinity and extreme scales, so that
        validation costs no read of its own.
    outcome
        How the last call of `iterate` ended.
    journal
        The checkpoint, if there is one.
    releases
        What frees the fit's scratch files.
    """

    title: str = "multimode"
    progress: bool | None = None
    source: Source | None = None
    passes: int = 0
    unscreened: View | None = None
    outcome: Any = None
    journal: Journal | None = None
    releases: list[Callable[[], Any]] = field(default_factory=list)

    def close(self) -> None:
        """Free what the fit has borrowed."""
        while self.releases:
            self.releases.pop()()

    def relocate(self, leaf: Stored, copy: Source) -> None:
        """Have `leaf` read from a `copy` of its source from now on."""
        if leaf.source is self.source:
            self.source = copy
        leaf.source = copy

    def to_screen(self, call: Call) -> View | None:
        """The unscreened view, if `call` is about to read it."""
        return self.unscreened if self.unscreened and _uses(call, self.unscreened) else None

    def screened(self, view: View, squared_norm: float) -> None:
        """Record what screening found."""
        low, high = safe_squares(view.dtype)
        if not low <= squared_norm <= high:
            raise UnusualValuesError
        view.squared_norm, self.unscreened = squared_norm, None

    def reads_data(self, item: Call | View) -> bool:
        return any(leaf.source is self.source for leaf in item.leaves)


def _uses(call: Call, view: View) -> bool:
    return any(
        operand is view or (isinstance(operand, Mapped) and _uses(operand.call, view))
        for operand in call.operands
    )
