"""What the text in a table's cells means: numbers, dates, or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from multimode.sources.labels import coarsest
from multimode.support.optional import require
from multimode.support.types import Array

Column = Any
"""An Arrow array."""

MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "missing", "<na>", "#n/a", "#na"),
    *("-", "--", "–", "—", ".", "?"),
)
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_YEAR_LAST = re.compile(r"(\d\d?([-/])\d\d?\2(\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|(\d\d\.){2}\d\d)\b")
_OTHER_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?/(19|20)\d\d$|(?=.*\d{{4}}|\d+-\w+-\d).*({_MONTH})", re.I
)
_PERHAPS_YEAR_FIRST = re.compile(r"\d\d-(0\d|1[0-2])-([0-2]\d|3[01])\b")
_YEARS_AHEAD = 10
"""A year of two digits that would lie further in the future is one of the century before."""


def number_pattern(decimal: str) -> str:
    """The spellings of a number with this decimal mark, thousands separators included."""
    group = "[, ']" if decimal == "." else "[. ']"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return rf"^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_ANY_NUMBER = re.compile("|".join(map(number_pattern, ".,")), re.I)
_ADORNED = re.compile(r"\W{0,3}\d[\d.,]*(\W{0,3}| \D{1,6})")


def looks_numeric(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    return bool(_ANY_NUMBER.match(text))


def looks_measured(text: str) -> bool:
    """Whether `text` is a number, perhaps with signs round it: ``(1.5)``, ``<0.1``, ``12 %``."""
    return looks_numeric(text) or bool(_ADORNED.fullmatch(text))


def clean(text: str) -> str:
    """`text` without the differences that nobody sees: padding and the encoding of accents."""
    text = unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b").strip())
    quoted = len(text) > 1 and text[0] == text[-1] == '"'  # as left by a space before the quote
    return text[1:-1] if quoted else text


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def plain(column: Column) -> Column:
    """Text made ready to parse: lower case, ASCII digits and signs, and null where missing."""
    if not pc.all(pc.string_is_ascii(column)).as_py():
        column = pc.utf8_normalize(column, "NFKC")
        column = pc.replace_substring(pc.replace_substring(column, "−", "-"), "’", "'")
    column = pc.ascii_lower(pc.ascii_trim(column, ' \t\r\n"'))
    return pc.if_else(pc.is_in(column, pa.array(MISSING, column.type)), None, column)


def decimal_votes(column: Column) -> tuple[int, int]:
    """How many of the `plain` cells are numbers only with a point, and only with a comma."""
    point, comma = (pc.match_substring_regex(column, number_pattern(mark)) for mark in ".,")
    return _count(pc.and_not(point, comma)), _count(pc.and_not(comma, point))


def to_floats(column: Column, decimal: str) -> tuple[Array, Array]:
    """The `plain` cells as floats, NaN where there is none, and which cells are other text."""
    valid = pc.match_substring_regex(column, number_pattern(decimal))
    column = pc.if_else(valid, column, None)
    for separator in " '" + ("," if decimal == "." else "."):
        column = pc.replace_substring(column, separator, "")
    if decimal == ",":
        column = pc.replace_substring(column, ",", ".")
    return to_numpy(column.cast(pa.float64())), ~to_numpy(valid.fill_null(True))


def to_numpy(column: Column) -> Array:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def to_dates(texts: Sequence[str], dayfirst: bool | None, where: str) -> Array | None:
    """`texts` as ``datetime64``, or None unless each is a date. Zoned times become UTC."""
    if not all(_YEAR_LAST.match(text) or _OTHER_DATE.match(text) for text in texts):
        return None
    orders = (True, False) if dayfirst is None else (dayfirst,)
    readings = [dates for order in orders if (dates := _read_dates(texts, order))]
    if not readings:
        if all(_parse_date(text, True) or _parse_date(text, False) for text in texts):
            raise ValueError(
                f"{where}: no one order of day and month fits all the dates"
                f"{'' if dayfirst is None else f' with dayfirst={dayfirst}'}. "
                "Write them as 2024-01-31."
            )
        return None
    if dayfirst is None and all(map(_PERHAPS_YEAR_FIRST.match, texts)):
        raise ValueError(
            f"{where}: {texts[0]!r} may start with its year. If so, write the years in full; "
            "if not, give dayfirst=True or dayfirst=False."
        )
    for text, one, other in zip(texts, readings[0], readings[-1], strict=True):
        if one != other:
            raise ValueError(
                f"{where}: {text!r} is {one:%d %B} or {other:%d %B}. "
                "Give dayfirst=True or dayfirst=False."
            )
    return coarsest(np.array(readings[0], "datetime64[us]"))


def _read_dates(texts: Sequence[str], dayfirst: bool) -> list[Any]:
    dates = [_parse_date(text, dayfirst) for text in texts]
    return dates if all(dates) else []


def _parse_date(text: str, dayfirst: bool) -> datetime | None:
    try:
        date = _as_written(text, dayfirst)
        return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
    except (ValueError, ArithmeticError):
        return None


def _as_written(text: str, dayfirst: bool) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    parser = require("dateutil.parser", "Reading dates", package="python-dateutil")
    year_last = bool(_YEAR_LAST.match(text))
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)", "", text)  # dateutil takes GMT+2 for two hours behind
    date: datetime = parser.parse(text, dayfirst=dayfirst and year_last, default=datetime(1, 1, 1))
    # dateutil swaps day and month unasked when the order that it was given does not fit.
    if year_last and int(re.split(r"\D", text)[0]) != (date.day if dayfirst else date.month):
        raise ValueError(text)
    if str(date.year) not in text and date.year > datetime.now(UTC).year + _YEARS_AHEAD:
        return date.replace(year=date.year - 100)
    return date


def _count(flags: Column) -> int:
    return int(pc.sum(flags).as_py() or 0)
