"""The command line. Each command is a module with a click `command`, imported when it is run."""

from importlib import import_module
from typing import Any

import click

from multimode.cli.errors import explained
from multimode.cli.printing import examples
from multimode.support.text import suggestion

COMMANDS = {
    "info": ("info", "Describe a data file or a saved model."),
    "decompose": ("decompose", "Fit CP, Tucker, a tensor train or a plugin's model."),
    "rank": ("rank", "Choose a rank."),
    "regress": ("regress", "Fit a reduced-rank regression."),
    "plan": ("plan", "Show the backend, memory and reads that a fit would take."),
    "reconstruct": ("reconstruct", "Write a model's tensor, or a slice, to .npy or Zarr."),
    "export": ("export", "Write a model's factors to CSV, xlsx, MATLAB or netCDF."),
    "report": ("report", "Write an HTML page about a model."),
    "list": ("listing", "List the decompositions and backends that are installed."),
}
"""Each command's module and summary, so that listing the commands imports none of them."""


class Commands(click.Group):
    """Imports only the command that is run, and turns its errors and warnings into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:  # a shell is completing the name
                return None
            ctx.fail(f"No such command {cmd_name!r}. {suggestion(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"{__name__}.{COMMANDS[cmd_name][0]}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, ctx.obj, rest = super().resolve_command(ctx, args)
        return name, ctx.obj, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        with explained(ctx):
            return super().invoke(ctx)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "multimode info data.mat",
        "multimode decompose data.mat --rank 3 -o model.npz",
        "multimode export model.npz -o factors.xlsx",
        "multimode decompose --method tucker --help",
    ),
)
@click.option("--traceback", is_flag=True, help="Show where in the code an error arose.")
@click.version_option(package_name="multimode", message="%(prog)s %(version)s")
def main(traceback: bool) -> None:
    """Tensor decompositions and reduced-rank regression, from your own files."""
