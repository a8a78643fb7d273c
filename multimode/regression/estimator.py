"""What the estimators share: holding new samples to those of the fit, and scoring."""

from math import prod
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from multimode.backends import BackendLike
from multimode.regression import inputs
from multimode.sources import Source
from multimode.support.types import Shape


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose X has samples along its first mode, and may be stored anywhere."""

    backend: BackendLike
    progress: bool | None
    n_features_in_: int
    _x_shape: Shape
    _x_dims: tuple[str, ...] | None

    def _features(self, X: Any, reset: bool) -> Source:
        """X as a source. With `reset` its layout is noted, and otherwise held to the one noted."""
        source = inputs.as_samples(X, "X")
        carrier, shape, dims = inputs.name_carrier(X, source), source.shape[1:], source.labels.dims
        validate_data(self, carrier, reset=reset, skip_check_array=True, ensure_2d=False)
        if reset:
            self._x_shape, self._x_dims, self.n_features_in_ = shape, dims, prod(shape)
            return source
        known = self._x_dims
        if dims and known and set(dims) >= set(known[1:]) and dims[1:] != known[1:]:
            raise ValueError(f"X has modes {dims}, but was fitted on {known}; transpose it.")
        if prod(shape) != self.n_features_in_:
            raise ValueError(
                f"X has {prod(shape)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if shape != self._x_shape and min(len(shape), len(self._x_shape)) > 1:
            raise ValueError(f"X has samples of shape {shape}, but was fitted on {self._x_shape}.")
        return source

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.sparse = True
        return tags


def r_squared(model: Estimator, X: Any, y: Any, sample_weight: Any) -> float:
    """R² of the model's predictions, averaged over the outputs."""
    predicted, targets = inputs.as_samples(model.predict(X), "y"), inputs.as_samples(y, "y")
    data = inputs.gather(predicted, targets, sample_weight, model.backend, model.progress)
    flat = (side.to_numpy().reshape(side.shape[0], -1) for side in (data.y, data.x))
    return float(r2_score(*flat, sample_weight=data.weights and data.weights.to_numpy()))
