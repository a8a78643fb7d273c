"""Which samples steer a model, and which it fails to describe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multimode.backends import BackendLike, Tensor
from multimode.kernels.validation import SliceSquares
from multimode.models import Model, labelled
from multimode.models.scoring import mode_of
from multimode.plot.canvas import Axis, new_figure
from multimode.plot.selection import draw_outliers
from multimode.selection.residuals import on_residual, weights_of
from multimode.solvers.linalg import double, gram_inverse
from multimode.support.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Outliers:
    """The leverage and the residual of each sample.

    Attributes
    ----------
    leverage : (I,)
        From 0 to 1: how far the sample alone decides the model. Near 1, a component serves it
        only. NaN if the model has no factor for the mode, or the data did not determine the row.
    residual : (I,)
        The root mean square error over the sample's observed cells, after any scaling. NaN if it
        has none.
    limits
        The leverage and the residual above which a sample is flagged.
    axis
        The mode's `name`, and the samples' `labels`.
    """

    leverage: Array
    residual: Array
    limits: tuple[float, float]
    axis: Axis

    @property
    def score(self) -> Array:
        """The larger of each sample's leverage and residual, each over its limit."""
        ratios = np.fmax(self.leverage / self.limits[0], self.residual / self.limits[1])
        return np.nan_to_num(ratios)

    @property
    def order(self) -> Array:
        """The positions of all the samples, the most unusual first."""
        return np.argsort(-self.score, kind="stable")

    @property
    def flagged(self) -> Array:
        """The positions of the samples beyond a limit, the most unusual first."""
        return self.order[: np.count_nonzero(self.score > 1)]

    def plot(self) -> Any:
        """A Matplotlib figure of residual against leverage."""
        figure = new_figure()
        self.draw(figure)
        return figure

    def draw(self, figure: Any) -> None:
        """Draw `plot` on an empty `figure`."""
        draw_outliers(figure, self.axis, self.leverage, self.residual, self.limits, self.flagged)

    def __repr__(self) -> str:
        flagged = self.flagged
        names = [self.axis.text(sample) for sample in flagged[:10]] + ["…"] * (len(flagged) > 10)
        found = f"{len(flagged)} of {len(self.residual)} flagged along {self.axis.name}"
        return f"<Outliers: {found}{': ' * bool(names)}{', '.join(names)}>"


def outliers(
    model: Model, X: Any, mode: int | str = 0, *, mask: Any = None, backend: BackendLike = "auto"
) -> Outliers:
    """The leverage and the residual of each sample of `X` along `mode`, in one read.

    A sample is flagged if its leverage is over three times the mean, or its residual is far above
    the others'. A flag is a reason to look at the sample, not proof that it is wrong.

    Parameters
    ----------
    model
        Any model of `X`.
    X, mask, backend
        The data, as for a fit.
    mode
        The mode of the samples, by number or name.
    """

    def measure(residual: Tensor, unit: float) -> Outliers:
        index = mode_of(model, residual.labels, mode)
        size = model.shape[index]
        has_unknown = any(np.isnan(step.offset).any() for step in model.adjustments)
        kernel = SliceSquares(index, size, model.values if has_unknown else None)
        squares, counts = residual.reduce(kernel, *weights_of(residual))
        errors = unit * np.sqrt(squares / np.where(counts > 0, counts, np.nan))
        factor = labelled.known_factors(model).get(index)
        leverage = np.full(size, np.nan) if factor is None else _leverage(factor)
        # What a nearly exact fit leaves is rounding, however uneven.
        exact = model.report and model.report.relative_error <= 10 * residual.eps**0.5
        highest = float(np.nanmax(errors)) if exact else 0.0
        mean = float(np.nanmean(leverage)) if np.isfinite(leverage).any() else np.nan
        limits = 3 * mean, max(_residual_limit(errors[counts > 0]), highest)
        return Outliers(leverage, errors, limits, labelled.axis(model, index))

    return on_residual(measure, model, X, mask=mask, backend=backend)


def _leverage(factor: Array) -> Array:
    """The diagonal of the projection on the columns of `factor`, but for its rows of NaN."""
    unknown = np.isnan(factor).any(axis=1)
    factor = np.nan_to_num(double(factor))
    projected = factor @ gram_inverse(factor.conj().T @ factor)
    return np.where(unknown, np.nan, np.clip(np.vecdot(factor, projected).real, 0, 1))


def _residual_limit(errors: Array) -> float:
    """Three robust deviations above the median, at the power that makes them nearly normal."""
    powers = errors ** (2 / 3)
    median = np.median(powers)
    deviation = 1.4826 * np.median(np.abs(powers - median))
    return float(max((median + 3 * deviation) ** 1.5, 1.5 * median**1.5, np.finfo(float).tiny))
