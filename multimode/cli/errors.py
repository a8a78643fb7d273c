"""Errors and warnings as one message each, in the words of the command line."""

import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

MISTAKES = (ValueError, TypeError, IndexError, OSError, ImportError, MemoryError, RuntimeError)
"""What the library raises for input that it refuses. Anything else keeps its traceback."""

INTERRUPTED = 130

PARAMETERS = "multimode.parameters"
"""The key in `Context.meta` under which a command leaves the options that it made at run time."""


@contextmanager
def explained(ctx: click.Context) -> Iterator[None]:
    """Show what goes wrong inside as messages. `ctx.obj` is the command, once that is known."""

    def reword(message: object) -> str:
        declared = ctx.obj.params if ctx.obj else []
        return as_options(str(message), [*declared, *ctx.meta.get(PARAMETERS, [])])

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        click.echo(f"Warning: {reword(message)}", err=True)

    with warnings.catch_warnings(), _terminating_gently():
        warnings.showwarning = show_warning
        try:
            yield
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise  # click's own business, although they are of the kinds below
        except MISTAKES as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(reword(_message(error))) from error


def as_options(message: str, parameters: list[click.Parameter]) -> str:
    """`message` with Python's ``max_iter=5`` spelled as ``--max-iter 5``, for these options."""
    options = {one.name: one for one in parameters if isinstance(one, click.Option)}

    def respell(match: re.Match[str]) -> str:
        name, truth, value_follows = match.groups()
        if (option := options.get(name)) is None:
            return match[0]
        flag = max(option.opts, key=len)
        if option.is_flag and truth:
            return flag if truth == "True" else "".join(option.secondary_opts) or match[0]
        return f"{flag} {truth or ''}" if truth or value_follows else flag

    def with_commas(match: re.Match[str]) -> str:
        listed = match[2].replace("'", "").replace(", ", ",")
        return f"{match[1]}={listed}" if match[1] in options else match[0]

    message = re.sub(r"([a-z_]+)=\[((?:'[\w.*-]*'(?:, )?)+)\]", with_commas, message)
    # Only at the start of a word, so that a path such as runs/rank=3 is left as it is.
    return re.sub(r"(?<![^\s(])([a-z_]+)=(True|False)?(?=([^\s.,;)])?)", respell, message)


@contextmanager
def _terminating_gently() -> Iterator[None]:
    """Take SIGTERM, with which batch systems end a job, for Ctrl-C, so that drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _message(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__
