"""``multimode export``."""

from pathlib import Path

import click

from multimode.cli import options
from multimode.cli.printing import examples, show
from multimode.cli.summaries import load_decomposition
from multimode.models.export import SUFFIXES


@click.command(
    epilog=examples(
        "multimode export model.npz -o factors.xlsx",
        "multimode export model.npz -o model.mat --overwrite",
    )
)
@click.argument("model", metavar="MODEL")
@options.output("The .csv, .xlsx, .mat or .nc file to write.", SUFFIXES, required=True)
@options.as_json
def command(model: str, output: Path, as_json: bool) -> None:
    """Write a saved model's arrays and labels for other programs."""
    load_decomposition(model).export(output, overwrite=True)
    show({"output": output}, {"exported": output}, as_json)
