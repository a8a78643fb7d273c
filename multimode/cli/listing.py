"""``multimode list``: what is installed, and whether it works."""

from collections import Counter
from inspect import getdoc

import click

from multimode import registry
from multimode.cli import options
from multimode.cli.printing import examples, show, table


@click.command(epilog=examples("multimode list", "multimode list --json"))
@options.as_json
def command(as_json: bool) -> None:
    """List the decompositions and backends that are installed.

    Each is imported, to see whether it works. Its state is "ok", "broken", or "clash" if another
    package uses its name; it can then be asked for as PACKAGE/NAME.
    """
    facts = {
        f"{group.noun}s": _survey(group) for group in (registry.decompositions, registry.backends)
    }
    rows = []
    for title, plugins in facts.items():
        rows += [[""] * 5, [title.capitalize(), "Package", "Version", "State", ""]]
        rows += [[*plugin.values()] for plugin in plugins]
    show(facts, table(rows[1:]), as_json)


def _survey(group: registry.Registry) -> list[dict[str, str]]:
    plugins, found = group.plugins(), []
    claims = Counter(plugin.name for plugin in plugins)
    for plugin in plugins:
        state = "ok" if claims[plugin.name] == 1 else "clash"
        try:
            about = (getdoc(plugin.load()) or "").partition("\n")[0]
        except registry.PluginError as error:
            state, about = "broken", str(error)
        origin = {"name": plugin.name, "package": plugin.package, "version": plugin.version}
        found.append({**origin, "state": state, "about": about})
    return found
