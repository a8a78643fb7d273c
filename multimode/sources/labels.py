"""Names for a tensor's modes and for the positions along them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral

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
