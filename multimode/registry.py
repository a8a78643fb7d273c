"""Finding decompositions and backends through entry points."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from multimode.support.text import suggestion


class Registry:
    """The plugins of one entry-point group, each imported only when it is asked for."""

    def __init__(self, group: str, noun: str) -> None:
        self.group, self.noun = group, noun
        self.load = cache(self._load)

    def names(self) -> list[str]:
        return sorted(entry_points(group=self.group).names)

    def _load(self, name: str) -> Callable[..., Any]:
        for entry in entry_points(group=self.group, name=name):
            loaded: Callable[..., Any] = entry.load()
            return loaded
        raise ValueError(f"No {self.noun} is named {name!r}. {suggestion(name, self.names())}")


decompositions = Registry("multimode.decompositions", "decomposition")
backends = Registry("multimode.backends", "backend")
