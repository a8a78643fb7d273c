"""From what a user passes to a tensor that any algorithm can work on safely."""

from collections.abc import Callable
from dataclasses import dataclass
from math import frexp
from typing import Any, TypeVar

from multimode.backends import BackendLike, Tensor, as_tensors, loaded
from multimode.backends.job import UnusualValuesError
from multimode.decompositions.traits import traits
from multimode.kernels.cells import Scale, Survey
from multimode.models import Model

Result = TypeVar("Result")
SomeModel = TypeVar("SomeModel", bound=Model)


@dataclass
class Prepared:
    """The `tensor` to fit: the data times 2 to the power `exponent`."""

    tensor: Tensor
    able: traits
    exponent: int = 0

    def run(self, algorithm: Callable[[Tensor], Result]) -> Result:
        """`algorithm` on the tensor.

        Its first pass screens the values, so that ordinary data pays nothing for validation. If
        they are unusual, they are surveyed and dealt with, and `algorithm` starts again.
        """
        try:
            return algorithm(self.tensor)
        except UnusualValuesError:
            self.tensor.monitor.unscreened = None
        self._survey()
        return algorithm(self.tensor)

    def restore(self, model: SomeModel) -> SomeModel:
        """A model of the tensor as a model of the data, with its precision and labels."""
        model = model.with_precision(self.tensor.dtype)
        if self.exponent:
            half = self.exponent // 2  # the whole factor may not be representable
            model = model.scaled(2.0**-half).scaled(2.0 ** (half - self.exponent))
        return model.replace(labels=self.tensor.labels)

    def _survey(self) -> None:
        tensor = self.tensor
        census = tensor.reduce(Survey())
        if census.infinite:
            raise ValueError(
                f"X holds {census.infinite} infinite values. Replace them, with NaN if unknown."
            )
        if census.missing:
            raise ValueError(f"X holds {census.missing} NaN values.")
        self.exponent = -frexp(census.largest)[1]
        self.tensor = tensor.map(Scale(self.exponent)).replace(labels=tensor.labels)


def prepare(
    X: Any, able: traits, *, backend: BackendLike = "auto", progress: bool | None = None
) -> Prepared:
    """`X`, checked and put on a backend, for a decomposition that is `able` to do so much."""
    (tensor,) = as_tensors(X, backend=backend, progress=progress)
    check_shape(tensor)
    tensor = loaded(tensor)
    tensor.monitor.unscreened = tensor.view
    return Prepared(tensor, able)


def check_shape(tensor: Tensor) -> None:
    """Refuse a tensor that has nothing to decompose."""
    if tensor.ndim < 2:
        raise ValueError(f"X has shape {tensor.shape}; a decomposition needs two modes or more.")
    if not tensor.size:
        raise ValueError(f"X has shape {tensor.shape}: mode {tensor.shape.index(0)} is empty.")
