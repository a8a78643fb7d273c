"""Writing files so that a failure never costs what was there before."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, *, overwrite: bool) -> None:
    """Raise now what writing to `path` would raise after the work is done."""
    path = Path(path)
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or ask to overwrite it.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir() and not any((path / name).exists() for name in ("zarr.json", ".zarray")):
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    probe = _beside(path)
    with _naming(path):
        probe.touch()
    probe.unlink()


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it there once the block has succeeded.

    The temporary path keeps the suffix, and may be made a file or a folder.
    """
    target = Path(path).resolve()  # write through a symbolic link, not over it
    draft = _beside(target)
    try:
        with _naming(path):
            yield draft
            if draft.is_file():
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            if draft.is_dir() and target.exists():  # a folder cannot be replaced in one step
                old = target.rename(_beside(target))
                draft.rename(target)
                _remove(old)
            else:
                draft.replace(target)
    finally:
        _remove(draft)


class ReadError(OSError):
    """Data could not be read. The message names the file."""


@contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    try:
        yield
    except ReadError:
        raise  # the fault of an input, which it names already
    except OSError as error:
        raise type(error)(f"Cannot write {path}: {error.strerror or error}.") from error


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.stem}.{os.urandom(4).hex()}.partial{path.suffix}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
