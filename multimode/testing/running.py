"""Running a kit's checks, and reporting all that fail."""

import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from multimode.support.checks import check_choice
from multimode.support.warnings import ConvergenceWarning, DegeneracyWarning

Subject = TypeVar("Subject")


class ConformanceError(AssertionError):
    """Some checks failed; `failures` holds what each raised, by its name."""

    def __init__(self, subject: str, failures: dict[str, Exception]) -> None:
        super().__init__(subject, failures)
        self.subject, self.failures = subject, failures

    def __str__(self) -> str:
        lines = (f"  {name}: {_describe(error)}" for name, error in self.failures.items())
        return "\n".join([f"{self.subject} does not conform.", *lines])


def run_checks(
    name: str, subject: Subject, checks: Sequence[Callable[[Subject], None]], skip: Collection[str]
) -> None:
    """Apply each check that is not named in `skip`."""
    skip = [skip] if isinstance(skip, str) else skip
    for unwanted in skip:
        check_choice("skip", unwanted, [check.__name__ for check in checks])
    failures: dict[str, Exception] = {}
    for check in (check for check in checks if check.__name__ not in skip):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.simplefilter("ignore", DegeneracyWarning)
                check(subject)
        except Exception as error:
            failures[check.__name__] = error
    if failures:
        raise ConformanceError(name, failures) from next(iter(failures.values()))


def require(condition: object, problem: str) -> None:
    """An assertion that ``python -O`` does not remove."""
    if not condition:
        raise AssertionError(problem)


def require_close(found: Any, wanted: Any, tolerance: float, what: str) -> None:
    """Require equal shapes, and a distance within `tolerance` of the norm of `wanted`."""
    shapes = np.shape(found), np.shape(wanted)
    require(shapes[0] == shapes[1], f"{what} has shape {shapes[0]}, not {shapes[1]}.")
    distance = np.linalg.norm(np.subtract(found, wanted)) / (np.linalg.norm(wanted) or 1)
    require(distance <= tolerance, f"{what} is off by a relative {distance:.2g}.")


def _describe(error: Exception) -> str:
    text = str(error) if type(error) is AssertionError else f"{type(error).__name__}: {error}"
    return " ".join([text, *getattr(error, "__notes__", [])])
