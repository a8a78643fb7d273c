"""Mode products and inner products of models, from their small arrays alone."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from multimode.backends import NUMPY
from multimode.kernels.blocks import multiply_all
from multimode.models import CP, Model, TensorTrain, Tucker
from multimode.models.cores import Scaled, exponents, ldexp, left_orthogonal, split, squeezed
from multimode.solvers.linalg import double
from multimode.sources import Labels
from multimode.support.types import Array

Factored = CP | Tucker | TensorTrain


def is_factored(data: Any) -> bool:
    """Whether `data` is a model that its factors describe entirely."""
    return isinstance(data, Factored) and not data.adjustments


def times_matrices(model: Model, matrices: Mapping[int, Array], gone: Collection[int] = ()) -> Any:
    """`model` times a matrix along each of some modes, without the `gone` modes, now of size 1.

    With no mode left the result is a number.
    """
    if not is_factored(model):
        raise ValueError(
            f"{model!r} is not a CP, Tucker or train model free of preprocessing, so no model "
            "holds the product. Multiply m.to_dask(), or m.replace(adjustments=())."
        )
    kept = [mode for mode in range(model.ndim) if mode not in gone]
    labels = Labels()
    if model.dims:
        changed = {model.dims[mode] for mode in matrices}
        coords = {dim: at for dim, at in model.labels.coords.items() if dim not in changed}
        labels = Labels(tuple(model.dims[mode] for mode in kept), coords)
    if isinstance(model, CP):
        factors = [matrices[m] @ f if m in matrices else f for m, f in enumerate(model.factors)]
        weights = model.weights
        for mode in gone:
            weights = weights * factors[mode][0]
        return CP(weights, [factors[m] for m in kept], labels=labels) if kept else weights.sum()
    if isinstance(model, Tucker):
        merged = model.matrices
        merged |= {
            m: matrix @ merged[m] if m in merged else matrix for m, matrix in matrices.items()
        }
        rows = {mode: merged[mode] for mode in gone}
        core = multiply_all(
            NUMPY, np.asarray(model.core, np.result_type(model.core, *rows.values())), rows
        )
        core = core.reshape([core.shape[mode] for mode in kept])
        return (
            Tucker(core, [merged.get(mode) for mode in kept], labels=labels) if kept else core[()]
        )
    assert isinstance(model, TensorTrain)
    cores = [matrices[m] @ core if m in matrices else core for m, core in enumerate(model.cores)]
    result = squeezed(cores, gone, np.result_type(*{core.dtype for core in cores}))
    return TensorTrain(result, labels=labels) if kept else result


def chain_inner(left: CP | TensorTrain, right: CP | TensorTrain) -> tuple[Any, int]:
    """The inner product, mode after mode, as a number and an exponent of 2.

    The number is a sum whose largest term is about 1.
    """
    if isinstance(left, TensorTrain) and isinstance(right, CP):
        value, exponent = chain_inner(right, left)
        return value.conjugate(), exponent
    (firsts, first_scale), (seconds, second_scale) = _normalised(left), _normalised(right)
    shared, exponent = np.ones((1, 1)), first_scale + second_scale
    for a, b in zip(firsts, seconds, strict=True):
        if b.ndim == 2:
            shared = shared * (a.conj().T @ b)
        elif a.ndim == 2:
            shared = np.sum(a.conj().T[..., None] * np.tensordot(shared, b, 1), axis=1)
        else:
            shared = np.tensordot(a.conj(), np.tensordot(shared, b, 1), ((0, 1), (0, 1)))
        shared, growth = split(shared)
        exponent += growth
    return shared.sum(), exponent


def _normalised(model: CP | TensorTrain) -> Scaled:
    """A train's cores, or CP's factors with the weights in the last, all of moderate size."""
    if isinstance(model, TensorTrain):
        return left_orthogonal(model.cores)
    factors, powers, weights = [], np.zeros(model.rank, np.int64), np.ones(model.rank)
    for factor in (model.weights[None], *model.factors):
        largest = exponents(factor, 0)
        unit = ldexp(double(factor), -largest)
        norms = np.linalg.norm(unit, axis=0)
        factors.append(unit / (norms + (norms == 0)))
        weights, growth = np.frexp(weights * norms)
        powers += largest + growth
    signs, *factors = factors
    factors[-1] = factors[-1] * signs * ldexp(weights, powers - powers.max())
    return Scaled(factors, int(powers.max()))
