"""What is tracked over one fit: reads of the data, progress, and how the last loop ended."""

from dataclasses import dataclass
from typing import Any

from multimode.backends.job import UnusualValuesError, safe_squares
from multimode.backends.views import Call, Mapped, View
from multimode.sources import Source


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
    """

    title: str = "multimode"
    progress: bool | None = None
    source: Source | None = None
    passes: int = 0
    unscreened: View | None = None
    outcome: Any = None

    def to_screen(self, call: Call) -> View | None:
        """The unscreened view, if `call` is about to read it."""
        return self.unscreened if self.unscreened and _uses(call, self.unscreened) else None

    def screened(self, view: View, squared_norm: float) -> None:
        """Record what screening found."""
        low, high = safe_squares(view.dtype)
        if not low <= squared_norm <= high:
            raise UnusualValuesError
        view.squared_norm, self.unscreened = squared_norm, None

    def reads_data(self, call: Call) -> bool:
        return any(leaf.source is self.source for leaf in call.leaves)


def _uses(call: Call, view: View) -> bool:
    return any(
        operand is view or (isinstance(operand, Mapped) and _uses(operand.call, view))
        for operand in call.operands
    )
