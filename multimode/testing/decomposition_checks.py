"""What every decomposition must do."""

import tracemalloc
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, getdoc, signature
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from multimode import api, registry
from multimode.backends import BackendLike
from multimode.decompositions.fitting import fit
from multimode.decompositions.preparing import prepare
from multimode.decompositions.traits import traits
from multimode.models import Model
from multimode.support.types import Array, Shape, full_ranges
from multimode.testing.running import require, require_close, run_checks
from multimode.testing.samples import Stream, planted
from multimode.testing.strict import StrictBackend

AGREEMENT = 1e-4
"""How far apart fits of the same values may lie; rounding can move an iteration's last step."""

LARGE = 2**21
"""The cells of the tensor that must not be held whole."""


def check_decomposition(
    method: str | Callable[..., Model],
    *,
    shape: Shape = (12, 10, 9),
    backends: Sequence[BackendLike] = ("tensorly", "dask"),
    skip: Collection[str] = (),
    **options: Any,
) -> None:
    """Raise a `ConformanceError` that lists each way in which a decomposition misbehaves.

    Parameters
    ----------
    method
        A name that `decompose` takes, or the function itself.
    shape
        That of the test data: two positive CP components, and a little noise.
    backends
        Those that must agree with NumPy's.
    skip
        The names of checks that do not apply.
    **options
        For the method, such as ``rank=2``.
    """
    function = registry.decompositions.load(method) if isinstance(method, str) else method
    name = method if isinstance(method, str) else getattr(method, "__name__", repr(method))
    run_checks(name, Case(name, function, options, planted(shape), backends), CHECKS, skip)


@dataclass
class Case:
    """A decomposition with its options, and the data to try it on."""

    name: str
    function: Callable[..., Model]
    options: dict[str, Any]
    X: Array
    backends: Sequence[BackendLike]

    def fit(self, X: Any, **options: Any) -> Model:
        return fit(self.name, self.function, X, **self.options | options)

    @cached_property
    def model(self) -> Model:
        return self.fit(self.X.copy())

    def require_same(
        self, X: Any, what: str, tolerance: float = AGREEMENT, **options: Any
    ) -> Model:
        """The model of `X`, which holds the usual values in another form."""
        try:
            model = self.fit(X, **options)
        except Exception as error:
            error.add_note(f"(In the fit {what}.)")
            raise
        require_close(model.to_dense(), self.model.to_dense(), tolerance, f"The fit {what}")
        return model


def description(case: Case) -> None:
    """The command line can be made from its signature and docstring."""
    require(getdoc(case.function), "It has no docstring.")
    _, *own = signature(case.function).parameters.values()
    taken = {*signature(prepare).parameters, *signature(fit).parameters, "method"}
    for parameter in own:
        named = parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        require(named, f"Its parameter {parameter} cannot be given by name.")
        free = parameter.name == "random_state" or parameter.name not in taken
        require(free, f"Its parameter {parameter.name!r} has a name that multimode uses itself.")


def decoding(case: Case) -> None:
    """The model has the data's shape, and any part of it decodes to that part of the whole."""
    model, dense = case.model, case.model.to_dense()
    require(model.shape == dense.shape == case.X.shape, f"The model has shape {dense.shape}.")
    require(np.isfinite(dense).all(), "The model holds NaN or infinity.")
    for mode, size in enumerate(model.shape):
        for span in (slice(size // 2, size), slice(size - 1, size), slice(0, size, 2)):
            ranges = (*full_ranges(model.shape[:mode]), span, *full_ranges(model.shape[mode + 1 :]))
            require_close(model.values(ranges), dense[ranges], 1e-12, f"decode({ranges})")


def true_error(case: Case) -> None:
    """The reported error is the model's own."""
    _require_true_error(case.model, case.X)


def dtypes(case: Case) -> None:
    """Integers fit as floats do; single precision stays so; complex data is fitted or refused."""
    case.require_same(case.X.astype(np.uint8), "to uint8")
    single = case.require_same(case.X.astype(np.float32), "to float32", 1e-2)
    require(single.to_dense().dtype == np.float32, "The model of float32 data decodes to float64.")
    # Turning each slice of each mode by a phase changes no rank.
    turned = case.X * np.exp(1j * np.indices(case.X.shape).sum(0))
    try:
        model = case.fit(turned)
    except (TypeError, ValueError) as refusal:
        if "complex" not in str(refusal):
            raise
        return
    _require_true_error(model, turned)
    worse = _error(model, turned) > 2 * _error(case.model, case.X) + AGREEMENT
    require(not worse, "Complex data is fitted badly; conjugate, or refuse it with a ValueError.")


def inputs(case: Case) -> None:
    """The data is never written to, and its order in memory does not matter."""
    X = case.X.copy()
    case.fit(X)
    require(np.array_equal(X, case.X), "The data was changed.")
    X.flags.writeable = False
    case.require_same(X, "to a read-only array")
    case.require_same(np.asfortranarray(X), "to an array in Fortran order")
    case.require_same(np.flip(np.flip(X).astype(">f8", order="C")), "to a reversed array")


def scales(case: Case) -> None:
    """The data's unit does not matter, and zeros give a finite model."""
    for scale in (2.0**-500, 2.0**-20, 2.0**500):
        dense = case.fit(case.X * scale).to_dense() / scale
        require_close(dense, case.model.to_dense(), 1e-3, f"The fit to X × {scale:.0e}")
    require_close(case.fit(0 * case.X).to_dense(), 0 * case.X, 1e-9, "The fit to zeros")


def reproducibility(case: Case) -> None:
    """The same call gives the same arrays, without NumPy's global generator."""
    before = repr(np.random.get_state())  # noqa: NPY002
    first, second = case.model.arrays(), case.fit(case.X.copy()).arrays()
    require(before == repr(np.random.get_state()), "It uses NumPy's global generator.")  # noqa: NPY002
    same = len(first) == len(second) and all(map(np.array_equal, first, second))
    require(same, "Two fits differ; take `random_state`, and seed everything with it.")


def blocks(case: Case) -> None:
    """Its kernels pickle, work on any block, and need only what `Backend` promises."""
    case.require_same(case.X.copy(), "on opaque blocks", backend=StrictBackend())


def agreement(case: Case) -> None:
    """Each backend gives the same model."""
    for backend in case.backends:
        X = Stream(case.X, [2] * case.X.ndim, loadable=True)
        case.require_same(X, f"on {backend}", backend=backend)


def missing_cells(case: Case) -> None:
    """If it takes incomplete data, what is hidden counts for nothing."""
    if not traits.of(case.function).missing:
        return
    observed = np.random.default_rng(0).random(case.X.shape) > 0.1
    model = case.fit(np.where(observed, case.X, np.nan))
    masked = case.fit(np.where(observed, case.X, 1e6), mask=observed, backend=StrictBackend())
    require_close(masked.to_dense(), model.to_dense(), 10 * AGREEMENT, "The fit under a mask")
    _require_true_error(model, case.X, observed)
    worse = _error(model, case.X, observed) > 1.5 * _error(case.model, case.X) + AGREEMENT
    require(not worse, "Missing cells spoil the fit; honour `tensor.weights`.")


def memory(case: Case) -> None:
    """Given a budget of half the tensor, it never holds as much as the tensor."""
    from multimode.backends.dask_backend import DaskBackend

    stretch = (LARGE / case.X.size) ** (1 / case.X.ndim)
    X = planted(tuple(round(size * stretch) for size in case.X.shape))
    slab = prod(X.shape[1:])
    stream = Stream(X, [len(X), *[1] * (X.ndim - 1)] if slab < LARGE / 32 else [4] * X.ndim)
    case.fit(case.X.copy(), backend="dask")  # so that imports are not counted
    peak = _peak_bytes(lambda: case.fit(stream, backend=DaskBackend(memory=X.nbytes // 2)))
    require(peak < X.nbytes, f"It held {peak / X.nbytes:.1f} times the tensor's size at once.")


def saving(case: Case) -> None:
    """A saved model loads as it was."""
    with TemporaryDirectory() as folder:
        case.model.save(Path(folder, "model.npz"))
        loaded = api.load(Path(folder, "model.npz"))
    require(type(loaded) is type(case.model), f"It loads as a {type(loaded).__name__}.")
    require_close(loaded.to_dense(), case.model.to_dense(), 1e-14, "The loaded model")
    require(loaded.report == case.model.report, "The loaded model has another report.")


CHECKS = (
    *(description, decoding, true_error, dtypes, inputs, scales, reproducibility),
    *(blocks, agreement, missing_cells, memory, saving),
)


def _error(model: Model, X: Array, observed: Any = ...) -> float:
    return float(np.linalg.norm((X - model.to_dense())[observed]) / np.linalg.norm(X[observed]))


def _require_true_error(model: Model, X: Array, observed: Any = ...) -> None:
    assert model.report
    claimed, true = model.report.relative_error, _error(model, X, observed)
    close = abs(claimed - true) <= 1e-4 * true + 1e-13
    require(close, f"It reports a relative error of {claimed:.6g}, which is really {true:.6g}.")


def _peak_bytes(work: Callable[[], object]) -> int:
    """The most that `work` adds to what Python and NumPy have allocated."""
    traced_already = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        work()
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not traced_already:
            tracemalloc.stop()
