"""The rows of one mode's factor that best fit new slices, with the rest of a model held fixed."""

from collections.abc import Mapping
from math import frexp, prod
from typing import Any

import numpy as np

from multimode.backends import Tensor
from multimode.kernels.cells import Scale
from multimode.kernels.coverage import Counts, Standardized, all_but
from multimode.kernels.gradients import RowEquations
from multimode.kernels.projections import ModeProducts
from multimode.kernels.weighted import Observed
from multimode.models.base import Model
from multimode.models.cp import CP
from multimode.models.train import TensorTrain
from multimode.models.tucker import Tucker
from multimode.solvers.columns import Thresholded
from multimode.solvers.constraints import rule_for
from multimode.solvers.linalg import adjoints, double, qr
from multimode.solvers.penalties import felt_by
from multimode.solvers.rules import Rule, steadied
from multimode.solvers.weighting import cell_weights
from multimode.support.types import Array

MOST_UPDATES = 200


def best_rows(model: Model, tensor: Tensor, operands: Mapping[str, Tensor], mode: int) -> Array:
    """The rows (I, K) for the slices of `tensor`, whose mask is among its `operands`."""
    slices, exponent = _slices(model, mode)
    count, tensor = slices.shape[mode], _preprocessed(model, tensor, mode)
    weights = cell_weights(tensor, operands)
    values = tensor.map(Observed(), weights)
    census, (seen,) = values.reduce(Counts([all_but(mode, model.ndim)], tensor.shape), weights)
    if census.infinite:
        raise ValueError("X holds infinite values. Replace them, with NaN if unknown.")
    values, gaps = values.map(Scale(-exponent)), bool(seen.sum() < tensor.size)
    if not gaps:
        values, slices = _compressed(tensor.map(Scale(-exponent)), slices)
    kernel = RowEquations(slices.decode, mode, tensor.shape[mode], count, gaps)
    sides, gram = values.reduce(kernel, *[weights] * gaps)
    rows = _solve(model, mode, exponent, double(sides), double(gram), tensor.eps)
    rows[seen.ravel() < min(count, tensor.size // tensor.shape[mode])] = np.nan
    return rows.astype(np.result_type(model.dtype, tensor.dtype))


def _slices(model: Model, mode: int) -> tuple[Model, int]:
    """The model of the slices that a row mixes, divided by 2 to a power; and that power."""
    slices: Model
    if isinstance(model, CP):
        factors = _with(model.factors, mode, np.eye(model.rank))
        slices, size = CP(double(model.weights), factors), model.weights
    elif isinstance(model, Tucker):
        size = double(model.core)
        if mode not in model.matrices:  # a row is then a whole slice of the core
            others = model.rank[:mode] + model.rank[mode + 1 :]
            size = np.moveaxis(np.eye(prod(others)).reshape(-1, *others), 0, mode)
        slices = Tucker(size, _with(model.factors, mode, None))
    elif isinstance(model, TensorTrain):
        left, _, right = model.cores[mode].shape
        unit = np.eye(left * right).reshape(-1, left, right).transpose(1, 0, 2)
        slices = TensorTrain(_with([double(core) for core in model.cores], mode, unit))
        size = slices.cores[-1]
    else:
        kind = type(model).__name__
        raise TypeError(f"transform needs a CP, Tucker or TensorTrain model, not a {kind}.")
    exponent = frexp(np.abs(size).max())[1]
    return slices.scaled(2.0**-exponent), exponent


def _with(items: list[Any], at: int, item: Any) -> list[Any]:
    return [*items[:at], item, *items[at + 1 :]]


def _preprocessed(model: Model, tensor: Tensor, mode: int) -> Tensor:
    """`tensor` centred and scaled as the model's data was; NaN where the model is unknown."""
    for scale, offset in reversed(model.adjustments):
        if scale.shape[mode] == offset.shape[mode] == 1:
            tensor = tensor.map(Standardized(scale, offset)).replace(labels=tensor.labels)
        elif (scale != 1).any() or np.nan_to_num(offset).any():
            raise ValueError(
                f"The model was centred or scaled separately for each slice along mode {mode}, so "
                f"that cannot be done to new ones. Centre across mode {mode}, and scale within "
                "the others."
            )
    return tensor


def _compressed(values: Tensor, slices: Model) -> tuple[Tensor, Model]:
    """The same problem for complete data, within the spans of a Tucker model's factors."""
    if not isinstance(slices, Tucker):
        return values, slices
    split = {mode: qr(double(factor)) for mode, factor in slices.matrices.items()}
    factors = [split[mode][1] if mode in split else None for mode in range(slices.ndim)]
    projection = ModeProducts(adjoints({mode: basis for mode, (basis, _) in split.items()}))
    return values.map(projection).persist(), Tucker(slices.core, factors)


def _solve(model: Model, mode: int, exponent: int, sides: Array, gram: Array, eps: float) -> Array:
    """The solution of the normal equations under the model's constraints."""
    constraints = getattr(model, "constraints", {})
    # New rows need not be orthogonal among themselves, and nobody has fixed them.
    dropped = {"orthogonal", "fixed", *(["smooth"] if len(sides) < 3 else [])}
    named = {key: value for key, value in constraints.get(mode, {}).items() if key not in dropped}
    rule, units = rule_for(named), np.ones(sides.shape[1])
    if isinstance(model, CP) and constraints:
        rules = [rule_for(constraints.get(other, {})) for other in range(model.ndim)]
        units, ridge = felt_by(rules, [double(factor) for factor in model.factors], mode)
        units = units * np.where(model.weights != 0, np.ldexp(abs(model.weights), -exponent), 1)
        if "l1" in named and "smooth" not in named:
            # The thresholds are the fit's, so that no sample's scores depend on the others.
            limits = named["l1"] * np.abs(model.factors[mode]).mean(axis=0) * units**2
            gram = gram + np.diag((ridge + named.get("ridge", 0)) * units**2)
            rule, units = Thresholded("nonnegative" in named), np.where(limits > 0, limits, 1)
        else:
            gram = gram + np.diag(ridge * units**2)
    return np.asarray(_converged(rule, sides / units, gram / np.outer(units, units), eps) / units)


def _converged(rule: Rule, sides: Array, gram: Array, eps: float) -> Array:
    rows = Rule().update(*steadied(sides, gram, 0 * sides, eps), sides)
    for _ in range(MOST_UPDATES):
        before, rows = rows, rule.update(*steadied(sides, gram, rows, eps), rows)
        if np.abs(rows - before).max() <= max(eps, 1e-11) * np.abs(rows).max():
            break
    return rows
