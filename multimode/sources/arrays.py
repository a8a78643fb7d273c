"""Arrays that are already in memory."""

from math import prod
from typing import Any

import numpy as np

from multimode.sources.base import Source
from multimode.sources.labels import Labels
from multimode.support.types import Array, Block, Ranges, Shape


def library_of(array: Any) -> str:
    """The top-level package that defines an array's type, found without importing it."""
    packages = [kind.__module__.partition(".")[0] for kind in type(array).__mro__]
    known = ("numpy", "torch", "jax", "jaxlib", "cupy", "dask", "xarray", "zarr", "h5py", "pandas")
    return next((package for package in packages if package in known), packages[0])


class ArraySource(Source):
    """A NumPy array. Blocks are views of it, except that a masked array's become NaN-filled."""

    resident = True

    def __init__(self, array: Array, labels: Labels | None = None, name: str = "the array") -> None:
        self.masked = _is_masked(array)
        self.array = array if self.masked else np.asarray(array)
        dtype = np.float64 if self.masked and array.dtype.kind in "biu" else array.dtype
        layout = None
        if not array.flags.c_contiguous:
            layout = sorted(range(array.ndim), key=lambda mode: -abs(array.strides[mode]))
        super().__init__(array.shape, dtype, name=name, layout=layout, labels=labels)

    def read(self, ranges: Ranges) -> Array:
        block = self.array[ranges or ...]
        return np.ma.filled(block.astype(self.dtype), np.nan) if self.masked else block

    def read_bytes(self, extents: Shape) -> int:
        return 2 * prod(extents) * self.dtype.itemsize if self.masked else 0


class ForeignSource(Source):
    """A tensor of another array library, which stays on its device."""

    resident = True

    def __init__(self, array: Any) -> None:
        self.library = library_of(array)
        self.array = array.detach() if self.library == "torch" else array
        dtype = str(array.dtype).rpartition(".")[2].replace("bfloat16", "float32")
        super().__init__(array.shape, dtype, name=f"the {self.library} tensor")

    def read(self, ranges: Ranges) -> Block:
        return self.array[(*ranges, ...)]


def unmasked(array: Any) -> Array:
    """`array` as a plain NumPy array, with NaN where it was masked."""
    return np.asarray(ArraySource(array) if _is_masked(array) else array)


def _is_masked(array: Any) -> bool:
    return type(array) is not np.ndarray and bool(np.ma.is_masked(array))  # np.ma loads slowly
