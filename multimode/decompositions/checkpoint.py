"""Saving a fit as it goes, so that it can resume after the process has died.

A resumed fit runs from the beginning. Its loops over the data start at their last saved state, and
a pass that it has made before is answered from the file, so an algorithm needs no code for this.
"""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from time import monotonic
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from multimode.backends import Tensor, as_tensors
from multimode.backends.views import Call, Mapped, Stored, View
from multimode.kernels.cells import Checksum
from multimode.models import archive
from multimode.support.files import StrPath, check_output

KIND = "checkpoint"


@contextmanager
def checkpointing(path: StrPath, tensor: Tensor, settings: Mapping[str, Any]) -> Iterator[None]:
    """Keep the progress of the fit to `tensor` at `path`, resuming from what is there."""
    check_output(path, overwrite=True)
    saved = archive.read(path) if Path(path).exists() else None
    if saved and saved.kind != KIND:
        raise ValueError(f"checkpoint={path} holds a {saved.kind}; choose another name.")
    (data,) = as_tensors(
        tensor.monitor.source, backend=tensor.backend, progress=tensor.monitor.progress
    )
    identity = {name: _fingerprint(value, tensor) for name, value in settings.items()}
    identity["data"] = _fingerprint(data, tensor)
    tensor.monitor.passes += 1
    content = saved.content if saved else {"identity": identity, "passes": {}, "loops": {}}
    if changed := {name for name, _ in identity.items() ^ content["identity"].items()}:
        raise ValueError(
            f"checkpoint={path} is from a fit with other {', '.join(sorted(changed))}. "
            "Delete it, or choose another name."
        )
    tensor.monitor.journal = journal = Checkpoint(path, tensor, content)
    try:
        yield
    finally:
        tensor.monitor.journal = None
        journal.save()


class Checkpoint:
    """The `Journal` of one fit, in a file."""

    def __init__(self, path: StrPath, tensor: Tensor, content: dict[str, Any]) -> None:
        self.path, self.tensor, self.content = path, tensor, content
        self.passes, self.loops = content["passes"], content["loops"]
        self.loops_begun: Counter[str] = Counter()
        self.in_this_step: list[str] = []
        self.unsaved, self.due = False, 0.0

    def recall(self, call: Call, compute: Callable[[], Any]) -> Any:
        digest = hashlib.sha256()
        _Hasher(SimpleNamespace(write=digest.update)).dump(self._describe(call))
        key = digest.hexdigest()
        self.in_this_step.append(key)
        if key in self.passes:
            return _revive(self.passes[key], self.tensor)
        result = compute()
        size = call.kernel.result_size(call.shape) * call.itemsize
        if self.tensor.affords(size * (len(self.passes) + 2)):
            self._keep(self.passes, key, result)
        return result

    def resume(self, name: str, state: Any) -> tuple[str, Any]:
        self.loops_begun[name] += 1
        self.in_this_step.clear()
        loop = f"{name} {self.loops_begun[name]}"
        return loop, _revive(self.loops[loop], self.tensor) if loop in self.loops else state

    def advance(self, loop: str, state: Any) -> None:
        for key in self.in_this_step:  # the new state supersedes them
            self.passes.pop(key, None)
        self.in_this_step.clear()
        self._keep(self.loops, loop, state)

    def save(self) -> None:
        if self.unsaved:
            started = monotonic()
            archive.write(self.path, archive.Archive(KIND, "multimode", "multimode", self.content))
            # Saving takes a tenth of the time at most.
            self.unsaved, self.due = False, monotonic() + 9 * (monotonic() - started)

    def _keep(self, section: dict[str, Any], key: str, value: Any) -> None:
        try:
            section[key] = _plain(value)
        except NotPlainError:
            return  # it will be computed again
        self.unsaved = True
        if monotonic() >= self.due:
            self.save()

    def _describe(self, item: Call | View) -> Any:
        """What decides a pass's result, besides the inputs that were checked at the start."""
        if isinstance(item, Call):
            return item.kernel, [self._describe(view) for view in item.operands]
        if isinstance(item, Mapped):
            return self._describe(item.call)
        assert isinstance(item, Stored)
        if item.source is self.tensor.monitor.source:
            return item.dtype.str
        return item.source if item.source.resident else (item.source.name, item.shape)


class _Hasher(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles to be hashed, never loaded. Equal arrays come out equal, however they are stored."""

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, np.ndarray):
            return None
        digest = hashlib.sha256(np.ascontiguousarray(value).data)
        return f"{value.shape} {value.dtype} {digest.hexdigest()}"


class NotPlainError(TypeError):
    """A value cannot be saved without pickle."""


def _plain(value: Any) -> Any:
    """A copy of `value` that `archive.write` takes. A dict is tagged with what it stands for."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {"items": _plain(list(value.items()))}
    if isinstance(value, np.ndarray | np.generic | complex):
        return {"array" if isinstance(value, np.ndarray) else "scalar": np.array(value)}
    if isinstance(value, Tensor):
        if not (isinstance(value.view, Stored) and value.resident):
            raise NotPlainError
        return {"tensor": value.to_numpy()}
    if is_dataclass(value):
        attributes = {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
        return {
            "module": type(value).__module__,
            "class": type(value).__qualname__,
            "of": attributes,
        }
    if isinstance(value, int | float | str | None):
        return value
    raise NotPlainError


def _revive(value: Any, tensor: Tensor) -> Any:
    match value:
        case list() | tuple():
            return type(value)(_revive(item, tensor) for item in value)
        case {"items": items}:
            return dict(_revive(items, tensor))
        case {"array": array}:
            return array.copy(order="K")
        case {"scalar": array}:
            return array[()]
        case {"tensor": array}:
            return tensor.local(array)
        case {"module": module, "class": name, "of": attributes}:
            # Nothing is imported and no constructor is called, so the file cannot run code.
            kind = vars(sys.modules.get(module, sys)).get(name)
            if not (isinstance(kind, type) and is_dataclass(kind)):
                raise ValueError(f"The checkpoint needs {module}.{name}, which does not exist.")
            revived = object.__new__(kind)
            vars(revived).update({key: _revive(item, tensor) for key, item in attributes.items()})
            return revived
    return value


def _fingerprint(value: Any, tensor: Tensor) -> str:
    """Text that differs if `value`, a setting or an array of any kind, does."""
    if isinstance(value, Tensor):
        return f"{value.shape} {value.dtype} {value.reduce(Checksum(value.shape)) % 2**64}"
    if isinstance(value, Mapping):
        return _fingerprint(list(value.items()), tensor)
    if isinstance(value, list | tuple):
        return repr([_fingerprint(item, tensor) for item in value])
    if hasattr(value, "factors"):
        return _fingerprint([value.factors, getattr(value, "weights", None)], tensor)
    if isinstance(value, Path) or getattr(value, "ndim", 0) > 0:
        backend = tensor.backend.local if isinstance(value, np.ndarray) else tensor.backend
        return _fingerprint(as_tensors(value, backend=backend)[0], tensor)
    if is_dataclass(value):
        return _fingerprint([type(value).__name__, vars(value)], tensor)
    return str(value)
