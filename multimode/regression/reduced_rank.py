"""The scikit-learn estimator for reduced-rank regression."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from multimode.backends import BackendLike, as_tensors
from multimode.backends.views import working_dtype
from multimode.kernels.moments import GroupedMoments
from multimode.regression import inputs, settings
from multimode.regression.estimator import Estimator, r_squared
from multimode.regression.fitting import fit_moments, fit_tensors, read_moments
from multimode.regression.folds import Consecutive
from multimode.regression.predictor import Predictor
from multimode.regression.saving import SavingMixin
from multimode.sources import ArraySource, Source
from multimode.support.checks import check_count
from multimode.support.types import Array, Shape
from multimode.support.warnings import warn


class ReducedRankRegression(
    SavingMixin,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    MultiOutputMixin,  # type: ignore[misc]
    RegressorMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    Estimator,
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
        self._moments, self._n_folds, self.n_samples_seen_ = moments, 1, x.shape[0]
        if search.cross_validates and settings.is_count(self.cv):
            self._n_folds = settings.fold_count(self.cv)
        elif search.cross_validates:
            self._moments = None
        self._describe(data, inputs.column_names(y, targets))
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
        names = inputs.column_names(y, targets)
        if not first:
            self._check_targets(targets.shape[1:], names)
        data = inputs.gather(x, targets, sample_weight, self.backend, self.progress)
        folds = Consecutive(x.shape[0], n_folds, first=seen)
        moments = earlier + read_moments(data.x, data.y, data.weights, folds)
        form = settings.form(x.shape, self.fit_intercept, self.weighting)
        self._fit, self._moments = fit_moments(moments, [(moments, folds)], form, search), moments
        self._n_folds, self.n_samples_seen_ = n_folds, seen + x.shape[0]
        if first:
            self._describe(data, names)
        self._dtype = np.promote_types(self._dtype, data.dtype)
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
        return r_squared(self, X, y, sample_weight)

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
        inputs.require_target(y)
        if reset and hasattr(self, "_fit"):
            del self._fit  # or a failure would leave it with the new names
        return self._features(X, reset), inputs.as_samples(y, "y")

    def _describe(self, data: inputs.Data, target_names: Array | None) -> None:
        self._y_shape, self._dtype, self.target_names_ = data.y.shape[1:], data.dtype, target_names

    def _check_targets(self, shape: Shape, names: Array | None) -> None:
        if shape != self._y_shape:
            raise ValueError(f"y has samples of shape {shape}, not {self._y_shape}.")
        known = self.target_names_
        if names is not None and known is not None and list(names) != list(known):
            at = int((names != known).argmax())
            raise ValueError(
                f"Column {at} of y is {names[at]!r}, but was {known[at]!r} in earlier batches: "
                "give the same columns in the same order."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
