"""``multimode rank``."""

from pathlib import Path
from typing import Any

import click

import multimode as mm
from multimode.cli import options
from multimode.cli.methods import MethodCommand
from multimode.cli.printing import examples, show


class RankCommand(MethodCommand):
    without = ("rank", "error", "init", "checkpoint")


def _ranks(ctx: click.Context, parameter: click.Parameter, text: str) -> list[Any]:
    """Numbers, spans such as 1-6, and a rank for each mode such as 4x3x2, between commas."""
    ranks: list[Any] = []
    try:
        for item in text.split(","):
            if "x" in item:
                ranks.append(tuple(map(int, item.split("x"))))
            else:
                first, last = item.split("-") if "-" in item else (item, item)
                span = range(int(first), int(last) + 1)
                ranks += range(span[0], span[-1] + 1)
    except (ValueError, IndexError):
        raise click.BadParameter(f"{text}: write such as 1-6, 2,4,8 or 4x3x2,6x4x2.") from None
    return ranks


@click.command(
    cls=RankCommand,
    epilog=examples(
        "multimode rank eem.mat --ranks 1-6 --nonnegative -o model.npz --report ranks.html",
        "multimode rank cube.zarr --method tucker --ranks 8,16,32x32x8 --memory 2GB",
    ),
)
@options.files
@click.option(
    "--ranks",
    default="1-8",
    show_default=True,
    metavar="LIST",
    callback=_ranks,
    help="The ranks to try: 1-6, or 2,4,8, or one for each mode as in 4x3x2,6x4x2.",
)
@click.option(
    "--samples",
    default="0",
    show_default=True,
    metavar="MODE",
    type=options.mode,
    help="The mode that is split in halves.",
)
@click.option(
    "--restarts", default=2, show_default=True, help="Random starts of CP beside the usual one."
)
@options.output("Save the recommended model in this .npz file.", [".npz"])
@options.output("Write a page about the choice to this .html file.", [".html"], name="report")
@options.as_json
@options.computing
@options.reading()
def command(
    files: tuple[str, ...],
    reading: dict[str, Any],
    settings: dict[str, Any],
    output: Path | None,
    report: Path | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Fit the tensor in FILE at several ranks, judge the fits, and recommend one."""
    data = mm.open(files, **reading)
    found = mm.select_rank(data, **settings, **how)
    if output:
        found.model.save(output)
    facts = {"rank": found.rank, "reason": found.reason, "table": found.table}
    show(facts | {"output": output, "report": report}, str(found), as_json)
    if report:
        shared = {
            "samples": how["samples"],
            "backend": how["backend"],
            "mask": settings.get("mask"),
        }
        mm.write_report(found, report, data, title=Path(files[0]).name, overwrite=True, **shared)
