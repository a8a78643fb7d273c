"""scikit-learn estimators whose weights are tensor trains on the tensor-product embedding."""

from __future__ import annotations

import os
from contextlib import closing
from math import prod
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from multimode.backends import BackendLike, Tensor, as_tensors
from multimode.kernels.embedded import Columns, ColumnSpread, Distinct, Embed, Signs, Winner
from multimode.kernels.train_weights import Extend
from multimode.models import TensorTrain
from multimode.regression import inputs
from multimode.regression.embedding import fitted_embedding
from multimode.regression.estimator import Estimator, r_squared
from multimode.regression.train_sweeps import Trains
from multimode.solvers.driver import iterate
from multimode.sources import ArraySource, Source
from multimode.sources.arrays import library_of
from multimode.support.blas import serial_blas
from multimode.support.checks import check_count, check_nonnegative
from multimode.support.types import Array, Shape
from multimode.support.warnings import ConvergenceWarning, warn

_LAZY_LIBRARIES = ("dask", "zarr", "h5py", "torch", "jax", "jaxlib", "cupy")


class _TrainEstimator(Estimator):
    def __init__(
        self,
        rank: int = 8,
        alpha: float | None = None,
        *,
        span: float | None = None,
        max_iter: int = 30,
        tol: float = 0.02,
        random_state: Any = 0,
        backend: BackendLike = "auto",
        progress: bool | None = None,
    ) -> None:
        self.rank = rank
        self.alpha = alpha
        self.span = span
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.backend = backend
        self.progress = progress

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trains_")

    def _begin(self, X: Any, y: Any) -> Source:
        """Check the settings and X, and forget any earlier fit."""
        self.__dict__.pop("trains_", None)
        for name in ("rank", "max_iter"):
            check_count(name, getattr(self, name))
        check_nonnegative("tol", self.tol)
        if self.alpha is not None:
            check_nonnegative("alpha", self.alpha)
        if self.span is not None and not check_nonnegative("span", self.span):
            raise ValueError("span=0: give a positive angle, or None to have it chosen.")
        inputs.require_target(y)
        return self._features(X, reset=True)

    def _fit(self, x: Tensor, targets: Tensor, intercept: Array, units: Array, hinge: bool) -> None:
        """Fit to `targets`, which like `intercept` are the outputs divided by their `units`."""
        # The systems are too small to gain from BLAS's threads, which would spin against ours.
        with closing(x.monitor), serial_blas:
            embedding, variance = fitted_embedding(x, self.span)
            # Narrow angles make the non-linear terms faint, and so their weights large.
            self.alpha_ = 0.1 * min(variance, 1) ** 3 if self.alpha is None else float(self.alpha)
            start = Trains(
                x.map(embedding),
                targets,
                intercept,
                rank=int(self.rank),
                alpha=self.alpha_,
                hinge=hinge,
                rng=np.random.default_rng(self.random_state),
            )
            fitted = iterate(x, Trains.sweep, start, max_iter=self.max_iter, tol=self.tol)
        outcome = x.monitor.outcome
        self.center_, self.theta_, self._bounds = (
            embedding.center,
            embedding.theta,
            embedding.bounds,
        )
        self.intercept_, self.n_iter_ = fitted.intercept * units, len(outcome.history)
        *cores, last = fitted.cores()
        cores.append(last * units[:, None, None, None])
        self.trains_ = [TensorTrain(list(own)) for own in zip(*cores, strict=True)]
        if outcome.stop_reason == "max_iter":
            warn(
                f"{type(self).__name__} was still improving after max_iter={self.max_iter} "
                "sweeps; raise max_iter, tol or alpha.",
                ConvergenceWarning,
            )

    def _scores(self, X: Any, shape: Shape) -> Tensor:
        """The trains' values for each sample, arranged in `shape`."""
        source = self._features(X, reset=False)
        (x,) = as_tensors(source, backend=self.backend, dtype=np.float64, progress=self.progress)
        stacks = zip(*(train.cores for train in self.trains_), strict=True)
        through = Extend(list(enumerate(map(np.stack, stacks))), self.intercept_[:, None])
        embedding = Embed(x.shape, self.theta_, self.center_, self._bounds)
        scores = x.map(embedding).map(through, x.local(np.ones((1, 1, 1))))
        return scores.map(Columns(3, shape))


class TTRegressor(MultiOutputMixin, RegressorMixin, _TrainEstimator):  # type: ignore[misc]
    """Regression on the tensor-product embedding, with a tensor train of weights.

    Minimises Σ (yᵢ − ⟨W, embed(xᵢ)⟩ − b)² + α‖W‖² for each output. X and y may be arrays, data
    frames, Dask arrays, tensors or files, with samples first. X needs no scaling.

    Parameters
    ----------
    rank
        The largest rank of a train.
    alpha
        The ridge penalty. Raise it for noisy targets, and lower it for exact ones. By default
        0.1, or less if the features are so few that their angles vary little.
    span
        The angle that each feature's training range is mapped to; the wider, the less linear the
        model. By default it narrows as features multiply, and is at most π/2.
    max_iter, tol
        Stop after this many sweeps, or when one lowers the objective by less than this share.
    random_state
        The seed or generator for the starting cores.
    backend, progress
        Where the data is read, and whether to show a bar (None: in a terminal or notebook).

    Attributes
    ----------
    trains_ : list of TensorTrain
    intercept_ : (outputs,)
        W and b for each output.
    center_, theta_ : (features,)
        A feature's angle is ``theta_ * (x - center_)``.
    alpha_, n_iter_, n_features_in_, feature_names_in_
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X of shape (samples, ...) and y of shape (samples, ...)."""
        source = self._begin(X, y)
        data = inputs.gather(source, inputs.as_samples(y, "y"), None, self.backend, self.progress)
        self._y_shape, spread = data.y.shape[1:], data.y.reduce(ColumnSpread(data.y.ndim, "y"))
        # The minimum scales with each output, but the largest alone would decide when to stop.
        units = np.where(spread.deviation > 0, spread.deviation, 1)
        targets = data.y.map(Columns(data.y.ndim, units.shape, units))
        self._fit(data.x, targets, spread.mean / units, units, hinge=False)
        return self

    def predict(self, X: Any) -> Any:
        """Predictions in y's shape; lazy for a Dask array."""
        check_is_fitted(self)
        return _delivered(self._scores(X, self._y_shape))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the outputs. The predictions and y are held in memory."""
        return r_squared(self, X, y, sample_weight)


class TTClassifier(ClassifierMixin, _TrainEstimator):  # type: ignore[misc]
    """Classification with a tensor train of weights for each class against the rest.

    Minimises Σ max(0, 1 − yᵢ(⟨W, embed(xᵢ)⟩ + b))² + α‖W‖², with yᵢ = ±1. Two classes share one
    train. The parameters and attributes are those of `TTRegressor`, and `classes_`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X of shape (samples, ...) and labels y of shape (samples,)."""
        source, names = self._begin(X, y), None
        if not _is_lazy(y):  # then the labels may be text
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            names, y = np.unique(y, return_inverse=True)
        labels = inputs.as_samples(y, "y")
        if prod(labels.shape[1:]) != 1:
            raise ValueError(f"y has shape {labels.shape}; give one label for each sample.")
        data = inputs.gather(source, labels, None, self.backend, self.progress)
        codes = np.array(sorted(data.y.reduce(Distinct(data.y.ndim))))
        if len(codes) < 2:
            raise ValueError("y has only one class; give samples of two or more.")
        self.classes_ = codes.astype(labels.dtype) if names is None else names
        codes = codes[1:] if len(codes) == 2 else codes
        signs = data.y.map(Signs(data.y.ndim, codes))
        self._fit(data.x, signs, np.zeros(len(codes)), np.ones(len(codes)), hinge=True)
        return self

    def decision_function(self, X: Any) -> Any:
        """Scores of shape (samples, classes), or (samples,) for the second of two classes."""
        check_is_fitted(self)
        count = len(self.trains_)
        return _delivered(self._scores(X, (count,) if count > 1 else ()))

    def predict(self, X: Any) -> Array:
        """The class with the highest score, as a NumPy array."""
        check_is_fitted(self)
        scores = self._scores(X, (len(self.trains_),))
        return np.asarray(self.classes_[scores.map(Winner()).to_numpy().astype(int)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the samples that are classified correctly."""
        y, sample_weight = (
            as_tensors(one, dtype=np.float64)[0].to_numpy() if _is_lazy(one) else one
            for one in (y, sample_weight)
        )
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))


def _is_lazy(labels: Any) -> bool:
    """Whether `labels` are numbers that a backend should read, rather than NumPy."""
    if getattr(getattr(labels, "dtype", None), "kind", "f") not in "biuf":
        return False
    stored = isinstance(labels, str | os.PathLike | Source | np.memmap | np.ma.MaskedArray)
    return stored or library_of(labels) in _LAZY_LIBRARIES


def _delivered(result: Tensor) -> Any:
    """NumPy's array for NumPy's, which scikit-learn expects; otherwise the backend's own."""
    if isinstance(result.monitor.source, ArraySource):
        return result.to_numpy()
    return result.backend.collect(result)
