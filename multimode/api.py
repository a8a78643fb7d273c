"""The functions that users call to decompose, plan and load."""

from collections.abc import Callable
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar, cast

from multimode import registry
from multimode.decompositions import cp as _cp
from multimode.decompositions import hosvd as _hosvd
from multimode.decompositions import tt as _tt
from multimode.decompositions import tucker as _tucker
from multimode.decompositions.fitting import fit
from multimode.decompositions.preparing import prepare
from multimode.models import Model, archive
from multimode.support.files import StrPath

SomeModel = TypeVar("SomeModel", bound=Model)


def decompose(X: Any, method: str, *arguments: Any, **options: Any) -> Model:
    """Fit any decomposition in `list_decompositions` to `X`."""
    return fit(method, registry.decompositions.load(method), X, *arguments, **options)


def list_decompositions() -> list[str]:
    """The names that `decompose` takes."""
    return registry.decompositions.names()


def load(path: StrPath) -> Any:
    """The model that was saved at `path`."""
    saved = archive.read(path)
    return Model.kinds[saved.module, saved.kind].from_content(saved.content)


def _public(function: Callable[..., SomeModel]) -> Callable[..., SomeModel]:
    def call(X: Any, *arguments: Any, **options: Any) -> SomeModel:
        return cast(SomeModel, fit(function.__name__, function, X, *arguments, **options))

    return call


cp = _public(_cp.cp)
hosvd = _public(_hosvd.hosvd)
tucker = _public(_tucker.tucker)
tt = _public(_tt.tt)
