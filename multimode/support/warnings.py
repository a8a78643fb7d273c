"""The warnings that fits give."""

import inspect
import warnings
from pathlib import Path


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached its tolerance or its error."""


class DegeneracyWarning(UserWarning):
    """Components of a CP model grow and cancel each other, so they mean nothing alone."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the user's call rather than at a line of this package."""
    package = str(Path(__file__).parents[1] / "_")[:-1]
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
