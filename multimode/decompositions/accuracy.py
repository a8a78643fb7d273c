"""The relative error of a fit: from norms where that is accurate, and cell by cell where not."""

from math import isnan, sqrt

from multimode.backends import Tensor
from multimode.kernels.cells import Residual
from multimode.kernels.weighted import WeightedResidual
from multimode.models import Model
from multimode.solvers.weighting import weighted


def relative(squared_error: float, tensor: Tensor) -> float:
    """‖X − M‖ / ‖X‖, given ‖X − M‖². Zeros are fitted exactly."""
    total = tensor.squared_norm
    return sqrt(max(squared_error, 0) / total) if total else 0.0


def measured_error(tensor: Tensor, model: Model) -> float:
    """The relative error of `model`, under the tensor's weights if it has any, in one read."""
    if tensor.weights is None:
        return relative(tensor.reduce(Residual(model.decode)), tensor)
    weights, tensor = tensor.weights, weighted(tensor)
    return relative(tensor.reduce(WeightedResidual(model.decode), weights), tensor)


def true_error(tensor: Tensor, model: Model, target: float | None = None) -> float:
    """The error that `model` reports, unless cancellation leaves it or its `target` in doubt."""
    claimed = model.report.relative_error if model.report else float("nan")
    too_small = claimed**2 < tensor.eps**0.6
    too_close = target is not None and abs(claimed**2 - target**2) < 20 * tensor.eps
    return measured_error(tensor, model) if isnan(claimed) or too_small or too_close else claimed
