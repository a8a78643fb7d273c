"""From what a user passes to a tensor that any algorithm can work on safely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import frexp
from typing import Any, TypeVar

import numpy as np

from multimode.backends import BackendLike, Tensor, loaded
from multimode.backends.job import UnusualValuesError
from multimode.decompositions.coverage import Coverage, survey, warn_if_wild
from multimode.decompositions.ragged import padded_if_ragged
from multimode.decompositions.standardizing import standardize
from multimode.decompositions.traits import traits
from multimode.kernels.cells import Scale
from multimode.kernels.weighted import Observed
from multimode.models import Adjustment, Model, Report
from multimode.solvers.constraints import POSITIVE, Constraints, check_flag
from multimode.solvers.weighting import cell_weights, weighted, with_operands
from multimode.support.warnings import DegeneracyWarning, warn

Result = TypeVar("Result")
SomeModel = TypeVar("SomeModel", bound=Model)
Modes = Sequence[int | str] | int | str | None


@dataclass
class Prepared:
    """The `tensor` to fit, and what it takes to turn its model into one of the data.

    Attributes
    ----------
    operands, center, scale, extrapolate
        What `prepare` was asked for; `operands` holds the mask and the weights by name.
    exponent
        The tensor is the preprocessed data times 2 to this power.
    steps
        What undoes the centring and scaling.
    coverage
        Where cells were observed, if some were not.
    """

    tensor: Tensor
    able: traits
    operands: dict[str, Tensor] = field(default_factory=dict)
    center: Sequence[int] = ()
    scale: Sequence[int] = ()
    extrapolate: bool = False
    exponent: int = 0
    steps: Sequence[Adjustment] = ()
    coverage: Coverage | None = None
    settled: bool = False

    def run(self, algorithm: Callable[[Tensor], Result]) -> Result:
        """`algorithm` on the tensor.

        Its first pass screens the values, so that ordinary data pays nothing for validation. If
        they are unusual, they are surveyed and dealt with, and `algorithm` starts again.
        """
        if not (self.settled or self.operands or self.center or self.scale):
            try:
                return algorithm(self.tensor)
            except UnusualValuesError:
                pass
        if not self.settled:
            self.tensor.monitor.unscreened = None
            self._settle()
        return algorithm(self.tensor)

    def restore(self, model: SomeModel) -> SomeModel:
        """A model of the tensor as a model of the data, with its precision and labels."""
        model, unknown = model.with_precision(self.tensor.dtype), list[Adjustment]()
        self._warn_of_centred_signs(getattr(model, "constraints", {}))
        if self.coverage and self.tensor.weights:
            masks = self.coverage.undetermined(model)
            rows = tuple(tuple(np.flatnonzero(mask).tolist()) for mask in masks)
            report = replace(model.report or Report(), undetermined=rows if any(rows) else ())
            masks += [] if self.extrapolate else self.coverage.never_observed()
            one, nan = np.ones((1,) * model.ndim), np.float32("nan")
            unknown = [Adjustment(one, np.where(mask, nan, 0)) for mask in masks if mask.any()]
            model = model.replace(report=report)
            warn_if_wild(model.replace(adjustments=tuple(unknown)), self.tensor.weights)
        if self.exponent:
            half = self.exponent // 2  # the whole factor may not be representable
            model = model.scaled(2.0**-half).scaled(2.0 ** (half - self.exponent))
        steps = (*model.adjustments, *self.steps, *unknown)
        return model.replace(labels=self.tensor.labels, adjustments=steps)

    def _warn_of_centred_signs(self, constraints: Constraints) -> None:
        if clashing := [m for m in self.center if POSITIVE & set(constraints.get(m, ()))]:
            warn(
                f"Centring across mode {clashing[0]} makes its factor sum to 0, which a "
                "non-negative one cannot, so the fit is poor. Drop center=, or free that mode.",
                DegeneracyWarning,
            )

    def _settle(self) -> None:
        """Deal with missing cells, extreme scales, centring and scaling."""
        data = values = self.tensor
        weights = cell_weights(data, self.operands)
        census, coverage = survey(data, weights)
        self._check(census.infinite, data.size - coverage.observed)
        if coverage.observed < data.size:
            self.coverage = coverage
        if not 2.0**-12 < census.largest < 2.0**20:
            self.exponent = -frexp(census.largest)[1]
        if self.coverage and (self.exponent or self.center or self.scale):
            values = values.map(Observed(), weights)  # hidden cells could overflow
        if self.exponent:
            values = values.map(Scale(self.exponent))
        if self.center or self.scale:
            values = self._standardized(values, weights)
        uneven = self.coverage or "weights" in self.operands
        self.tensor = weighted(data.replace(view=values.view, weights=weights if uneven else None))
        self.settled = True

    def _standardized(self, values: Tensor, weights: Tensor) -> Tensor:
        values, steps = standardize(values, weights, self.center, self.scale)
        half = self.exponent // 2
        steps = [
            step._replace(offset=step.offset * 2.0**-half * 2.0 ** (half - self.exponent))
            for step in steps
        ]
        if self.scale:  # scaled values have no unit, so the first scale takes it up
            steps[0] = steps[0]._replace(scale=np.ldexp(steps[0].scale, -self.exponent))
            self.exponent = 0
        self.steps = steps
        return values

    def _check(self, infinite: int, missing: int) -> None:
        if infinite:
            raise ValueError(
                f"X holds {infinite} infinite values. Replace them, with NaN if unknown."
            )
        if missing == self.tensor.size:
            raise ValueError(
                "X has no observed cell: each is NaN, or is False in mask, or has weight 0."
            )
        if missing and not (self.able.missing or self.able.ragged):
            raise ValueError(
                f"X has {missing} missing cells (NaN or masked), but {self.tensor.monitor.title} "
                "needs complete data. Use cp, tucker or tt, or fill the cells with their impute."
            )


def prepare(
    X: Any,
    able: traits,
    *,
    mask: Any = None,
    weights: Any = None,
    center: Modes = None,
    scale: Modes = None,
    extrapolate: bool = False,
    backend: BackendLike = "auto",
    progress: bool | None = None,
) -> Prepared:
    """`X`, checked and put on a backend, for a decomposition that is `able` to do so much.

    Parameters
    ----------
    mask
        True where a cell is observed; it broadcasts to the data. NaN is missing in any case.
    weights
        How much each cell's squared error counts, 0 or more; it broadcasts to the data.
    center
        The modes to centre across, by number or name: the mean along each is subtracted.
    scale
        The modes to scale within: each slice gets a root mean square of 1, after any centring.
    extrapolate
        Give the model's values, not NaN, along fibres that were never observed.
    backend
        Where to compute: "auto", "numpy", "tensorly", "dask", or a Backend.
    progress
        Whether to show progress; by default, only where someone is watching.
    """
    check_flag("extrapolate", extrapolate)
    if weights is not None and not able.missing:
        raise ValueError("This decomposition cannot use weights; cp, tucker and tt can.")
    X = padded_if_ragged(X) if able.ragged else X
    tensor, operands = with_operands(X, backend, progress, mask=mask, weights=weights)
    check_shape(tensor)
    across, within = listed_modes("center", center, tensor), listed_modes("scale", scale, tensor)
    tensor, operands = loaded(tensor), {name: loaded(one) for name, one in operands.items()}
    tensor.monitor.unscreened = None if operands or across or within else tensor.view
    return Prepared(tensor, able, operands, across, within, extrapolate)


def check_shape(tensor: Tensor) -> None:
    """Refuse a tensor that has nothing to decompose."""
    if tensor.ndim < 2:
        raise ValueError(f"X has shape {tensor.shape}; a decomposition needs two modes or more.")
    if not tensor.size:
        raise ValueError(f"X has shape {tensor.shape}: mode {tensor.shape.index(0)} is empty.")


def listed_modes(name: str, modes: Modes, tensor: Tensor) -> list[int]:
    """The option `name`, which is one mode or several, as their numbers."""
    if isinstance(modes, bool):
        raise TypeError(f"{name}={modes}: give the modes by number or name, as in {name}=0.")
    listed = [] if modes is None else modes if np.ndim(modes) else [modes]
    chosen = [tensor.labels.mode(mode, tensor.ndim) for mode in listed]  # type: ignore[union-attr, arg-type]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"{name}={modes!r}: give each mode once.")
    return chosen
