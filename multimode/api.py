"""The functions that users call to decompose, to load a model, and to add a method."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from inspect import Parameter, getdoc, signature
from typing import TYPE_CHECKING, Any, TypeVar, overload

from multimode import registry

if TYPE_CHECKING:
    from multimode.models import CP, Model, TensorTrain, Tucker
    from multimode.models.archive import Archive
    from multimode.support.files import StrPath

Function = TypeVar("Function", bound=Callable[..., Any])

# Each of these is made by `__getattr__` when it is first used, so that it imports only itself.
cp: Callable[..., CP]
hosvd: Callable[..., Tucker]
tucker: Callable[..., Tucker]
tt: Callable[..., TensorTrain]

_DATA = """X
    An array of NumPy, Dask, xarray, Zarr, h5py or one of TensorLy's engines, a path, or what
    `open` returns."""


def decompose(X: Any, method: str, *arguments: Any, **options: Any) -> Model:
    """Fit any decomposition in `list_decompositions` to `X`.

    Parameters
    ----------
    X
        An array of any supported library, a path, or what `open` returns.
    method
        Its name, or ``"package/name"`` if two packages use that name.
    *arguments, **options
        The method's own, such as `rank`, and those that every fit takes (see `cp`), such as
        `backend`, `random_state` and `progress`.
    """
    from multimode.decompositions.fitting import fit

    plugin = registry.decompositions.find(method)
    return fit(plugin.name, plugin.load(), X, *arguments, **options)


def list_decompositions() -> list[str]:
    """The names that `decompose` takes. No plugin is imported to find them."""
    return registry.decompositions.names()


@overload
def register(name: str, /) -> Callable[[Function], Function]: ...
@overload
def register(plugin: Function, /) -> Function: ...
@overload
def register(name: str, plugin: Function, /) -> Function: ...
def register(name: Any, plugin: Any = None, /) -> Any:
    """Add a decomposition, or a subclass of `Backend`, for the life of this process.

    Use it as ``@register`` (the function's name, with hyphens), as ``@register("name")``, or as
    ``register("name", function)``. Registering a name again replaces it, as rerunning a notebook's
    cell does; the name of an installed plugin or a built-in is refused.
    """
    from multimode.backends import Backend

    if plugin is None and isinstance(name, str):
        return lambda decorated: register(name, decorated)
    if plugin is None:
        name, plugin = getattr(name, "__name__", "").replace("_", "-"), name
    if not (isinstance(name, str) and callable(plugin)):
        raise TypeError(f"Cannot register {plugin!r}: give a name, then a function or a Backend.")
    is_backend = isinstance(plugin, type) and issubclass(plugin, Backend)
    (registry.backends if is_backend else registry.decompositions).register(name, plugin)
    return plugin


def load(path: StrPath) -> Any:
    """The model or the regression that `save` wrote to `path`.

    The file holds no code and cannot choose what is imported: a plugin's model is looked for
    among the installed plugins only.
    """
    from multimode.models import archive

    saved = archive.read(path)
    kind = _class_of(saved, path)
    try:
        return kind.from_content(saved.content)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or is from another version of {kind.__name__}: {error}"
        ) from error


def _class_of(saved: Archive, path: StrPath) -> Any:
    from multimode.models import Model

    key = saved.module, saved.kind
    if key == ("multimode", "ReducedRankRegression"):
        from multimode.regression.reduced_rank import ReducedRankRegression

        return ReducedRankRegression
    if key == ("multimode", "checkpoint"):
        raise ValueError(f"{path} is no model yet; give it as checkpoint= to the fit that made it.")
    plugins = [] if key in Model.kinds else registry.defined_in(saved.module)
    failures = []
    for plugin in plugins:
        try:
            plugin.load()  # which defines its kinds of model
        except registry.PluginError as error:
            failures.append(error)
        if key in Model.kinds:
            break
    if key in Model.kinds:
        return Model.kinds[key]
    if failures:
        raise failures[0]
    if plugins:
        remedy = f"{plugins[0].origin} does not define it; install the version that saved it."
    elif re.fullmatch(r"[A-Za-z0-9][\w.-]*", saved.package, re.ASCII):
        remedy = f"If you trust the file, add the plugin it names: pip install {saved.package}"
    else:
        remedy = f"Define or import that class first; it was in the module {saved.module!r}."
    raise registry.PluginError(f"{path} holds a model of the unknown kind {saved.kind!r}. {remedy}")


def __getattr__(name: str) -> Any:
    if name not in ("cp", "hosvd", "tucker", "tt"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    method = getattr(import_module(f"multimode.decompositions.{name}"), name)
    return globals().setdefault(name, _for_users(method))


def _for_users(method: Callable[..., Model]) -> Callable[..., Model]:
    """`method` as a function of any data, whose signature and docstring show every option."""
    from multimode.decompositions.fitting import fit
    from multimode.decompositions.preparing import prepare

    def call(X: Any, *arguments: Any, **options: Any) -> Model:
        return fit(method.__name__, method, X, *arguments, **options)

    shared = {
        name: parameter
        for function in (prepare, fit)
        for name, parameter in signature(function).parameters.items()
        if parameter.kind is Parameter.KEYWORD_ONLY
    }
    own = signature(method)
    _, *kept = (parameter for name, parameter in own.parameters.items() if name not in shared)
    data = Parameter("X", Parameter.POSITIONAL_OR_KEYWORD, annotation=Any)
    merged = own.replace(parameters=[data, *kept, *shared.values()])
    summary, entries, rest = _sections(method)
    entries = [_DATA, *entries, *_sections(prepare)[1], *_sections(fit)[1]]
    named = {entry.partition("\n")[0].split(" :")[0]: entry for entry in entries}
    listed = [text for names, text in named.items() if names.split(",")[0] in merged.parameters]

    call.__name__ = call.__qualname__ = method.__name__
    call.__doc__ = "\n".join([summary, "\nParameters\n----------", *listed, rest]).rstrip()
    call.__annotations__ = {name: one.annotation for name, one in merged.parameters.items()}
    call.__annotations__["return"] = merged.return_annotation
    vars(call)["__signature__"] = merged
    return call


def _sections(function: Callable[..., Any]) -> tuple[str, list[str], str]:
    """A docstring's text before its parameters, the entry of each, and the sections after."""
    summary, _, rest = (getdoc(function) or "").partition("\n\nParameters\n----------\n")
    entries, *later = re.split(r"\n(?=\n.+\n---+\n)", rest, maxsplit=1)
    return summary, re.split(r"\n(?=\S)", entries), "".join(later)
