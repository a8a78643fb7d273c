"""Any model's arrays, with names for them and for their axes."""

from typing import Any, NamedTuple

import numpy as np

from multimode.models.base import Model
from multimode.support.types import Array


class Named(NamedTuple):
    """One array of a model. Each of its `axes` is a mode of the tensor, or else has a name."""

    name: str
    values: Array
    axes: tuple[int | str, ...]


def attributes(model: Model) -> dict[str, Any]:
    """The model's arrays and lists of arrays by name; `scale` and `offset` are its adjustments."""
    own = {name: value for name, value in model._own().items() if _holds_arrays(value)}
    for name in ("scale", "offset") if model.adjustments else ():
        own[name if name not in own else f"data_{name}"] = [
            getattr(step, name) for step in model.adjustments
        ]
    return own


def facts(model: Model) -> dict[str, Any]:
    """What kind of model it is, its plain attributes, and how well it fits."""
    plain = {k: v for k, v in model._own().items() if isinstance(v, str | int | float)}
    told = ("method", "relative_error", "stop_reason") if model.report else ()
    return {"kind": type(model).__name__, **plain, **{k: getattr(model.report, k) for k in told}}


def real_arrays(model: Model) -> list[Named]:
    """Each array by itself: ``factors_1`` for an item of a list, and complex ones in two parts."""
    found = []
    for attribute, value in attributes(model).items():
        listed = not isinstance(value, np.ndarray)
        for place, array in enumerate(value if listed else [value]):
            if array is None:
                continue
            name = f"{attribute}_{place}" if listed else attribute
            if any(array is part for step in model.adjustments for part in step):
                known = [mode if size > 1 else None for mode, size in enumerate(array.shape)]
            else:
                known = _axes(model, array, place if listed and len(value) == model.ndim else None)
            axes = tuple(f"{name}_axis{n}" if one is None else one for n, one in enumerate(known))
            parts = {"_real": array.real, "_imag": array.imag} if array.dtype.kind == "c" else None
            found += [Named(name + end, part, axes) for end, part in (parts or {"": array}).items()]
    return found


def _axes(model: Model, array: Array, mode: int | None) -> list[Any]:
    """The axes of `array`, where its shape shows them; it is a list's item for `mode`, if any."""
    ranks = np.ravel(model.rank).tolist()
    if mode is not None and array.ndim in (2, 3) and array.shape[-2] == model.shape[mode]:
        if array.ndim == 3:
            chained = ranks[mode : mode + 2] == [array.shape[0], array.shape[2]]
            return [f"bond_{mode}", mode, f"bond_{mode + 1}"] if chained else [None, mode, None]
        if ranks == [array.shape[1]]:
            return [mode, "component"]
        fits = len(ranks) == model.ndim and ranks[mode] == array.shape[1]
        return [mode, f"component_{mode}" if fits else None]
    if mode is None and list(array.shape) == ranks:
        return ["component"] if array.ndim == 1 else [f"component_{n}" for n in range(array.ndim)]
    return [_told_by_size(model, array, size) if mode is None else None for size in array.shape]


def _told_by_size(model: Model, array: Array, size: int) -> int | str | None:
    """What an axis of this `size` runs along, if only one thing has that size."""
    if array.shape.count(size) > 1 or [*model.shape, *np.ravel(model.rank)].count(size) != 1:
        return None
    if size in model.shape:
        return model.shape.index(size)
    return None if np.ndim(model.rank) else "component"


def _holds_arrays(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, np.ndarray) for item in items)
