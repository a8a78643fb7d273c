"""Sorting a call's arguments into those that every fit takes and a decomposition's own."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from inspect import Signature, signature
from typing import Any

import numpy as np

from multimode.decompositions.preparing import prepare
from multimode.support.checks import check_count
from multimode.support.text import suggestion

_signature: Callable[[Callable[..., Any]], Signature] = cache(signature)


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `options` that `prepare` takes, and the others."""
    names = _signature(prepare).parameters
    shared = {key: value for key, value in options.items() if key in names}
    return shared, {key: value for key, value in options.items() if key not in shared}


def bind(
    name: str,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    random_state: Any,
) -> dict[str, Any]:
    """All the arguments for `function` by name, with a whole number as any seed."""
    own = _signature(function)
    names = list(own.parameters)[1:]
    for key in options.keys() - names:
        shared = [*list(_signature(prepare).parameters)[2:], "checkpoint", "random_state"]
        raise TypeError(f"{name} has no option {key!r}. {suggestion(key, {*names, *shared})}")
    seed = as_seed(random_state)
    seeded = {"random_state": seed} if "random_state" in names else {}
    try:
        bound = own.bind(None, *arguments, **options, **seeded)
    except TypeError as error:
        raise TypeError(f"{name}: {error}.") from None
    bound.apply_defaults()
    return {key: bound.arguments[key] for key in names}


def as_seed(random_state: Any) -> int:
    """A whole number from a seed, from one of NumPy's generators, or at random for None."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4))
    return check_count("random_state", random_state, 0)
