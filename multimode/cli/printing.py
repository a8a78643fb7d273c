"""Results on standard output: aligned lines for people, JSON for programs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Any

import click


def examples(*lines: str) -> str:
    """A command's `epilog`, which click will not reflow."""
    return "\n".join(["\b", "Examples:", *(f"  {line}" for line in lines)])


def show(facts: Any, text: str | Mapping[str, object], as_json: bool) -> None:
    """Print `facts` as JSON, or else `text`; a mapping as aligned lines, without its Nones.

    A list in the mapping takes a line for each item.
    """
    if as_json:
        click.echo(json.dumps(_plain(facts), indent=2, allow_nan=False))
    elif isinstance(text, str):
        click.echo(text)
    else:
        rows = (
            ("" if place else key, item)
            for key, value in text.items()
            for place, item in enumerate(value if isinstance(value, list) else [value])
        )
        click.echo(table(row for row in rows if row[1] is not None))


def table(rows: Iterable[Sequence[object]]) -> str:
    """Rows of equal length as aligned columns."""
    cells = [[_printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _printable(text: str) -> str:
    """`text` with control characters spelled out, so that a label cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _plain(value: Any) -> Any:
    """`value` in JSON's types. JSON has no NaN or infinity, so those become null."""
    if hasattr(value, "dtype"):
        if value.dtype.kind == "f" and value.dtype.itemsize < 8:
            value = value.astype(str).astype(float)  # widening alone would add false digits
        return _plain((value.astype(str) if value.dtype.kind in "mM" else value).tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
