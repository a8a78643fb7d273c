"""``multimode decompose``."""

from pathlib import Path
from typing import Any

import click

import multimode as mm
from multimode.cli import options
from multimode.cli.methods import MethodCommand
from multimode.cli.printing import examples, show
from multimode.cli.summaries import model_facts, model_lines
from multimode.models.export import SUFFIXES, check_export


@click.command(
    cls=MethodCommand,
    epilog=examples(
        "multimode decompose eem.mat --rank 3 --nonnegative -o model.npz --export factors.xlsx",
        "multimode decompose wind.nc --variable u --method tucker --error 0.01 -o model.npz",
        "multimode decompose sim.zarr --rank 16 --memory 2GB --checkpoint run.npz -o model.npz",
        "multimode decompose --method tt --help",
    ),
)
@options.files
@options.output("Save the model in this .npz file.", [".npz"])
@options.output("Write its factors to .csv, .xlsx, .mat or .nc.", SUFFIXES, name="export")
@options.as_json
@options.computing
@options.reading()
def command(
    files: tuple[str, ...],
    reading: dict[str, Any],
    method: str,
    settings: dict[str, Any],
    output: Path | None,
    export: Path | None,
    as_json: bool,
    **computing: Any,
) -> None:
    """Fit a decomposition to the tensor in FILE, or in several files joined along a mode."""
    if export:
        check_export(export)
    data = mm.open(files, **reading)
    model = mm.decompose(data, method, **settings, **computing)
    if output:
        model.save(output)
    if export:
        model.export(export, overwrite=True)
    facts = model_facts(model, data.nbytes) | {"output": output, "export": export}
    saved = {"saved": output or "no; -o model.npz would save it", "exported": export}
    show(facts, model_lines(model, data.nbytes) | saved, as_json)
