"""``multimode plan``."""

from dataclasses import asdict
from typing import Any

import click

import multimode as mm
from multimode.cli import options
from multimode.cli.methods import MethodCommand
from multimode.cli.printing import examples, show


class PlanCommand(MethodCommand):
    without = ("checkpoint",)


@click.command(
    cls=PlanCommand,
    epilog=examples(
        "multimode plan sim.zarr --rank 16 --memory 2GB",
        "multimode plan 'days/*.nc' --variable u --method tucker --error 0.01 --json",
    ),
)
@options.files
@options.as_json
@options.computing
@options.reading()
def command(
    files: tuple[str, ...],
    reading: dict[str, Any],
    method: str,
    settings: dict[str, Any],
    as_json: bool,
    **computing: Any,
) -> None:
    """Show how decompose would run: the backend and why, blocks, memory and reads.

    Nothing is fitted.
    """
    plan = mm.plan(mm.open(files, **reading), method, **settings, **computing)
    show(asdict(plan), str(plan), as_json)
