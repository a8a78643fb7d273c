"""What a fitted regression shows: its attributes and its plot."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from multimode.kernels.moments import GroupedMoments
from multimode.regression.fitting import Fit
from multimode.regression.path import RankPath
from multimode.support.types import Array, Shape


class FittedMixin:
    """The attributes of `ReducedRankRegression`, all derived from one `Fit`."""

    _fit: Fit
    _x_shape: Shape
    _x_dims: tuple[str, ...] | None
    _y_shape: Shape
    _dtype: np.dtype[Any]
    _moments: GroupedMoments | None  # what partial_fit adds to
    _n_folds: int
    n_features_in_: int
    n_samples_seen_: int
    target_names_: Array | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    @property
    def _result(self) -> Fit:
        check_is_fitted(self)
        return self._fit

    @property
    def rank_(self) -> int:
        return self._result.rank

    @property
    def alpha_(self) -> float:
        return self._result.alpha

    @property
    def alphas_(self) -> Array:
        return self._result.alphas

    @property
    def cv_errors_(self) -> Array:
        return self._result.cv_errors

    @property
    def path_(self) -> RankPath:
        return self._result.path

    @property
    def singular_values_(self) -> Array:
        values: Array = self.path_.singular_value
        return values

    @property
    def cliff_ratio_(self) -> float:
        return float(self.path_.ratio[self.rank_ - 1])

    @property
    def x_factor_(self) -> Array:
        return self._result.predictor.inward[:, : self.rank_].astype(self._dtype)

    @property
    def y_factor_(self) -> Array:
        return self._result.predictor.outward[: self.rank_].T.astype(self._dtype)

    @property
    def coef_(self) -> Array:
        coefficients: Array = self.y_factor_ @ self.x_factor_.T
        return coefficients if self._y_shape else coefficients[0]

    @property
    def intercept_(self) -> Any:
        intercept = self._result.predictor.truncated(self.rank_).intercept.astype(self._dtype)
        return intercept if self._y_shape else intercept[0]

    @property
    def _n_features_out(self) -> int:
        return self.rank_

    def plot(self) -> Any:
        """A Matplotlib figure of the singular values, and of the errors against the rank."""
        from multimode.plot.regression import plot_rank_path

        path = self.path_
        errors = path.train_error, path.cv_error, path.cv_std
        return plot_rank_path(path.singular_value, *errors, path.noise_floor, self.rank_)
