"""The options that commands share. Each decorator hands its command finished values.

Nothing here imports NumPy until a command runs, which keeps ``--help`` quick.
"""

import csv
import glob
import os
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from multimode.support.files import check_output

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]

CONNECT_SECONDS = 10


def names(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[str] | None:
    """An option's callback for names that are separated by commas, and quoted if they have one."""
    if text is None:
        return None
    listed = csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True)
    return [name.strip() for name in next(listed)]


def mode(text: str) -> int | str:
    """A mode's number, or else its name."""
    return int(text) if text.removeprefix("-").isdecimal() else text


def _coords(ctx: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if (listed := names(ctx, parameter, text)) is None:
        return None
    pairs = (item.rpartition("=") for item in listed)
    return {mode(key) if key else at: name for at, (key, _, name) in enumerate(pairs) if name}


_READING: dict[str, dict[str, Any]] = {
    "variable": {
        "metavar": "NAME",
        "help": "Which array of the file to take; of a long table, the column of values.",
    },
    "dims": {
        "metavar": "A,B,...",
        "callback": names,
        "help": "Names for the modes; of a long table, the columns of labels.",
    },
    "coords": {
        "metavar": "MODE=NAME,...",
        "callback": _coords,
        "help": "Vectors in the file that label modes, as in 1=EmAx,2=ExAx.",
    },
    "columns": {
        "metavar": "A,B,...",
        "callback": names,
        "help": "Read these columns of a table as a matrix, not in long form.",
    },
    "join": {"metavar": "MODE", "type": mode, "help": "The mode along which to join files."},
    "combine": {
        "metavar": "HOW",
        "help": "Merge repeated cells by their mean, sum, min, max, first or last.",
    },
    "absent": {
        "metavar": "fill|missing",
        "help": "What the chunks or cells are that a file leaves out.",
    },
    "sheet": {"metavar": "NAME", "help": "Which sheet of a workbook to read."},
    "decimal": {"metavar": "MARK", "help": "A table's decimal mark, where that is open."},
    "dayfirst": {"default": None, "help": "Whether 01/02/2024 is in February."},
    "encoding": {"metavar": "NAME", "help": "That of a text file which is not UTF-8."},
}

files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
"""Gives `files`, for `multimode.open`: paths, patterns or URLs."""

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def reading(*, without: Sequence[str] = ()) -> Decorator:
    """Gives `reading`: those keyword arguments of `multimode.open` that the user has set."""
    offered = [name for name in _READING if name not in without]

    def gather(given: dict[str, Any]) -> None:
        given["reading"] = {name: got for name in offered if (got := given.pop(name)) is not None}

    flags = {name: f"--{name}" for name in offered} | {"dayfirst": "--dayfirst/--no-dayfirst"}
    return _combined(gather, *(click.option(flags[name], **_READING[name]) for name in offered))


def computing(callback: Callback) -> Callback:
    """Gives `backend` and `progress`, as every fit takes them."""

    def gather(given: dict[str, Any]) -> None:
        dask = {name: given.pop(name) for name in ("memory", "scheduler", "scratch")}
        if asked := [name for name, value in dask.items() if value is not None]:
            if given["backend"] not in ("auto", "dask"):
                raise click.UsageError(
                    f"--{asked[0]} needs --backend dask, not {given['backend']}."
                )
            given["backend"] = _dask(**dask)

    return _combined(
        gather,
        click.option(
            "--backend",
            default="auto",
            metavar="NAME",
            help="auto (the default), numpy, dask, tensorly[:ENGINE[:DEVICE]], or a plugin's.",
        ),
        click.option(
            "--memory",
            metavar="SIZE",
            help="The most memory to add to each process, such as 2GB. Implies dask.",
        ),
        click.option(
            "--scheduler",
            metavar="ADDRESS",
            help="Run on the Dask cluster with this scheduler. Implies dask.",
        ),
        click.option(
            "--scratch",
            metavar="FOLDER",
            type=click.Path(exists=True, file_okay=False, writable=True),
            help="Where to spill what does not fit in memory. Implies dask.",
        ),
        click.option(
            "--progress/--no-progress",
            default=None,
            help="Show progress on standard error; by default for long work in a terminal.",
        ),
    )(callback)


def output(
    description: str, suffixes: Sequence[str] = (), *, required: bool = False, name: str = "output"
) -> Decorator:
    """Gives `output`: None, or a path with one of `suffixes` that may be written and replaced.

    A further output takes another `name`, and obeys the first one's ``--overwrite``.
    """
    first = name == "output"

    def gather(given: dict[str, Any]) -> None:
        if first:
            del given["overwrite"]
        if (path := given[name]) is None:
            return
        if suffixes and path.suffix.lower() not in suffixes:
            raise click.UsageError(f"Cannot write {path}: end its name in {' or '.join(suffixes)}.")
        if path.exists() and any(map(path.samefile, _inputs(given))):
            raise click.UsageError(f"Cannot write {path}: it is the data. Choose another name.")
        try:
            check_output(path, overwrite=click.get_current_context().params["overwrite"])
        except FileExistsError:
            raise FileExistsError(
                f"{path} exists; choose another name, or add --overwrite."
            ) from None

    flags = ["-o", "--output"] if first else [f"--{name.replace('_', '-')}"]
    kind = click.Path(readable=False, path_type=Path)
    path = click.option(*flags, type=kind, required=required, help=description)
    overwrite = click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
    return _combined(gather, path, overwrite) if first else _combined(gather, path)


def _inputs(given: dict[str, Any]) -> Iterator[str]:
    """The data files that a command reads. A model or a checkpoint may well be replaced."""
    named = [*given.get("files", ()), given.get("x_file"), given.get("y_file")]
    named += [value for key, value in given.get("settings", {}).items() if key != "checkpoint"]
    for value in named:
        if isinstance(text := getattr(value, "name", value), str):  # an opened file has its name
            text = os.path.expanduser(text)
            yield from [text] if os.path.exists(text) else glob.iglob(text, recursive=True)


def _combined(gather: Callable[[dict[str, Any]], None], *options: Decorator) -> Decorator:
    """A decorator that adds `options`, and lets `gather` change what the command is given."""

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def gathering(**given: Any) -> Any:
            gather(given)
            return callback(**given)

        decorated: Callback = gathering
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _dask(memory: str | None, scheduler: str | None, scratch: str | None) -> Any:
    from multimode.backends.dask_backend import DaskBackend

    return DaskBackend(None if scheduler is None else _connect(scheduler), memory, scratch=scratch)


def _connect(address: str) -> Any:
    """A client of the scheduler at `address`, which is closed when the command ends."""
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except OSError as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}.") from error
    click.get_current_context().call_on_close(client.close)
    if not client.nthreads():
        click.echo(f"Waiting for a first worker to join {address}.", err=True)
    return client
