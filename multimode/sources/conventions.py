"""The CF conventions: packed values, markers of missing cells, and time axes.

netCDF defined them, and HDF5 files and xarray's Zarr stores carry the same attributes.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from multimode.sources.base import Source
from multimode.sources.labels import coarsest
from multimode.support.optional import require
from multimode.support.types import Array, Ranges, Shape

Attributes = Mapping[str, Any]

DEFAULT_FLOAT_FILL = 9.969209968386869e36
"""What netCDF leaves in a floating-point cell that was never written."""

_NANOSECONDS = re.compile(r"nanoseconds since ((?:1[7-9]|2[01])\d\d-\d\d-\d\d(?:[ T][\d:.]+)?)")
"""A unit that cftime lacks, from an origin that ``datetime64[ns]`` can hold."""


class Packing:
    """How values of type `stored` become the numbers that they stand for."""

    def __init__(self, stored: Any, attributes: Attributes) -> None:
        signed = np.dtype(stored)
        unsigned = signed.kind == "i" and text(attributes.get("_Unsigned", "")).lower() == "true"
        self.stored = np.dtype(signed.str.replace("i", "u")) if unsigned else signed

        def numbers(*keys: str) -> list[Any]:
            found = [value for key in keys for value in np.ravel(attributes.get(key, ()))]
            return [value for value in map(_number, found) if value == value]

        def as_stored(values: Iterable[Any]) -> list[Any]:
            if unsigned:
                return [
                    value + 256**signed.itemsize if value < 0 else value
                    for value in map(int, values)
                ]
            with np.errstate(over="ignore"):  # 1e20 as a double is not 1e20 as a single
                return [signed.type(value) if signed.kind == "f" else value for value in values]

        scale, offset = numbers("scale_factor")[:1], numbers("add_offset")[:1]
        self.scale, self.offset = (*scale, 1)[0], (*offset, 0)[0]
        markers = numbers("_FillValue", "missing_value")
        # A single's -99.9 also marks cells that were written as the double -99.9.
        markers += [float(str(value)) for value in markers if isinstance(value, np.float32)]
        self.missing = list(set(as_stored(markers)))
        low, high = numbers("valid_range", "valid_min")[:1], numbers("valid_range")[1:2]
        high = high or numbers("valid_max")[:1]
        # Many packed files give their range as floats, in unpacked units, against the convention.
        packed = signed.kind in "iu" and (self.scale != 1 or self.offset != 0)
        if packed and any(np.asarray(end).dtype.kind == "f" for end in low + high):
            low = high = []
        self.low, self.high = as_stored(low), as_stored(high)
        self.changes = bool(self.missing or low or high or self.scale != 1 or self.offset != 0)
        self.dtype: np.dtype[Any] = self.stored
        if self.changes:
            exact = packed or signed.kind in "fc"
            self.dtype = np.result_type(
                self.stored, *scale, *offset, np.float32 if exact else float
            )

    def unpack(self, stored: Array) -> Array:
        """The values of a block that was just read, and that may be overwritten."""
        stored = np.asarray(stored.view(self.stored.newbyteorder(stored.dtype.byteorder)))
        if not self.changes:
            return stored
        values: Array = stored.astype(self.dtype, copy=not stored.flags.writeable)
        tests = ((np.equal, self.missing), (np.less, self.low), (np.greater, self.high))
        for test, bounds in tests:
            for bound in bounds:
                if (missing := test(stored, bound)).any():
                    np.copyto(values, np.nan, where=missing)
        if self.scale != 1:
            values *= self.scale
        if self.offset != 0:
            values += self.offset
        return values


def _number(attribute: Any) -> Any:
    """An attribute's number, which some programs write as text; NaN if it has none."""
    if np.asarray(attribute).dtype.kind in "iufc":
        return attribute
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text(attribute))
    return np.nan


class UnpackedSource(Source):
    """Another source's values, unpacked and with NaN for its markers of missing cells."""

    def __init__(self, stored: Source, packing: Packing) -> None:
        self.stored, self.packing = stored, packing
        super().__init__(
            stored.shape,
            packing.dtype,
            name=stored.name,
            chunks=stored.chunks,
            layout=stored.layout,
            labels=stored.labels,
        )

    def read(self, ranges: Ranges) -> Array:
        return self.packing.unpack(self.stored.read(ranges))

    def read_bytes(self, extents: Shape) -> int:
        cast = self.dtype.itemsize * (self.dtype != self.stored.dtype)
        return self.stored.read_bytes(extents) + prod(extents) * (cast + 2)  # and two masks


def unpacked(stored: Source, attributes: Attributes) -> Source:
    """`stored` as its `attributes` say to read it. Its blocks must not be views of shared data."""
    packing = Packing(stored.dtype, attributes)
    plain = not packing.changes and packing.dtype == stored.dtype
    return stored if plain else UnpackedSource(stored, packing)


def coordinate(values: Array, attributes: Attributes) -> Array:
    """A coordinate variable's values; times become dates, or text in a model calendar."""
    if values.dtype.kind not in "iuf":
        return values
    packing = {key: attributes[key] for key in ("scale_factor", "add_offset") if key in attributes}
    values = Packing(values.dtype, packing).unpack(values)
    units, calendar = (
        text(attributes.get("units", "")),
        text(attributes.get("calendar", "standard")),
    )
    real = "gregorian" in calendar.lower() or calendar.lower() == "standard"
    if real and values.dtype.kind == "i" and (origin := _NANOSECONDS.fullmatch(units)):
        with suppress(ValueError, OverflowError):
            return coarsest(np.datetime64(origin[1], "ns") + values.astype("timedelta64[ns]"))
    if " since " in units and np.isfinite(values).all():
        cftime = require("cftime", "Reading a time axis")
        with suppress(ValueError, OverflowError):  # "months since" is no fixed span of time
            dates = cftime.num2date(values, units, calendar, only_use_cftime_datetimes=False)
            texts = np.array([date.isoformat() for date in np.ravel(dates)])
            return coarsest(texts.astype("datetime64[us]")) if real else texts
    return values


def described_by(attributes: Iterable[Attributes]) -> set[str]:
    """The names of the variables that these attributes point to as coordinates, bounds or flags."""
    keys = ("bounds", "climatology", "coordinates", "ancillary_variables", "cell_measures")
    return {name for own in attributes for key in keys for name in text(own.get(key, "")).split()}


def text(attribute: Any) -> str:
    """An attribute as a string."""
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)
