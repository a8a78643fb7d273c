"""What a file may declare, and how a file that cannot be read is reported."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod

from multimode.support.files import ReadError, StrPath
from multimode.support.memory import ALWAYS_FITS, TooLargeError, available_memory
from multimode.support.text import format_bytes, format_shape

MAX_ORDER = 32
MAX_BYTES = 10**15
MAX_CHUNKS = 10**7
MAX_EXPANDED_CELLS = 10**10
"""For a tensor stored as entries or as factors, every cell of which a fit will visit."""


class DamagedFileError(ReadError, ValueError):
    """A file is truncated, corrupt or not of the format that it claims."""


@contextmanager
def reading(name: StrPath) -> Iterator[None]:
    """Report whatever a format's library raises as a `ReadError` that names the file."""
    try:
        yield
    except (ReadError, MemoryError, ImportError):
        raise
    except (FileNotFoundError, PermissionError, BlockingIOError, ConnectionError) as error:
        raise ReadError(f"Cannot read {name}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise DamagedFileError(
            f"Cannot read {name}: its text is not {getattr(error, 'encoding', 'valid')}. Save it "
            "as UTF-8 or, for a table, give encoding=, such as cp1252 or utf-16."
        ) from error
    except Exception as error:  # codecs and parsers raise every kind there is
        cause = str(error).strip().rstrip(".") or type(error).__name__
        if "://" in str(name):  # the network is the likelier cause
            raise ReadError(f"Cannot read {name}: {cause}.") from error
        raise DamagedFileError(
            f"Cannot read {name}: it is damaged, truncated or of another format ({cause})."
        ) from error


def check_length(path: StrPath, needed: int, found: int) -> None:
    """Refuse a file of `found` bytes whose contents reach to byte `needed`."""
    if needed > found:
        lacking = format_bytes(needed - found)
        raise DamagedFileError(f"{path} is truncated: its last {lacking} are missing.")


def check_declared(name: StrPath, shape: Sequence[int], itemsize: int = 8) -> None:
    """Refuse a shape past the limits of every format."""
    if len(shape) > MAX_ORDER:
        raise ValueError(f"{name} declares {len(shape)} modes; the limit is {MAX_ORDER}.")
    if min(shape, default=0) < 0:
        raise DamagedFileError(f"{name} declares a negative size: {format_shape(shape)}.")
    if (size := prod(max(length, 1) for length in shape) * itemsize) > MAX_BYTES:
        raise ValueError(
            f"{name} declares {format_shape(shape)} values, which is {format_bytes(size)}; "
            f"the limit is {format_bytes(MAX_BYTES)}."
        )


def check_chunks(name: StrPath, shape: Sequence[int], chunk: Sequence[int]) -> int:
    """The number of chunks, unless it is too many to visit."""
    if min(chunk, default=1) < 1:
        raise DamagedFileError(f"{name} declares empty chunks: {format_shape(chunk)}.")
    grid = [-(-size // step) for size, step in zip(shape, chunk, strict=True)]
    if (count := max([prod(grid), *grid])) > MAX_CHUNKS:
        raise ValueError(
            f"{name} declares {count:,} chunks; the limit is {MAX_CHUNKS:,}. "
            "Store it in larger chunks."
        )
    return prod(grid)


def check_expanded(name: StrPath, shape: Sequence[int]) -> None:
    """Refuse a sparse or factored tensor that is too large to visit as a dense one."""
    if len(shape) <= MAX_ORDER and prod(shape) > MAX_EXPANDED_CELLS:
        raise ValueError(
            f"{name} stands for {format_shape(shape)} cells, or {format_bytes(8 * prod(shape))}. "
            f"It would be read as a dense tensor, for which the limit is {MAX_EXPANDED_CELLS:,} "
            "cells; cut it down, or use a library for sparse tensors."
        )
    check_declared(name, shape)


def check_fits(name: StrPath, size: int) -> None:
    """Refuse to load `size` bytes at once if this machine could not hold them."""
    if size > ALWAYS_FITS and size > (memory := available_memory()):
        raise TooLargeError(
            f"{name} must be loaded whole and takes {format_bytes(size)}; the limit is the "
            f"available memory, {format_bytes(memory)}. Save it as .npy, Zarr or HDF5."
        )


def absent_chunks(name: StrPath, which: str, fill: object) -> ReadError:
    """The error for chunks that were never stored, where nothing says what that means."""
    return DamagedFileError(
        f"{name} lacks {which}. Either it was not written or copied in full, or its writer left "
        f"out chunks that hold only the fill value, {fill}. Give absent='fill' "
        "to read them as that, or absent='missing' to treat their cells as missing."
    )
