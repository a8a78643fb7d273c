"""The scikit-learn estimator for reduced-rank regression."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from multimode.backends import BackendLike, as_tensors
from multimode.backends.views import working_dtype
from multimode.kernels.moments import GroupedMoments
from multimode.regression import inputs, settings
from multimode.regression.fitting import fit_moments, fit_tensors, read_moments
from multimode.regression.folds import Consecutive
from multimode.regression.predictor import Predictor
from multimode.regression.saving import SavingMixin
from multimode.sources import ArraySource, Source
from multimode.support.checks import check_count
from multimode.support.types import Shape
from multimode.support.warnings import warn


class ReducedRankRegression(
    SavingMixin,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    MultiOutputMixin,  # type: ignore[misc]
    RegressorMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Linear regression of many outputs through a few latent scores.

    Minimises Σ wᵢ‖yᵢ − xᵢW − b‖² + α‖W‖² over W of at most a given rank. X and y may be arrays,
    data frames, Dask arrays, tensors or files, of any order: samples first, the rest flattened.

    Parameters
    ----------
    rank : int, None or {"auto", "cliff", "bic", "gcv"}
        A number, clipped to what the data allows; None for per-output least squares; or the rule
        that picks it: cross-validation, the gap in the singular values, or a criterion.
    alpha : float, sequence of floats, "auto" or None
        The ridge penalty, or several to cross-validate; ``"auto"`` takes them from the spectrum
        of X. None means ``"auto"`` if `rank` is, and 0 otherwise.
    cv : int, splitter or iterable of (train, test)
        A number of unshuffled folds, or splits as scikit-learn takes them.
    fit_intercept
        Whether to fit b.
    weighting : {"identity", "inverse-covariance"}
        The norm on the outputs. The second makes the fit free of their units, and the singular
        values canonical correlations.
    backend, progress
        Where the data is read, and whether to show a bar (None: in a terminal or notebook).

    Attributes
    ----------
    coef_ : (targets, features), or (features,) for a 1-D y
    intercept_ : (targets,), or a number
    x_factor_ : (features, rank_)
    y_factor_ : (targets, rank_)
        ``coef_ = y_factor_ @ x_factor_.T``.
    rank_, alpha_
        What was used.
    singular_values_ : (ranks,)
        Those of the centred full-rank fitted values over √n.
    cliff_ratio_
        The singular value at `rank_` over the next.
    path_ : RankPath
        Each rank's training and held-out error, and the noise floor.
    alphas_ : (alphas,)
    cv_errors_ : (alphas, ranks)
        The penalties tried, and the mean held-out errors.
    n_features_in_, feature_names_in_, target_names_, n_samples_seen_
    """

    def __init__(
        self,
        rank: int | str | None = "auto",
        alpha: Any = None,
        *,
        cv: Any = 5,
        fit_intercept: bool = True,
        weighting: str = "identity",
        backend: BackendLike = "auto",
        progress: bool | None = None,
    ) -> None:
        self.rank = rank
        self.alpha = alpha
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.weighting = weighting
        self.backend = backend
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X of shape (samples, ...) and y of shape (samples, ...).

        `sample_weight` has one weight per sample, and `groups` goes to the splitter.
        """
        search = settings.search(self.rank, self.alpha, self.cv)
        x, targets = self._sources(X, y, reset=True)
        data = inputs.gather(x, targets, sample_weight, self.backend, self.progress)
        batches: Iterable[Any] = [Consecutive(x.shape[0], 1)]
        if search.cross_validates:
            shown = inputs.for_splitter(X, x), inputs.for_splitter(y, targets)
            batches = settings.batches(self.cv, x.shape[0], *shown, groups)
        form = settings.form(x.shape, self.fit_intercept, self.weighting)
        self._fit, moments = fit_tensors(data.x, data.y, data.weights, batches, form, search)
        self._moments = (
            moments if settings.is_count(self.cv) or not search.cross_validates else None
        )
        self._describe(data, inputs.column_names(y, targets), x.shape[0])
        if search.cross_validates and np.isnan(self.cv_errors_).all():
            message = "No split of cv has weight on both sides, so nothing was cross-validated."
            warn(message, UserWarning)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add samples to those seen so far; the result is that of one fit to them all.

        Only the folds differ: `cv` must be a count, and each batch is dealt out among them.
        """
        search, first = settings.search(self.rank, self.alpha, self.cv), not hasattr(self, "_fit")
        n_folds = settings.fold_count(self.cv) if search.cross_validates else 1
        earlier, seen = (GroupedMoments(), 0) if first else (self._moments, self.n_samples_seen_)
        if earlier is None or (earlier and self._n_folds != n_folds):
            raise ValueError(
                "partial_fit cannot continue a model that was loaded from a file, fitted on wide "
                "data, or fitted with other folds. Give every batch to partial_fit of a new one."
            )
        x, targets = self._sources(X, y, reset=first)
        if not first and targets.shape[1:] != self._y_shape:
            raise ValueError(f"y has samples of shape {targets.shape[1:]}, not {self._y_shape}.")
        data = inputs.gather(x, targets, sample_weight, self.backend, self.progress)
        folds = Consecutive(x.shape[0], n_folds, first=seen)
        moments = earlier + read_moments(data.x, data.y, data.weights, folds)
        form = settings.form(x.shape, self.fit_intercept, self.weighting)
        self._fit, self._moments = fit_moments(moments, [(moments, folds)], form, search), moments
        names = inputs.column_names(y, targets) if first else self.target_names_
        self._describe(data, names, seen + x.shape[0])
        return self

    def predict(self, X: Any, rank: int | None = None) -> Any:
        """Predictions in y's shape, at `rank_` or at another `rank`; lazy for a Dask array."""
        return self._apply(X, self._predictor(rank), self._y_shape)

    def transform(self, X: Any, rank: int | None = None) -> Any:
        """The latent scores, of shape (samples, rank): centred X times `x_factor_`."""
        predictor = self._predictor(rank)
        return self._apply(X, predictor.to_scores(), (predictor.rank,))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the outputs. The predictions and y are held in memory."""
        predicted, targets = inputs.as_samples(self.predict(X), "y"), inputs.as_samples(y, "y")
        data = inputs.gather(predicted, targets, sample_weight, self.backend, self.progress)
        flat = (side.to_numpy().reshape(side.shape[0], -1) for side in (data.y, data.x))
        return float(r2_score(*flat, sample_weight=data.weights and data.weights.to_numpy()))

    def _predictor(self, rank: int | None) -> Predictor:
        check_is_fitted(self)
        return self._fit.predictor.truncated(
            self.rank_ if rank is None else check_count("rank", rank)
        )

    def _apply(self, X: Any, predictor: Predictor, y_shape: Shape) -> Any:
        source = self._features(X, reset=False)
        (x,) = as_tensors(source, backend=self.backend, dtype=np.float64, progress=self.progress)
        dtype, spread = working_dtype(source.dtype), self._fit.path.singular_value[0]
        result = x.map(predictor.transform(x.shape[1:], y_shape, spread, dtype), dtype=dtype)
        return result.to_numpy() if isinstance(source, ArraySource) else x.backend.collect(result)

    def _sources(self, X: Any, y: Any, reset: bool) -> tuple[Source, Source]:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if reset and hasattr(self, "_fit"):
            del self._fit  # or a failure would leave it with the new names
        return self._features(X, reset), inputs.as_samples(y, "y")

    def _features(self, X: Any, reset: bool) -> Source:
        source = inputs.as_samples(X, "X")
        carrier, shape = inputs.name_carrier(X, source), source.shape[1:]
        validate_data(self, carrier, reset=reset, skip_check_array=True, ensure_2d=False)
        if not reset and prod(shape) != self.n_features_in_:
            raise ValueError(
                f"X has {prod(shape)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if not reset and shape != self._x_shape and min(len(shape), len(self._x_shape)) > 1:
            raise ValueError(f"X has samples of shape {shape}, but was fitted on {self._x_shape}.")
        return source

    def _describe(self, data: inputs.Data, target_names: Any, n_samples: int) -> None:
        self._x_shape, self._y_shape, self._dtype = data.x.shape[1:], data.y.shape[1:], data.dtype
        validated = settings.search(self.rank, self.alpha, self.cv).cross_validates
        self._n_folds = self.cv if validated and settings.is_count(self.cv) else 1
        self.n_features_in_, self.n_samples_seen_ = prod(self._x_shape), n_samples
        self.target_names_ = target_names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
