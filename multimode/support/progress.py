"""Progress bars that appear only for long work, and only where someone is watching."""

import sys
from time import monotonic
from typing import Any, Self

from multimode.support.text import format_bytes

DELAY = 1.0
"""Seconds of work before a bar appears."""


class Bar:
    """A tqdm bar that costs nothing, not even the import, until it is due.

    `show` is None to draw in a terminal or notebook only, True to draw at once and anywhere,
    and False never to draw. `style` goes to tqdm.
    """

    def __init__(self, show: bool | None, **style: Any) -> None:
        self._show, self._style = show, style
        self._due = monotonic() + (0 if show else DELAY)
        self._done = 0
        self._bar: Any = None

    def advance(self, amount: int = 1, note: str = "") -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(amount)
        elif self._show is not False and monotonic() >= self._due:
            if not (self._show or _watched()):
                self._show = False
                return
            from tqdm import tqdm

            self._bar = tqdm(initial=self._done, postfix=note, leave=False, **self._style)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


class PassBar(Bar):
    """A bar over the blocks of one pass, which also shows the bytes read each second."""

    def __init__(self, show: bool | None, title: str, blocks: int, nbytes: int) -> None:
        super().__init__(show, desc=f"{title}: reading", total=blocks, unit="block")
        self._block_bytes, self._started = nbytes / blocks, monotonic()

    def advance(self, amount: int = 1, note: str = "") -> None:
        if self._bar is not None:
            rate = (self._done + amount) * self._block_bytes / (monotonic() - self._started + 1e-6)
            note = f"{format_bytes(rate)}/s"
        super().advance(amount, note)


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
