"""The file format of models and checkpoints: a .npz file of arrays, with one JSON entry.

The entry ``multimode`` holds the format's version, the `kind` of content, the `module` and
`package` that define that kind, and the content itself. There a list is a JSON array, a tuple is
``{"tuple": [...]}``, a dict is ``{"dict": [[key, value], ...]}``, and an array is
``{"array": name of its entry}``. Nothing is pickled.
"""

import json
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile, is_zipfile
from zlib import error as ZlibError

import numpy as np

from multimode.registry import package_of
from multimode.support.files import StrPath, replacing
from multimode.support.memory import check_fits
from multimode.support.types import Array

VERSION = 1
HEADER = "multimode"


class Archive(NamedTuple):
    """`content` is nested lists, tuples and dicts of arrays, numbers, text and None."""

    kind: str
    module: str
    package: str
    content: Any


def describe(value: object, content: Any) -> Archive:
    """`content` under the name of `value`'s class, and of the package to install for it."""
    module = type(value).__module__.partition(".")[0]
    return Archive(type(value).__name__, module, package_of(module), content)


def write(path: StrPath, archive: Archive) -> None:
    """Replace the file at `path` in one step, so that a failure leaves the old one."""
    arrays: dict[str, Any] = {}
    content = _encode(archive.content, "", arrays)
    header = {"version": VERSION, **archive._replace(content=content)._asdict()}
    arrays[HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def is_archive(path: StrPath) -> bool:
    """Whether `write` wrote the file at `path`."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as file:
        return f"{HEADER}.npy" in file.namelist()


def read(path: StrPath) -> Archive:
    """What `write` wrote."""
    with open(path, "rb") as file:
        if not is_archive(path):
            raise ValueError(f"{path} was not saved by multimode, or has been cut short.")
        try:
            with np.load(file, allow_pickle=False) as entries:
                size = sum(member.file_size for member in entries.zip.infolist())
                check_fits((size,), np.uint8, f"{path} cannot be loaded here.")
                header = json.loads(entries[HEADER].tobytes())
                if header["version"] <= VERSION:
                    content = _decode(header["content"], entries)
                    kind, module, package = (str(header[name]) for name in Archive._fields[:3])
                    return Archive(kind, module, package, content)
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError, ZlibError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error
    raise ValueError(f"{path} has format {header['version']}; upgrade multimode to read it.")


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        # The names are for people who open the file with NumPy; users' labels cannot be in them.
        name = name.lstrip(".") if name.replace(".", "_").isidentifier() else ""
        name = name if name and name not in (*arrays, HEADER, "file") else f"{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict):
        pairs = [
            [_encode(key, "", arrays), _encode(item, f"{name}.{key}", arrays)]
            for key, item in value.items()
        ]
        return {"dict": pairs}
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, entries: Any) -> Any:
    match value:
        case {"array": name}:
            return entries[name]
        case {"tuple": items}:
            return tuple(_decode(items, entries))
        case {"dict": pairs}:
            return dict(_decode(pairs, entries))
        case list():
            return [_decode(item, entries) for item in value]
    return value
