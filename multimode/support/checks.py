"""Checks on the arguments that many functions share."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real

from multimode.support.text import suggestion


def check_count(name: str, value: object, least: int = 1) -> int:
    """`value` as a whole number of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        kind = ValueError if isinstance(value, float) else TypeError
        raise kind(f"{name}={value!r}: give a whole number, {least} or more.")
    if int(value) < least:
        raise ValueError(f"{name}={value}: give a whole number, {least} or more.")
    return int(value)


def check_nonnegative(name: str, value: object) -> float:
    """`value` as a finite number that is not negative."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name}={value!r}: give a number, 0 or more.")
    if not 0 <= float(value) < inf:
        raise ValueError(f"{name}={value}: give a finite number, 0 or more.")
    return float(value)


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown. {suggestion(str(value), choices)}")
