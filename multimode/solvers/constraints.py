"""From constraints as users write them, to plain data, and from that to update rules."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from multimode.backends import Tensor, as_tensors
from multimode.solvers.columns import ByColumn, NonNegative, Smooth, Sparse, Unimodal
from multimode.solvers.linalg import double
from multimode.solvers.rules import Fixed, Orthogonal, Ridge, Rule
from multimode.solvers.weighting import check_coordinates
from multimode.support.checks import check_choice, check_nonnegative
from multimode.support.types import Array

Constraints = dict[int, dict[str, Any]]
"""For each constrained mode, each name with True, a penalty's strength, or the fixed factor."""

PENALTIES = ("ridge", "l1", "smooth")
NAMES = ("nonnegative", "unimodal", "orthogonal", "fixed", *PENALTIES)

POSITIVE = frozenset({"nonnegative", "unimodal"})
"""The constraints that keep a factor from being negative."""

_CLASHES = {
    "fixed": set(NAMES) - {"fixed"},
    "orthogonal": {"nonnegative", "unimodal", "l1", "smooth"},
    "unimodal": {"l1"},
}


def parse(constraints: Any, nonnegative: bool, tensor: Tensor, rank: int) -> Constraints:
    """The options of `cp` as plain data, checked against the `tensor` and the `rank`."""
    check_flag("nonnegative", nonnegative)
    found: Constraints = {mode: {} for mode in range(tensor.ndim)}
    for key, entry in _by_mode(constraints):
        if isinstance(key, str) and re.fullmatch(r"-?\d+", key):
            key = int(key)
        for mode in found if key is None else [tensor.labels.mode(key, tensor.ndim)]:
            found[mode] |= _named(entry)
    for mode, named in found.items():
        if nonnegative and "fixed" not in named:
            named["nonnegative"] = True
        _check(mode, named, tensor, rank)
        if "fixed" in named:
            named["fixed"] = _fixed_factor(mode, named["fixed"], tensor, rank)
    if all("fixed" in named for named in found.values()):
        raise ValueError("constraints fixes every mode, which leaves nothing to fit; free one.")
    return {mode: named for mode, named in found.items() if named}


def rule_for(named: Mapping[str, Any]) -> Rule:
    """The update rule for one mode's constraints."""
    if "fixed" in named:
        return Fixed(named["fixed"])
    shape: ByColumn | None = None
    if "l1" in named:
        shape = Sparse(named["l1"], "nonnegative" in named)
    elif POSITIVE & named.keys():
        shape = Unimodal() if "unimodal" in named else NonNegative()
    if "smooth" in named:
        shape = Smooth(named["smooth"], shape)
    rule = shape or (Orthogonal() if "orthogonal" in named else Rule())
    return Ridge(named["ridge"], rule) if "ridge" in named else rule


def check_flag(name: str, value: object) -> None:
    """Refuse a `value` that is not True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}={value!r:.60}: give True or False.")


def _by_mode(constraints: Any) -> list[tuple[Any, Any]]:
    """Pairs of a mode, or None for all, and what is asked of it."""
    if constraints is None:
        return []
    if isinstance(constraints, Mapping):
        return list(constraints.items())
    if isinstance(constraints, str):
        pattern = re.compile(r"(?:\s*([^:=]*?)\s*:)?(.*)", re.DOTALL)
        parts = (pattern.match(part) for part in constraints.split(";"))
        return [(part[1], part[2]) for part in parts if part]
    raise TypeError(
        f"constraints={constraints!r:.60}: give a dict such as {{0: 'nonnegative'}}, or text such "
        "as '0: nonnegative; 1: unimodal, smooth=0.1'."
    )


def _named(entry: Any) -> dict[str, Any]:
    """One mode's entry as names and values: from text, a dict, or a list of these."""
    if isinstance(entry, str):
        terms = [term.partition("=") for term in entry.split(",") if term.strip()]
        entry = {name.strip(): value.strip() if equals else True for name, equals, value in terms}
    if isinstance(entry, Mapping):
        values = {name: _value(name, value) for name, value in entry.items()}
        return {name: v for name, v in values.items() if v}
    if entry is None or isinstance(entry, Sequence):
        return {name: value for item in entry or () for name, value in _named(item).items()}
    raise TypeError(
        f"constraints holds {entry!r:.60}; give a name like 'nonnegative', or {{'fixed': factor}}."
    )


def _value(name: str, value: Any) -> Any:
    check_choice("constraints", name, NAMES)
    if name == "fixed":
        if isinstance(value, bool):
            raise ValueError("'fixed' needs its factor: give {'fixed': factor}, or 'fixed=FILE'.")
        return as_tensors(value)[0]
    if name not in PENALTIES:
        check_flag(name, value)
        return bool(value)
    if value is True or (isinstance(value, str) and not re.fullmatch(_NUMBER, value)):
        raise ValueError(
            f"The penalty {name!r} needs a number as its strength, as in '{name}=0.1'."
        )
    return check_nonnegative(name, float(value) if isinstance(value, str) else value)


_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def _check(mode: int, named: dict[str, Any], tensor: Tensor, rank: int) -> None:
    size = tensor.shape[mode]
    for name in named:
        if clashing := sorted(_CLASHES.get(name, set()) & named.keys()):
            raise ValueError(
                f"Mode {mode} cannot be both {name!r} and {clashing[0]!r}; drop one of them."
            )
        if name in POSITIVE and tensor.dtype.kind == "c":
            raise ValueError(f"X is complex, so mode {mode} cannot be {name}; fit abs(X) instead.")
    if "orthogonal" in named and size < rank:
        raise ValueError(
            f"Mode {mode} has size {size}, so it cannot have rank={rank} orthogonal columns."
        )
    if "smooth" in named and size < 3:
        raise ValueError(f"Mode {mode} has size {size}, but 'smooth' needs 3 positions or more.")


def _fixed_factor(mode: int, given: Tensor, tensor: Tensor, rank: int) -> Array:
    subject, factor = f"The fixed factor of mode {mode}", np.array(double(given.to_numpy()))
    if factor.shape != (shape := (tensor.shape[mode], rank)):
        raise ValueError(
            f"{subject} has shape {factor.shape}; give {shape}, the size and the rank."
        )
    if not (np.isfinite(factor).all() and factor.any(axis=0).all()):
        raise ValueError(f"{subject} holds NaN, infinity or a column of zeros; replace those.")
    if factor.dtype.kind == "c" and tensor.dtype.kind != "c":
        raise ValueError(f"{subject} is complex but X is real; make X complex too.")
    others = [dim for at, dim in enumerate(tensor.labels.dims or ()) if at != mode]
    check_coordinates(f"{subject} and X", given.labels, tensor.labels, others)
    return factor
