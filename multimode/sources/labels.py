"""Names for a tensor's modes and for the positions along them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from multimode.support.text import suggestion
from multimode.support.types import Array


@dataclass(frozen=True, eq=False)
class Labels:
    """The names of the modes, and coordinates for some of them.

    Attributes
    ----------
    dims
        One name per mode, or None for a tensor without names.
    coords
        For a name in `dims`, one label per position: numbers, ``datetime64`` or a string
        dtype, never Python objects, so that they can be saved without pickle.
    """

    dims: tuple[str, ...] | None = None
    coords: Mapping[str, Array] = field(default_factory=dict)

    def mode(self, mode: int | str, ndim: int) -> int:
        """The index, from 0, of a mode given by name or by a number that may be negative."""
        if isinstance(mode, str):
            if self.dims is None:
                raise ValueError(f"mode={mode!r}: the modes have no names; give a number.")
            if mode not in self.dims:
                raise ValueError(f"No mode is named {mode!r}. {suggestion(mode, self.dims)}")
            return self.dims.index(mode)
        if not isinstance(mode, Integral) or isinstance(mode, bool):
            raise TypeError(f"mode={mode!r}: give a whole number or a mode's name.")
        if not -ndim <= mode < ndim:
            raise ValueError(f"mode={mode} is out of range for a tensor with {ndim} modes.")
        return int(mode) % ndim


def as_coordinate(values: Any) -> Array:
    """`values` in a dtype that `Labels.coords` allows: bytes and objects become text."""
    array = np.asarray(values)
    if array.dtype.kind in "biufcmMU":
        return array.astype(array.dtype.newbyteorder("="))
    texts = [
        value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value in array.ravel()
    ]
    return np.array(texts, dtype=str).reshape(array.shape)


def natural_key(text: str) -> tuple[list[Any], str]:
    """A sort key under which ``s2`` comes before ``s10``."""
    parts = re.split(r"([0-9]{1,100})", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def coarsest(dates: Array) -> Array:
    """`dates` in days or seconds if that loses nothing, so that they print as people wrote them."""
    rounded = (dates.astype(f"datetime64[{unit}]") for unit in "Ds")
    return next((short for short in rounded if (short == dates).all()), dates)
