"""``multimode report``."""

from pathlib import Path
from typing import Any

import click

import multimode as mm
from multimode.cli import options
from multimode.cli.printing import examples, show


@click.command(
    epilog=examples(
        "multimode report model.npz -o model.html",
        "multimode report model.npz wind.nc --variable u -o model.html",
    )
)
@click.argument("model")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@options.output("The .html file to write.", [".html", ".htm"], required=True)
@click.option("--mask", metavar="FILE", help="An array that is true where a cell is observed.")
@click.option(
    "--samples",
    default="0",
    show_default=True,
    metavar="MODE",
    type=options.mode,
    help="The mode in which to look for outliers.",
)
@click.option("--title", help="The page's heading; by default, the name of MODEL.")
@options.as_json
@options.computing
@options.reading()
def command(
    model: str,
    files: tuple[str, ...],
    reading: dict[str, Any],
    output: Path,
    title: str | None,
    as_json: bool,
    progress: bool | None,
    **how: Any,
) -> None:
    """Write one self-contained HTML page about the saved MODEL.

    Given the data in FILE, the page also shows each slice's errors and the outliers.
    """
    from multimode.cli.summaries import load_decomposition
    from multimode.cli.values import named_file

    fitted = load_decomposition(model)
    data = mm.open(files, **reading) if files else None
    if found := named_file(how["mask"] or ""):
        how["mask"] = mm.open(*found)
    mm.write_report(fitted, output, data, title=title or Path(model).name, overwrite=True, **how)
    show({"output": output}, f"Wrote {output}", as_json)
