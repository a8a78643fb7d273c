"""Reading an option's text as the type that a function's annotation asks for."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
import numpy as np

from multimode import api, sources
from multimode.models import Model, archive

_WORDS = {"true": True, "false": False, "none": None}
_PLAIN = {int: "INTEGER", float: "NUMBER", complex: "NUMBER", str: "TEXT"}


class _Mismatch(Exception):
    """The text is not of the type that was tried."""


class Typed(click.ParamType[Any]):
    """The values of the annotation `hint`."""

    def __init__(self, hint: Any) -> None:
        self.hint = hint
        self.name = _spelling(hint)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return _parse(value, self.hint) if isinstance(value, str) else value
        except _Mismatch:
            self.fail(f"{value!r} is not of the form {self.name}.", param, ctx)
        except json.JSONDecodeError as error:
            self.fail(f"{value!r} is not valid JSON: {error}.", param, ctx)


def alternatives(hint: Any) -> list[Any]:
    """The members of a union other than None, or else `hint` alone."""
    if get_origin(hint) is Annotated:
        return alternatives(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [one for member in get_args(hint) for one in alternatives(member)]
    return [] if hint is NoneType else [hint]


def _is(hint: Any, *kinds: type) -> bool:
    origin = get_origin(hint) or hint
    return isinstance(origin, type) and issubclass(origin, kinds)


def _parse(text: str, hint: Any) -> Any:
    if text.lower() == "none" and NoneType in get_args(hint):
        return None
    members = alternatives(hint)
    if any(_is(member, os.PathLike) for member in members):
        return text if str in members else Path(text)
    # From the strictest to the loosest: any text is a str, and any one item is also a list.
    for member in sorted(members, key=lambda member: _looseness(member, text)):
        with suppress(_Mismatch):
            return _parse_as(text, member)
    raise _Mismatch


def _looseness(hint: Any, text: str) -> int:
    if hint is str:
        return 5 if "," in text or "=" in text or named_file(text) else 2
    if hint in (bool, int) or get_origin(hint) is Literal:
        return 0
    return 1 if hint in _PLAIN else 3 if _is(hint, Mapping, np.ndarray, Model) else 4


def _parse_as(text: str, hint: Any) -> Any:
    inner = get_args(hint)
    if get_origin(hint) is Literal:
        return _one_of({str(choice): choice for choice in inner}, text)
    if hint is bool:
        return _one_of({"true": True, "false": False}, text.lower())
    if hint in _PLAIN:
        try:
            return hint(text)
        except ValueError:
            raise _Mismatch from None
    if _is(hint, np.ndarray):
        if isinstance(value := _parse(text, Any), str):
            raise _Mismatch
        return np.asarray(value)
    if text.startswith(("[", "{")):
        return json.loads(text, object_hook=lambda pairs: {_guess(k): pairs[k] for k in pairs})
    if _is(hint, Mapping):
        return _mapping(text, *inner or (Any, Any))
    if _is(hint, Model):
        if not named_file(text):
            raise _Mismatch
        return api.load(text)
    if _is(hint, Iterable):
        # Several types are those of a tuple's items, which may differ.
        item = inner[0] if len(set(inner) - {...}) == 1 else Any
        items = [_parse(part.strip(), item) for part in text.split(",")]
        return tuple(items) if _is(hint, tuple) else items
    return _guess(text)


def _one_of(choices: Mapping[str, Any], text: str) -> Any:
    if text not in choices:
        raise _Mismatch
    return choices[text]


def _mapping(text: str, key_hint: Any, value_hint: Any) -> dict[Any, Any]:
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise _Mismatch
    return {_parse(k.strip(), key_hint): _parse(v.strip(), value_hint) for k, _, v in pairs}


def _guess(text: str) -> Any:
    """`text` as whatever it looks like: a model, data, one number or several, or text."""
    if found := named_file(text):
        path, variable = found
        saved = os.path.isfile(path) and archive.is_archive(path)
        return api.load(path) if saved else sources.open(path, variable)
    for kind in (int, float):
        with suppress(ValueError):
            return [kind(part) for part in text.split(",")] if "," in text else kind(text)
    return _WORDS.get(text.lower(), text)


def named_file(text: str) -> tuple[str, str | None] | None:
    """The file and variable in FILE or FILE:VARIABLE. A bare word is never taken for a file."""
    before, _, after = text.rpartition(":")
    for path, variable in ((text, None), (before, after)):
        if os.path.splitext(path.rstrip("/"))[1] and os.path.exists(path):
            return path, variable
    return None


def _spelling(hint: Any) -> str:
    """How help shows the values of `hint`."""
    members = alternatives(hint)
    if any(_is(member, os.PathLike) for member in members):
        return "FILE"
    forms = dict.fromkeys(_form(member) for member in members if member is not bool)
    listed = [form.removesuffix(",...") for form in forms if form.endswith(",...")]
    if "VALUE" in listed:  # one item is a list too, so it needs no mention
        listed += _PLAIN.values()
    return "|".join(form for form in forms if form not in listed) or "true|false"


def _form(hint: Any) -> str:
    inner = get_args(hint)
    if get_origin(hint) is Literal:
        return "|".join(map(str, inner))
    if hint in _PLAIN:
        return _PLAIN[hint]
    if _is(hint, np.ndarray, Model):
        return "FILE"
    if _is(hint, Mapping):
        return "KEY=VALUE,..."
    if _is(hint, Iterable):
        forms = {
            _form(member) for item in inner if item is not ... for member in alternatives(item)
        }
        return f"{forms.pop() if len(forms) == 1 else 'VALUE'},..."
    return "VALUE"
