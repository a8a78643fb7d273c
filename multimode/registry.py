"""Finding decompositions and backends through entry points, without importing any unasked."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from multimode.support.text import suggestion

Function = Callable[..., Any]


class PluginError(ImportError, ValueError):
    """A plugin is broken or missing, or two claim one name."""


class Plugin(NamedTuple):
    """A `name` that a `package` offers; `fetch` imports it. One from `register` has no package."""

    name: str
    package: str
    version: str
    module: str
    fetch: Callable[[], Any]

    @property
    def origin(self) -> str:
        return f"{self.package} {self.version}" if self.package else "this process"

    def load(self) -> Function:
        """The function or class, or an error that says why it cannot be had."""
        broken = f"{self.name!r}, from {self.origin}, is broken"
        try:
            loaded: Function = self.fetch()
        except (Exception, SystemExit) as error:
            raise PluginError(f"{broken}: {type(error).__name__}: {error}") from error
        if not callable(loaded):
            raise PluginError(f"{broken}: it is a {type(loaded).__name__}, not a function.")
        return loaded


class Registry:
    """The plugins of one entry-point `group`, each of which is a `noun`."""

    def __init__(self, group: str, noun: str) -> None:
        self.group, self.noun = group, noun
        self.registered: dict[str, Plugin] = {}
        self._scanned: tuple[list[str], list[Plugin]] = ([], [])

    def plugins(self, *, rescan: bool = True) -> list[Plugin]:
        """All of them, by name. Scanning is slow, so it may be skipped if the path is the same."""
        path, installed = self._scanned
        if rescan or path != sys.path:
            installed = _installed(self.group)
            self._scanned = sys.path.copy(), installed
        return sorted([*installed, *self.registered.values()], key=lambda plugin: plugin[:2])

    def names(self) -> list[str]:
        """The names that `load` takes."""
        return sorted({plugin.name for plugin in self.plugins()})

    def find(self, name: str) -> Plugin:
        """The one plugin called `name`, or ``package/name``. Nothing is imported."""
        if not isinstance(name, str):
            raise TypeError(f"Name the {self.noun}, not {name!r}. {suggestion('', self.names())}")
        found = self._called(name, rescan=False) or self._called(name, rescan=True)
        if not found:
            raise ValueError(f"No {self.noun} is named {name!r}. {suggestion(name, self.names())}")
        if len(found) > 1:
            origins = " and ".join(plugin.origin for plugin in found)
            choices = " or ".join(repr(f"{plugin.package}/{plugin.name}") for plugin in found)
            raise PluginError(
                f"{origins} each have a {self.noun} named {name!r}. Uninstall one, or ask for "
                f"{choices}."
            )
        return found[0]

    def load(self, name: str) -> Function:
        """The function or class called `name`. Only its own module is imported."""
        return self.find(name).load()

    def register(self, name: str, function: Function) -> None:
        """Offer `function` in this process. It may replace what was registered, and no more."""
        if not name or set(name) & set("/: "):
            raise ValueError(f"name={name!r}: give one without '/', ':' or spaces.")
        for plugin in self._called(name, rescan=True):
            if plugin.package:
                raise ValueError(
                    f"{plugin.origin} already has a {self.noun} named {name!r}; choose another."
                )
        self.registered[name] = Plugin(name, "", "", function.__module__, lambda: function)

    def _called(self, name: str, rescan: bool) -> list[Plugin]:
        plugins = self.plugins(rescan=rescan)
        return [one for one in plugins if name in (one.name, f"{one.package}/{one.name}")]


decompositions = Registry("multimode.decompositions", "decomposition")
backends = Registry("multimode.backends", "backend")


def defined_in(module: str, *, rescan: bool = True) -> list[Plugin]:
    """The decompositions that come from this top-level `module`."""
    plugins = decompositions.plugins(rescan=rescan)
    return [plugin for plugin in plugins if plugin.module.partition(".")[0] == module]


def package_of(module: str) -> str:
    """The package that offers a decomposition from this top-level `module`, or else ""."""
    if module == "multimode":  # so that saving a built-in model scans nothing
        return module
    return max((plugin.package for plugin in defined_in(module, rescan=False)), default="")


def _installed(group: str) -> list[Plugin]:
    from importlib.metadata import entry_points

    found, described = [], {}
    for entry in entry_points(group=group):
        assert entry.dist
        if entry.dist not in described:  # each access parses the package's metadata anew
            described[entry.dist] = entry.dist.metadata
        package, version = (described[entry.dist][key] for key in ("Name", "Version"))
        module = entry.value.partition(":")[0].strip()
        found.append(Plugin(entry.name, package, version, module, entry.load))
    return found
