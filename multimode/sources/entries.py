"""Tensors that are stored as a list of entries, or as factors, and read as dense blocks."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource
from multimode.sources.base import Source
from multimode.sources.limits import DamagedFileError, check_expanded
from multimode.sources.options import Options
from multimode.support.text import format_shape
from multimode.support.types import Array, Ranges, Shape, extents, full_ranges

_BATCH = 2**14


class SparseSource(Source):
    """Values at `subscripts`, of shape (entries, modes) and counted from `base`; zero elsewhere."""

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        subscripts: Array,
        values: Array,
        options: Options,
        base: int = 0,
    ) -> None:
        check_expanded(name, shape)
        super().__init__(shape, _inexact(values), name=name)
        flat = np.zeros(len(subscripts), np.intp)
        for column, size in zip(subscripts.T, self.shape, strict=True):
            with np.errstate(invalid="ignore"):
                indices = column.astype(np.intp)
            if (wrong := (indices != column) | (indices < base) | (indices >= size + base)).any():
                entry = int(wrong.argmax())
                raise DamagedFileError(
                    f"{name}: entry {entry + 1} is at {_spell(subscripts[entry])}, which is no "
                    f"cell of a {format_shape(shape)} tensor whose indices start at {base}."
                )
            flat *= size
            flat += indices
            flat -= base
        if options.combine is None and (repeat := first_repeat(flat, prod(shape))):
            raise ValueError(
                f"{name}: entries {repeat[0] + 1} and {repeat[1] + 1} are both at "
                f"{_spell(subscripts[repeat[0]])}. Remove one, or say how to combine repeats: "
                "combine='sum'."
            )
        self.flat, self.values = combine_entries(flat, values.astype(self.dtype), options.combine)
        self.fill = np.nan if options.absent == "missing" else 0

    def read(self, ranges: Ranges) -> Array:
        shape = extents(ranges)
        block = np.full(shape, self.fill, self.dtype) if self.fill else np.zeros(shape, self.dtype)
        if ranges == full_ranges(self.shape):
            block.ravel()[self.flat] = self.values
        elif block.size:
            corners = tuple((span.start, span.stop - 1) for span in ranges)
            first, last = np.ravel_multi_index(corners, self.shape).tolist()
            start, stop = self.flat.searchsorted([first, last + 1])
            for at in range(start, stop, _BATCH):
                batch = slice(at, min(at + _BATCH, stop))
                places = np.array(np.unravel_index(self.flat[batch], self.shape)).T
                places -= [span.start for span in ranges]
                inside = ((places >= 0) & (places < shape)).all(axis=1)
                block[tuple(places[inside].T)] = self.values[batch][inside]
        return block

    def read_bytes(self, extents: Shape) -> int:
        return super().read_bytes(extents) + min(_BATCH, self.flat.size) * 32 * (self.ndim + 1)


class FactoredSource(Source):
    """One factor matrix a mode, joined by CP weights (a vector) or by a Tucker core."""

    def __init__(self, name: str, core: Array, factors: Sequence[Array]) -> None:
        ranks = core.shape * len(factors) if core.ndim == 1 else core.shape
        if not factors or tuple(factor.shape[1:] for factor in factors) != tuple(zip(ranks)):
            raise DamagedFileError(f"{name}: its factor matrices do not fit its weights or core.")
        shape = [len(factor) for factor in factors]
        check_expanded(name, shape)
        super().__init__(shape, _inexact(core, *factors), name=name)
        self.core, self.factors = core.astype(self.dtype), factors

    def read(self, ranges: Ranges) -> Array:
        block = self.core
        *leading, last = parts = [f[span] for f, span in zip(self.factors, ranges, strict=True)]
        if block.ndim == 1:
            for part in leading:
                block = block[..., None, :] * part
            return np.tensordot(block, last, (-1, 1))
        for part in parts:
            block = np.tensordot(block, part, (0, 1))
        return block

    def read_bytes(self, extents: Shape) -> int:
        if self.core.ndim == 1:
            largest = prod(extents[:-1]) * max(self.core.size, extents[-1])
        else:
            largest = prod(map(max, extents, self.core.shape))
        return 3 * largest * self.dtype.itemsize


def from_scipy(matrix: Any, name: str = "the sparse array") -> Source:
    """A SciPy sparse array, in which repeated entries add up."""
    entries = matrix.tocoo()
    subscripts = np.stack(entries.coords, axis=1)
    return SparseSource(name, entries.shape, subscripts, entries.data, Options(combine="sum"))


def from_pyttb(tensor: Any) -> Source:
    """A dense, sparse, Kruskal or Tucker tensor of pyttb."""
    name = f"the {type(tensor).__name__}"
    if hasattr(tensor, "subs"):
        subscripts = tensor.subs.reshape(-1, len(tensor.shape))
        return SparseSource(name, tensor.shape, subscripts, tensor.vals.ravel(), Options("sum"))
    if hasattr(tensor, "factor_matrices"):
        core = tensor.weights if hasattr(tensor, "weights") else tensor.core.double()
        return FactoredSource(name, core, tensor.factor_matrices)
    return ArraySource(tensor.data if hasattr(tensor, "data") else tensor.double(), name=name)


def first_repeat(flat: Array, cells: int) -> tuple[int, int] | None:
    """Two entries with the same position among `cells`, or None if all differ."""
    if cells <= 64 * flat.size:  # marking is much faster than sorting
        seen = np.zeros(cells, bool)
        seen[flat] = True
        if np.count_nonzero(seen) == flat.size:
            return None
    ordered = np.sort(flat)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not repeated.size:
        return None
    first, second = np.flatnonzero(flat == repeated[0])[:2]
    return int(first), int(second)


def combine_entries(flat: Array, values: Array, how: str | None) -> tuple[Array, Array]:
    """The distinct positions in order, each with one value. Missing values are passed over."""
    if (flat[1:] < flat[:-1]).any():
        order = flat.argsort(kind="stable" if how else None)
        flat, values = flat[order], values[order]
    if how is None or not flat.size:
        return flat, values
    starts = np.flatnonzero(np.diff(flat, prepend=-1))
    observed = ~np.isnan(values)
    counts = np.add.reduceat(observed, starts, dtype=np.intp)
    if how in ("first", "last"):
        ends = counts.cumsum()
        merged = np.append(values[observed], 0)[ends - counts if how == "first" else ends - 1]
    elif how in ("min", "max"):
        merged = (np.fmin if how == "min" else np.fmax).reduceat(values, starts)
    else:
        merged = np.add.reduceat(np.where(observed, values, 0), starts)
        merged = merged / counts.clip(1) if how == "mean" else merged
    return flat[starts], np.where(counts, merged, np.nan).astype(values.dtype)


def _inexact(*arrays: Array) -> np.dtype[np.generic]:
    return np.result_type(*(array.dtype for array in arrays), 1.0)


def _spell(subscript: Array) -> str:
    return f"({', '.join(f'{index:.15g}' for index in subscript)})"
