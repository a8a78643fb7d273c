"""A decomposition's options and help, made from its signature and docstring."""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cache
from types import SimpleNamespace
from typing import Any, get_type_hints

import click
from click.core import ParameterSource

from multimode import registry
from multimode.cli.errors import PARAMETERS, as_options
from multimode.cli.values import Typed, alternatives
from multimode.decompositions.fitting import fit
from multimode.decompositions.preparing import prepare
from multimode.models import archive

_FUNCTION = "multimode.function"
_VALUES = (
    "Separate several by commas, or give JSON. For an array or a model, name a file; "
    "FILE:VARIABLE picks one of its arrays."
)
_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Keyword(click.Option):
    """The option for one `parameter` of `function`. If it is given, it lands in ``settings``."""

    def __init__(
        self, function: Callable[..., Any], parameter: inspect.Parameter, flag: str
    ) -> None:
        self.function, self.parameter = function, parameter
        hint = _hint(function, parameter)
        members = alternatives(hint)
        how: dict[str, Any] = {"type": Typed(hint)}
        if members == [bool]:
            flag, how = f"{flag}/--no-{flag[2:]}", {}
        elif bool in members:  # a bare flag means True, as in --nonnegative beside --nonnegative 0
            how |= {"is_flag": False, "flag_value": "true", "metavar": f"[{how['type'].name}]"}
        super().__init__([flag], required=parameter.default is parameter.empty, **how)

    def collect(self, ctx: click.Context) -> dict[str, Any]:
        """Take this option out of the command's own arguments."""
        assert self.name
        value = ctx.params.pop(self.name, None)
        given = ctx.get_parameter_source(self.name) is ParameterSource.COMMANDLINE
        return {self.parameter.name: value} if given else {}

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        described = (
            one.description or ""
            for one in _docstring(self.function).params
            if self.parameter.name in re.split(r"[\s,]+", one.arg_name)
        )
        self.help = _prose(next(described, ""), ctx)
        default = self.parameter.default
        if isinstance(default, str | int | float) and default is not False:
            self.help += f"  [default: {default}]"
        return super().get_help_record(ctx)


class MethodCommand(click.Command):
    """A command with ``--method`` and that method's options: it is given `method` and `settings`.

    Attributes
    ----------
    without
        The keywords that get no option, because the command decides them itself.
    """

    without: tuple[str, ...] = ()

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.method = click.Option(
            ["--method"],
            default="cp",
            metavar="NAME",
            help="cp (the default), tucker, hosvd, tt, or a plugin's. With --help, its options.",
        )
        self.params.insert(0, self.method)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(PARAMETERS, [])]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # The method decides which options exist, so it is picked out first.
        scout = click.Command(None, params=[self.method], add_help_option=False)
        scouted = scout.make_context(
            None, list(args), ignore_unknown_options=True, resilient_parsing=True
        )
        name = scouted.params["method"] or str(self.method.default)
        ctx.meta[_FUNCTION] = function = registry.decompositions.load(name)
        ctx.meta[PARAMETERS] = keywords = list(self._keywords(ctx, name, function))
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:  # it may well be another method's
            own = ", ".join(one.opts[0] for one in keywords if one.function is function)
            remedy = f"The method {name} takes {own or 'no options'}; --method chooses another."
            ctx.fail(f"{error.format_message()}\n{remedy}")
        ctx.params["settings"] = {k: v for one in keywords for k, v in one.collect(ctx).items()}
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        # Or a Tucker model's core would pass for the file's one tensor.
        for file in () if ctx.params.get("variable") else ctx.params.get("files", ()):
            if archive.is_archive(file):
                raise ValueError(
                    f"{file} is a saved model, not data; reconstruct writes its tensor."
                )
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        function, keywords = ctx.meta[_FUNCTION], ctx.meta[PARAMETERS]
        about = _docstring(function)
        sections = {
            "Options of the method": [one for one in keywords if one.function is function],
            "Options of every method": [one for one in keywords if one.function is not function],
            "Other options": [p for p in super().get_params(ctx) if isinstance(p, click.Option)],
        }
        for title, options in sections.items():
            with formatter.section(title):
                if title == "Options of the method" and about.description:
                    formatter.write_text(_prose(about.description, ctx))
                    formatter.write_paragraph()
                records = [record for one in options if (record := one.get_help_record(ctx))]
                if records:
                    formatter.write_dl(records)
        with formatter.section("Values"):
            formatter.write_text(_VALUES)

    def _keywords(
        self, ctx: click.Context, name: str, function: Callable[..., Any]
    ) -> Iterator[Keyword]:
        fixed = super().get_params(ctx)
        taken = {spelled for one in fixed for spelled in (*one.opts, _flag(one.name or ""))}
        shared = {
            parameter.name: (owner, parameter)
            for owner in (prepare, fit)
            for parameter in inspect.signature(owner).parameters.values()
            if parameter.kind is parameter.KEYWORD_ONLY
        }
        _, *parameters = inspect.signature(function).parameters.values()
        own = [(function, p) for p in parameters if p.kind in _BY_KEYWORD and p.name not in shared]
        for owner, parameter in (*own, *shared.values()):
            if parameter.name not in ("backend", "progress", *self.without):
                flag = _flag(parameter.name)
                yield Keyword(
                    owner, parameter, _flag(f"{name}{flag[1:]}") if flag in taken else flag
                )


def _flag(name: str) -> str:
    """The option for a keyword; the last underscore of ``lambda_`` only serves Python."""
    return "--" + re.sub(r"\W|_", "-", name).strip("-")


def _hint(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty:
        return bool if isinstance(parameter.default, bool) else Any
    # One at a time, since another annotation may name what only a type checker imports.
    alone = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return get_type_hints(alone, getattr(inspect.unwrap(function), "__globals__", {}))["hint"]
    except NameError:
        return Any


@cache
def _docstring(function: Callable[..., Any]) -> Any:
    from docstring_parser import numpydoc

    return numpydoc.parse(inspect.getdoc(function) or "")


def _prose(text: str, ctx: click.Context) -> str:
    """A docstring's text for a terminal: `max_iter` becomes --max-iter, and other marks go."""
    options = ctx.command.get_params(ctx)
    flags = {one.name: max(one.opts, key=len) for one in options if isinstance(one, click.Option)}
    marked = re.sub(r"`+([^`]+)`+", lambda match: flags.get(match[1], match[1]), text)
    return as_options(marked, options)
