"""What every model offers, given its arrays and a way to decode a block."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import asdict, dataclass, field, fields
from math import prod
from typing import Any, ClassVar, NamedTuple, NoReturn, Self, dataclass_transform

import numpy as np

from multimode.backends import BackendLike
from multimode.models import archive
from multimode.models.indexing import lengths, split_index
from multimode.models.report import Report
from multimode.sources import Labels
from multimode.support.files import StrPath
from multimode.support.memory import check_fits
from multimode.support.text import format_shape
from multimode.support.types import Array, Ranges, Shape, full_ranges


class Adjustment(NamedTuple):
    """One step from decoded values back to the data's: multiply by `scale`, then add `offset`.

    Both have the model's order and broadcast to its shape. NaN marks cells that are unknown.
    """

    scale: Array
    offset: Array

    def apply(self, values: Array, ranges: Ranges) -> Array:
        scale, offset = (
            array[
                tuple(s if n > 1 else slice(None) for s, n in zip(ranges, array.shape, strict=True))
            ]
            for array in self
        )
        return np.asarray(values * scale + offset, values.dtype)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class _Fields:
    """Makes each subclass a dataclass, so that declaring its arrays is all that it takes."""

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False)(cls)


class Model(_Fields, ABC):
    """A tensor held as a few small arrays.

    A subclass declares those as annotated attributes (arrays, lists of arrays, or plain values),
    and defines `shape`, `rank` and `decode`. Its constructor, slicing, saving and the rest follow.

    Attributes
    ----------
    report
        How the model was fitted; None if it was built by hand.
    labels
        The names of the modes and their coordinates.
    adjustments
        What undoes the preprocessing of the data, in the order in which it is applied.
    """

    kinds: ClassVar[dict[tuple[str, str], type[Model]]] = {}
    """Every subclass that has been imported, by its top-level module and its name."""

    report: Report | None = field(default=None, kw_only=True)
    labels: Labels = field(default_factory=Labels, kw_only=True)
    adjustments: tuple[Adjustment, ...] = field(default=(), kw_only=True)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        key = cls.__module__.partition(".")[0], cls.__name__
        # To unpickle a notebook's class, cloudpickle first makes an empty one of the same name.
        if key not in Model.kinds or vars(cls).keys() & {"decode", "__annotations__"}:
            Model.kinds[key] = cls

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """The shape of the tensor."""

    @property
    @abstractmethod
    def rank(self) -> int | Shape:
        """The rank, in this kind of model's own sense."""

    @abstractmethod
    def decode(self, ranges: Ranges) -> Array:
        """The values at `ranges`: one slice for each mode, which may have a step."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dims(self) -> tuple[str, ...] | None:
        """The names of the modes, if the data had any."""
        return self.labels.dims

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(np.float32, *{a.dtype for a in self.arrays() if a.dtype.kind in "fc"})

    @property
    def n_parameters(self) -> int:
        """How many numbers the model's arrays hold."""
        return sum(array.size for array in self.arrays())

    @property
    def nbytes(self) -> int:
        """The size of all that reconstruction needs."""
        adjusting = [array for step in self.adjustments for array in step]
        return sum(array.nbytes for array in (*self.arrays(), *adjusting))

    def arrays(self) -> list[Array]:
        """The arrays among the attributes that the constructor takes by position."""
        found: list[Array] = []
        for declared in fields(self):
            if not declared.kw_only:
                _map_arrays(found.append, getattr(self, declared.name))
        return found

    def replace(self, **changes: Any) -> Self:
        """A copy with other attributes, which shares the remaining arrays."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def with_precision(self, dtype: np.dtype[Any]) -> Self:
        """This model with its real and complex arrays in the precision of `dtype`."""
        real = np.finfo(dtype).dtype
        types = {"f": real, "c": np.result_type(real, np.complex64)}

        def cast(array: Array) -> Array:
            return np.asarray(array, types.get(array.dtype.kind))

        return self.replace(**_map_arrays(cast, self._own()))

    def scaled(self, factor: float) -> Self:
        """This model with its decoded values times a positive `factor`."""
        cell = (1,) * self.ndim
        step = Adjustment(np.full(cell, factor), np.zeros(cell))
        return self.replace(adjustments=(step, *self.adjustments))

    def values(self, ranges: Ranges) -> Array:
        """`decode`, in the units of the data."""
        values = self.decode(ranges)
        for step in self.adjustments:
            values = step.apply(values, ranges)
        return values

    def __getitem__(self, key: Any) -> Any:
        """NumPy's indexing, which decodes only what it is asked for."""
        ranges, within = split_index(key, self.shape)
        shape = lengths(ranges)
        check_fits(shape, self.dtype, "Take a smaller slice, or use to_dask().")
        return (self.values(ranges) if prod(shape) else np.empty(shape, self.dtype))[within]

    def to_dense(self) -> Array:
        """The whole tensor, unless it cannot fit in memory."""
        check_fits(self.shape, self.dtype, "Take a slice, or use to_dask().")
        return self.values(full_ranges(self.shape))

    def to_dask(self, chunks: Any = "auto") -> Any:
        """The tensor as a lazy Dask array."""
        from multimode.models.writing import to_dask

        return to_dask(self, chunks)

    def reconstruct(
        self,
        path: StrPath,
        index: Any = ...,
        *,
        backend: BackendLike = "auto",
        overwrite: bool = False,
        progress: bool | None = None,
    ) -> None:
        """Write the tensor, or ``self[index]``, to a .npy file or a .zarr store, block by block."""
        from multimode.models.writing import reconstruct

        reconstruct(self, path, index, backend=backend, overwrite=overwrite, progress=progress)

    def to_xarray(self) -> Any:
        """The tensor as an `xarray.DataArray` with its dims and coordinates."""
        from multimode.models.labelled import to_xarray

        return to_xarray(self)

    def factor(self, mode: int | str) -> Any:
        """The factor of `mode` as an `xarray.DataArray`, with that mode's coordinates."""
        from multimode.models.labelled import factor

        return factor(self, mode)

    def sel(self, indexers: Any = None, /, *, method: str | None = None, **labels: Any) -> Any:
        """The values at the given labels, as ``to_xarray().sel`` would; only they are decoded."""
        from multimode.models.labelled import sel

        return sel(self, {**(indexers or {}), **labels}, method)

    def plot(self, kind: str = "factors") -> Any:
        """A Matplotlib figure of the "factors", the "singular_values" or the "convergence"."""
        from multimode.models.labelled import plot

        return plot(self, kind)

    def impute(self, X: Any, *, mask: Any = None, backend: BackendLike = "auto") -> Any:
        """`X` with its missing cells taken from the model."""
        from multimode.models.scoring import impute

        return impute(self, X, mask, backend)

    def errors(
        self, X: Any, mode: int | str = 0, *, mask: Any = None, backend: BackendLike = "auto"
    ) -> Any:
        """The `relative` and the `largest` error of each slice of `X` along `mode`."""
        from multimode.models.scoring import errors

        return errors(self, X, mode, mask, backend)

    def transform(
        self, X: Any, mode: int | str = 0, *, mask: Any = None, backend: BackendLike = "auto"
    ) -> Array:
        """The rows of `mode`'s factor that best fit new samples `X`, under its constraints."""
        from multimode.models.scoring import transform

        return transform(self, X, mode, mask, backend)

    def export(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the model's arrays and labels as .csv, .xlsx, .mat or .nc, by the suffix."""
        from multimode.models.export import export

        export(self, path, overwrite=overwrite)

    def save(self, path: StrPath) -> None:
        """Write the model to a .npz file that `load` reads, replacing it in one step."""
        archive.write(path, archive.describe(self, self.content()))

    def content(self) -> dict[str, Any]:
        """What `save` writes."""
        return {
            **self._own(),
            "report": self.report and asdict(self.report),
            "labels": {"dims": self.labels.dims, "coords": dict(self.labels.coords)},
            "adjustments": self.adjustments,
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        """The inverse of `content`."""
        shared: dict[str, Any] = {
            "report": content["report"] and Report(**content["report"]),
            "labels": Labels(**content["labels"]),
            "adjustments": tuple(Adjustment(*step) for step in content["adjustments"]),
        }
        return cls(**content | shared)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_dense(), dtype)

    def __iter__(self) -> NoReturn:
        names = ", ".join(f"m.{declared.name}" for declared in fields(self) if not declared.kw_only)
        raise TypeError(f"A model does not unpack; use {names}, or m.to_tensorly().")

    def __repr__(self) -> str:
        modes = format_shape(self.shape) if self.ndim <= 12 else f"{self.ndim} modes"
        modes += f" ({', '.join(self.dims)})" if self.dims else ""
        rank = f"rank {self.rank}" if self.ndim <= 12 else f"rank up to {np.max(self.rank)}"
        facts = [modes, rank, str(self.dtype), f"{self.n_parameters} parameters"]
        if self.report:
            facts.append(f"relative error {self.report.relative_error:.4g}")
            facts += [] if self.report.converged else [f"stopped by {self.report.stop_reason}"]
        return f"<{type(self).__name__}: {', '.join(facts)}>"

    def _own(self) -> dict[str, Any]:
        shared = {declared.name for declared in fields(Model)}
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in shared}


def _map_arrays(function: Callable[[Array], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _map_arrays(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_arrays(function, item) for item in value)
    return function(value) if isinstance(value, np.ndarray) else value
