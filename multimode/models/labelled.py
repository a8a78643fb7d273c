"""A model with its labels: as xarray objects, and as figures."""

from collections.abc import Callable, Iterator, Mapping
from math import prod
from typing import Any

import numpy as np

from multimode.backends import NUMPY
from multimode.kernels.blocks import multiply_all, unfolding
from multimode.models import CP, Model, TensorTrain, Tucker
from multimode.models.cores import mirrored
from multimode.plot.canvas import Axis, new_figure
from multimode.plot.models import MOST_LINES, draw_convergence, draw_factors, draw_spectra
from multimode.solvers.linalg import double, phases, svd
from multimode.support.checks import check_choice
from multimode.support.memory import ALWAYS_FITS
from multimode.support.optional import require
from multimode.support.types import Array

LEADING_VECTORS = 4
"""How many to draw of a basis, whose later vectors oscillate and would hide the first."""


def to_xarray(model: Model) -> Any:
    """The tensor as a DataArray, which is lazy if it is large."""
    small = prod(model.shape) * model.dtype.itemsize <= ALWAYS_FITS
    return _data_array(model.to_dense() if small else model.to_dask(), _dims(model), model)


def sel(model: Model, indexers: Mapping[str, Any], method: str | None) -> Any:
    """What xarray's `sel` gives, decoding only the box that holds it."""
    dims, box, within = _dims(model), {}, {}
    for dim, wanted in indexers.items():
        check_choice("dim", dim, dims)
        positions = _data_array(np.arange(model.shape[dims.index(dim)]), [dim], model)
        is_text = positions[dim].dtype.kind == "U"
        try:
            found = positions.sel({dim: wanted}, method=None if is_text else method)
        except KeyError:
            first, last = (axis(model, dims.index(dim)).text(end) for end in (0, -1))
            hint = "" if is_text else ' For the closest, add method="nearest".'
            raise KeyError(
                f"{dim}={wanted!r} is not among its labels, {first} to {last}.{hint}"
            ) from None
        start, stop = (int(found.min()), int(found.max()) + 1) if found.size else (0, 0)
        box[dim] = slice(start, stop)
        within[dim] = found.drop_vars(dim, errors="ignore") - start
    values = model[tuple(box.get(dim, slice(None)) for dim in dims)]
    return _data_array(values, dims, model, box).isel(within)


def factor(model: Model, mode: int | str) -> Any:
    """The factor of `mode` as a DataArray, with a row for each label; NaN if undetermined."""
    index = model.labels.mode(mode, model.ndim)
    matrix = known_factors(model).get(index)
    if matrix is None:
        raise ValueError(f"mode={mode!r} has no factor in this {type(model).__name__} model.")
    dim = _dims(model)[index]
    columns = "component" if dim != "component" else "column"
    labelled = _data_array(matrix, [dim, columns], model)
    return labelled.assign_coords({columns: np.arange(matrix.shape[1])})


def factors(model: Model) -> dict[int, Array]:
    """For each mode that has one, a matrix whose columns are the model's patterns along it.

    For a train, these are the singular vectors of the tensor's unfolding, and for a plugin's core,
    of the core's. A plugin's arrays are taken to come in the order of their modes, and are
    recognised by their sizes.
    """
    if isinstance(model, CP):
        return dict(enumerate(model.factors))
    if isinstance(model, Tucker):
        return model.matrices
    if isinstance(model, TensorTrain):
        return dict(enumerate(map(_singular_vectors, _centres(model))))
    arrays = [array for array in model.arrays() if array.ndim in (2, 3) and array.size]
    found = {}
    for mode, size in enumerate(model.shape):
        # A matrix has the mode on its rows, and a core has it in the middle.
        places = [at for at, array in enumerate(arrays) if array.shape[array.ndim - 2] == size]
        if places:
            array = arrays.pop(min(places, key=lambda at: arrays[at].ndim))
            found[mode] = array if array.ndim == 2 else _singular_vectors(array)
    return found


def known_factors(model: Model) -> dict[int, Array]:
    """The `factors`, with NaN in the rows that the data did not determine."""
    unknown = dict(enumerate(model.report.undetermined if model.report else ()))
    found = {}
    for mode, matrix in factors(model).items():
        gaps = np.isin(np.arange(len(matrix)), unknown.get(mode, ()))
        found[mode] = np.where(gaps[:, None], np.nan, matrix)
    return found


def axis(model: Model, mode: int) -> Axis:
    """The name and the labels of `mode`."""
    return Axis.of(model.labels, mode, model.shape[mode])


def plot(model: Model, kind: str) -> Any:
    """One of the model's `drawings`, as a figure."""
    check_choice("kind", kind, KINDS)
    available = drawings(model)
    if kind not in available:
        raise ValueError(f"kind={kind!r}: this {type(model).__name__} model {KINDS[kind]}.")
    figure = new_figure()
    available[kind](figure)
    return figure


KINDS = {
    "factors": "has no array that runs along a mode",
    "singular_values": "has none; those of the data come from hosvd",
    "convergence": "was not fitted by iterations",
}
"""Each kind of figure, and why a model may lack it."""


def drawings(model: Model) -> dict[str, Callable[[Any], None]]:
    """For each kind of figure that `model` has, a function that draws it on an empty one."""
    found: dict[str, Callable[[Any], None]] = {}
    if matrices := [(axis(model, mode), one) for mode, one in known_factors(model).items()]:
        is_basis = isinstance(model, Tucker | TensorTrain)
        term, most = ("vector", LEADING_VECTORS) if is_basis else ("component", MOST_LINES)
        found["factors"] = lambda figure: draw_factors(figure, matrices, term, most)
    if isinstance(model, CP):
        weights = {"weights": np.abs(model.canonical().weights)}
        found["singular_values"] = lambda f: draw_spectra(f, weights, "component", "weight")
    elif isinstance(model, Tucker | TensorTrain) and model.ndim > 1:
        found["singular_values"] = lambda f: draw_spectra(
            f, _spectra(model), "vector", "singular value"
        )
    if (report := model.report) and report.history:
        found["convergence"] = lambda f: draw_convergence(f, report.history, report.stop_reason)
    return found


def _spectra(model: Tucker | TensorTrain) -> dict[str, Array]:
    """The singular values of the data if the model kept them, or else its own."""
    names = [axis(model, mode).name for mode in range(model.ndim)]
    if isinstance(model, TensorTrain):
        bonds = enumerate(model.replace(adjustments=()).schmidt_values())
        return {f"{names[bond]} | {names[bond + 1]}": values for bond, values in bonds}
    if model.singular_values:
        return dict(zip(names, model.singular_values, strict=True))
    triangles = {mode: np.linalg.qr(matrix).R for mode, matrix in model.matrices.items()}
    core = multiply_all(NUMPY, np.asarray(model.core, model.dtype), triangles)
    return {names[mode]: svd(unfolding(NUMPY, core, (mode,)))[1] for mode in model.matrices}


def _centres(model: TensorTrain) -> Iterator[Array]:
    """Each core, up to its scale, when those before and after it are orthonormal."""
    cores = [double(core) for core in model.cores]
    lefts, rights = _triangles(cores), _triangles(mirrored(cores))[::-1]
    for left, core, right in zip(lefts, cores, rights, strict=True):
        yield np.tensordot(left, core, 1) @ right.T


def _triangles(cores: list[Array]) -> list[Array]:
    """For each core, the R factor of the product of those before it, up to its scale."""
    found = [np.ones((1, 1))]
    for core in cores[:-1]:
        triangle = np.linalg.qr(np.tensordot(found[-1], core, 1).reshape(-1, core.shape[2])).R
        found.append(triangle / (np.abs(triangle).max() or 1))
    return found


def _singular_vectors(core: Array) -> Array:
    vectors = svd(unfolding(NUMPY, core, (1,)))[0]
    return np.asarray(vectors / phases(vectors))


def _dims(model: Model) -> list[str]:
    return list(model.dims or (f"dim_{mode}" for mode in range(model.ndim)))


def _data_array(
    values: Any, dims: list[str], model: Model, box: Mapping[str, slice] | None = None
) -> Any:
    """`values` with the model's coordinates for `dims`, cut to the ranges in `box`."""
    known, box = model.labels.coords, box or {}
    coords = {dim: known[dim][box.get(dim, slice(None))] for dim in dims if dim in known}
    return require("xarray", "Labelled output").DataArray(values, coords, dims)
