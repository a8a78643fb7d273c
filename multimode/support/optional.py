"""Libraries that only some features need."""

from importlib import import_module
from typing import Any


def require(module: str, purpose: str, *, package: str | None = None) -> Any:
    """Import `module`, or say which command installs it.

    Parameters
    ----------
    purpose
        What needs it, as the start of a sentence: ``"Reading HDF5"``.
    package
        What to install, if that is not the module's top-level name.
    """
    top = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != top:
            raise  # installed but broken, which installing it again would not explain
        message = f"{purpose} needs {top}. Install it with: pip install {package or top}"
        raise ModuleNotFoundError(message, name=top) from None
