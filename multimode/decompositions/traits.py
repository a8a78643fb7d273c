"""What a decomposition may declare beyond its signature and docstring."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class traits:
    """A decorator that tells multimode what a decomposition can do.

    Parameters
    ----------
    missing
        It honours `Tensor.weights`. Otherwise incomplete data is refused before it runs.
    ragged
        It takes a list of matrices with different numbers of rows, padded with missing cells.
    forecast
        Given the decomposition's own arguments, returns its `Forecast`, for `plan` to show and
        for the memory budget to be checked against.
    """

    missing: bool = False
    ragged: bool = False
    forecast: Callable[..., Any] | None = None

    def __call__(self, function: Function) -> Function:
        vars(function)["traits"] = self
        return function

    @staticmethod
    def of(function: Callable[..., Any]) -> "traits":
        """What `function` has declared."""
        return getattr(function, "traits", traits())
