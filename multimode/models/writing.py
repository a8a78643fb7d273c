"""A model's tensor, decoded block by block into a Dask array, a .npy file or a Zarr store."""

import errno
import shutil
from abc import abstractmethod
from io import BytesIO
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from multimode.backends import Backend, BackendLike, Kernel, Tensor, as_tensors
from multimode.backends.views import Call
from multimode.models.base import Model
from multimode.models.indexing import split_index
from multimode.sources import Labels, RawSource, Source, regular_chunks
from multimode.support.files import StrPath, check_output, replacing
from multimode.support.text import format_bytes
from multimode.support.types import Array, Block, Ranges, Shape

SUFFIXES = (".npy", ".zarr")


def to_dask(model: Model, chunks: Any = "auto") -> Any:
    """`model`'s tensor as a Dask array, whose graph holds the model once."""
    import dask.array

    meta = np.empty((0,) * model.ndim, model.dtype)
    return dask.array.from_array(model, chunks, name=False, fancy=False, meta=meta)


def reconstruct(
    model: Model,
    path: StrPath,
    index: Any = ...,
    *,
    backend: BackendLike = "auto",
    overwrite: bool = False,
    progress: bool | None = None,
) -> None:
    """Write ``model[index]`` to `path`, where it appears only once it is complete.

    Until then it is a hidden draft without its header, which no reader takes for an array.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"Cannot write {path}: end its name in {' or '.join(SUFFIXES)}.")
    check_output(path, overwrite=overwrite)
    source = Decoded(model, index)
    (tensor,) = as_tensors(source, backend=backend, progress=progress)
    tensor.monitor.title = "reconstruct"
    with replacing(path) as draft:
        if source.nbytes > (free := shutil.disk_usage(draft.parent).free):
            sizes = f"{format_bytes(source.nbytes)}, and its disk has {format_bytes(free)} free"
            raise OSError(errno.ENOSPC, f"it would take {sizes}")
        (_write_npy if suffix == ".npy" else _write_zarr)(source, tensor, draft)
        if not overwrite and Path(path).exists():
            raise FileExistsError(errno.EEXIST, "something else wrote it in the meantime")


class Decoded(Source):
    """``model[index]``, for an `index` of whole numbers and slices."""

    def __init__(self, model: Model, index: Any = ...) -> None:
        keys = index if isinstance(index, tuple) else (index,)
        if not all(key is ... or isinstance(key, slice | Integral) for key in keys):
            raise TypeError(f"index={index!r:.80}: give whole numbers and slices only.")
        self.model = model
        self.picked: list[range | int] = [
            range(span.start, span.stop, span.step or 1)[key]
            for span, key in zip(*split_index(keys, model.shape), strict=True)
        ]
        kept = {mode: one for mode, one in enumerate(self.picked) if isinstance(one, range)}
        if empty := [mode for mode, positions in kept.items() if not positions]:
            size = model.shape[empty[0]]
            raise ValueError(f"The slice takes nothing of mode {empty[0]}, whose size is {size}.")
        labels = Labels(model.dims and tuple(model.dims[mode] for mode in kept))
        super().__init__([*map(len, kept.values())], model.dtype, name="the model", labels=labels)

    def read(self, ranges: Ranges) -> Array:
        spans = iter(ranges)
        key = (_slice(one[next(spans)]) if isinstance(one, range) else one for one in self.picked)
        return np.asarray(self.model[tuple(key)], self.dtype)

    def read_bytes(self, extents: Shape) -> int:
        # Decoding multiplies two halves that are each `rank` wide, and may copy parts of cores.
        rank, size = int(np.max(self.model.rank)), prod(extents)
        halves = min(prod(extents[:at]) + prod(extents[at:]) for at in range(len(extents) + 1))
        cores = min(sum(one.size for one in self.model.arrays() if one.ndim > 2), rank * size)
        copies = 4 if self.model.adjustments else 2
        return (copies * size + 2 * rank * halves + cores) * self.dtype.itemsize


class _Write(Kernel):
    """Stores each block in the `draft`, from whichever thread or worker has decoded it."""

    def __init__(self, draft: Path) -> None:
        self.draft = draft

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> int:
        if not self.draft.exists():  # or Zarr would start a second store on the worker's own disk
            raise FileNotFoundError(errno.ENOENT, "a worker cannot see its folder, as each must")
        self.store(ranges, np.asarray(ops.to_numpy(block), order="C"))
        return 0

    def workspace(self, extents: Shape) -> int:
        return 2 * prod(extents)

    @abstractmethod
    def store(self, ranges: Ranges, values: Array) -> None: ...


class _WriteRuns(_Write):
    def __init__(self, draft: Path, target: RawSource) -> None:
        super().__init__(draft)
        self.target = target

    def store(self, ranges: Ranges, values: Array) -> None:
        # Not through a memory map, whose pages count as resident and which a full disk kills.
        positions = self.target.runs(ranges)
        with self.draft.open("r+b") as file:
            for position, run in zip(positions, values.reshape(len(positions), -1), strict=True):
                file.seek(position)
                file.write(run.view(np.uint8).data)


class _WriteChunks(_Write):
    array: Any

    def store(self, ranges: Ranges, values: Array) -> None:
        self.array[ranges] = values


def _write_npy(source: Source, tensor: Tensor, draft: Path) -> None:
    described = {"descr": source.dtype.str, "fortran_order": False, "shape": source.shape}
    np.lib.format.write_array_header_1_0(header := BytesIO(), described)
    with draft.open("wb") as file:
        file.truncate(header.tell() + source.nbytes)
        target = RawSource(draft, source.shape, source.dtype, header.tell(), fortran=False)
        tensor.reduce(_WriteRuns(draft, target))
        file.write(header.getvalue())


def _write_zarr(source: Source, tensor: Tensor, draft: Path) -> None:
    import zarr

    # Chunks are as large as the budget allows a block to be, so that no two tasks share one.
    kernel = _WriteChunks(draft)
    chunk = tensor.backend.blocking(Call(kernel, [tensor.view])).block_shape
    source.chunks = regular_chunks(source.shape, chunk)
    kernel.array = zarr.create_array(
        draft,
        shape=source.shape,
        dtype=source.dtype,
        chunks=chunk,
        compressors=None,  # computed floats hardly compress
        dimension_names=source.labels.dims,
        config={"write_empty_chunks": True},
    )
    withheld = (draft / "zarr.json").rename(draft / "withheld")
    tensor.reduce(kernel)
    withheld.rename(draft / "zarr.json")


def _slice(positions: range) -> slice:
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)
