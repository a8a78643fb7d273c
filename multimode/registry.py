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


def package_of(module: str) -> str:
    """The package that registers a decomposition from this top-level `module`, or else ""."""
    entries = entry_points(group=decompositions.group)
    found = (entry.dist for entry in entries if entry.module.partition(".")[0] == module)
    return next((dist.name for dist in found if dist), "")


decompositions = Registry("multimode.decompositions", "decomposition")
backends = Registry("multimode.backends", "backend")
