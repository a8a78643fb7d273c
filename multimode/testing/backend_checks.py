"""What every backend must do."""

import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from multimode import api
from multimode.backends import Axes, Backend, BackendLike, Kernel, Part, as_tensors, choose
from multimode.kernels.projections import ModeProducts
from multimode.solvers.linalg import gaussian
from multimode.support.types import Array, Block, Ranges, Shape, extents
from multimode.testing.running import require, require_close, run_checks
from multimode.testing.samples import Stream, planted

Operation = Callable[[Backend, Block, Block], Block]

OPERATIONS: dict[str, tuple[Operation, Callable[[Array, Array], Any]]] = {
    "reshape": (
        lambda ops, a, b: ops.reshape(ops.transpose(a, (2, 1, 0)), (-1, 2)),
        lambda a, b: a.T.reshape(-1, 2),
    ),
    "transpose": (lambda ops, a, b: ops.transpose(a, [1, 2, 0]), lambda a, b: np.moveaxis(a, 0, 2)),
    "matmul": (lambda ops, a, b: ops.matmul(a, b), operator.matmul),
    "matmul with a matrix": (lambda ops, a, b: ops.matmul(a[0, ...], b), lambda a, b: a[0] @ b),
    "conj": (lambda ops, a, b: ops.conj(a), lambda a, b: a.conj()),
    "where": (
        lambda ops, a, b: ops.where(abs(a) > 1, a, b),
        lambda a, b: np.where(abs(a) > 1, a, b),
    ),
    "sum": (lambda ops, a, b: ops.sum(a, (0, 2)), lambda a, b: a.sum((0, 2))),
    "sum of all": (lambda ops, a, b: ops.sum(a, (0, 1, 2)), lambda a, b: a.sum()),
    "diagonal": (lambda ops, a, b: ops.diagonal(a, 1, 2), lambda a, b: a.diagonal(0, 1, 2)),
    "arithmetic": (lambda ops, a, b: (a + b) * a / b - 0.5, lambda a, b: (a + b) * a / b - 0.5),
    "slicing": (lambda ops, a, b: a[1:2, ..., ::2], lambda a, b: a[1:2, ..., ::2]),
}
"""Each operation on a backend's blocks, and the same on NumPy's arrays."""


def check_backend(
    backend: BackendLike,
    *,
    dtypes: Sequence[Any] = ("float64", "float32", "complex128", "complex64"),
    skip: Collection[str] = (),
) -> None:
    """Raise a `ConformanceError` that lists each way in which a backend misbehaves.

    Parameters
    ----------
    backend
        A name that ``backend=`` takes, or an instance.
    dtypes
        Those that it supports.
    skip
        The names of checks that do not apply.
    """
    chosen = choose(backend, []).backend
    case = Case(chosen, [np.dtype(dtype) for dtype in dtypes])
    run_checks(getattr(chosen, "name", type(chosen).__name__), case, CHECKS, skip)


@dataclass
class Case:
    """A backend, and the types to try it with."""

    backend: Backend
    dtypes: list[np.dtype[Any]]

    def arrays(self, shape: Shape) -> Iterator[tuple[Array, float]]:
        """Random values of each type, with the tolerance that suits it."""
        for dtype in self.dtypes:
            values = gaussian(np.random.default_rng(0), shape, dtype)
            yield values.astype(dtype), 1000 * float(np.finfo(dtype).eps)


class Echo(Kernel):
    """The tensor itself, its sum, and how many blocks failed to span the `whole` modes."""

    block_bytes = 256

    def __init__(self, shape: Shape, whole: Axes = ()) -> None:
        self.shape, self.whole = shape, whole

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> dict[str, Any]:
        return {
            "values": Part(block, ranges, self.shape),
            "sum": ops.sum(block, tuple(range(block.ndim))),
            "short": sum(block.shape[mode] != self.shape[mode] for mode in self.whole),
        }


class Count(Kernel):
    """The number of cells, or an error if it is to `fail`."""

    def __init__(self, fail: bool = False) -> None:
        self.fail = fail

    def __call__(self, ops: Backend, ranges: Ranges, block: Block) -> int:
        if self.fail:
            raise ZeroDivisionError
        return prod(extents(ranges))


def conversions(case: Case) -> None:
    """Any NumPy array goes in and comes back, in the type that was asked for."""
    ops = case.backend.ops
    for X, _ in case.arrays((2, 3, 4)):
        frozen = np.broadcast_to(X, X.shape)
        swapped = X.astype(X.dtype.newbyteorder())
        block = ops.asarray(X, X.dtype)
        for array in (X, frozen, X.T, X[::-1, :, ::2], swapped, X.real > 0, X.real.astype("i2")):
            wanted = array.astype(X.dtype)
            _require_array(ops.to_numpy(ops.asarray(array, X.dtype)), wanted, 0, "asarray")
            if array.dtype.isnative:  # only data comes in another byte order
                _require_array(ops.to_numpy(ops.like(array, block)), wanted, 0, "like")
        flags = ops.to_numpy(ops.asarray(abs(block) > 1, X.dtype))
        _require_array(flags, (abs(X) > 1).astype(X.dtype), 0, "asarray of a block")


def operations(case: Case) -> None:
    """Each operation gives NumPy's result, and leaves its arguments as they were."""
    ops = case.backend.ops
    for pair, tolerance in case.arrays((2, 2, 3, 3)):
        for name, (operation, oracle) in OPERATIONS.items():
            given = [ops.asarray(array.copy(), pair.dtype) for array in pair]
            _require_array(ops.to_numpy(operation(ops, *given)), oracle(*pair), tolerance, name)
            intact = all(map(np.array_equal, map(ops.to_numpy, given), pair))
            require(intact, f"{name} writes to its arguments.")
        require_close(
            ops.squared_norm(given[0]), np.sum(abs(pair[0]) ** 2), tolerance, "squared_norm"
        )
        require(sorted(ops.layout(given[0])) == [0, 1, 2], "layout is no order of the axes.")


def reduction(case: Case) -> None:
    """A pass visits each cell once, spans the `whole` modes, and returns NumPy's arrays."""
    for X, tolerance in case.arrays((7, 6, 5)):
        for whole in ((), (0,), (1, 2)):
            for data in (X, Stream(X, (3, 2, 2), loadable=True)):
                (tensor,) = as_tensors(data, backend=case.backend)
                result = tensor.reduce(Echo(X.shape, whole))
                _require_array(result["values"], X, 0, "The sum of the parts")
                require_close(result["sum"], X.sum(), tolerance, "The sum of the results")
                require(not result["short"], f"A block does not span the modes {whole}.")
                require(tensor.monitor.passes == 1, "A pass is not counted as one read.")


def mapping(case: Case) -> None:
    """A transform is lazy, and has the same values once persisted or collected."""
    for X, tolerance in case.arrays((7, 6, 5)):
        (tensor,) = as_tensors(Stream(X, (3, 2, 2), loadable=True), backend=case.backend)
        product = tensor.map(ModeProducts({2: X[0, :2]}))
        require(not tensor.monitor.passes, "map reads the data.")
        wanted = X @ X[0, :2].T
        _require_array(product.to_numpy(), wanted, tolerance, "map")
        _require_array(case.backend.persist(product).to_numpy(), wanted, tolerance, "persist")
        (collected,) = as_tensors(case.backend.collect(product), backend=case.backend)
        _require_array(collected.to_numpy(), wanted, tolerance, "collect")


def errors(case: Case) -> None:
    """What a kernel raises reaches the caller."""
    stream = Stream(np.ones((8, 8), case.dtypes[0]), (4, 4), loadable=True)
    (tensor,) = as_tensors(stream, backend=case.backend)
    try:
        tensor.reduce(Count(fail=True))
    except ZeroDivisionError:
        return
    raise AssertionError("A kernel's exception was swallowed.")


def memory(case: Case) -> None:
    """A large tensor is read in blocks, never whole."""
    stream = Stream(np.ones((1, 1, 512), case.dtypes[0]), (64, 1, 1), shape=(64, 512, 512))
    (tensor,) = as_tensors(stream, backend=case.backend)
    require(tensor.reduce(Count()) == tensor.size, "The blocks do not cover the tensor once.")


def decompositions(case: Case) -> None:
    """The built-in methods give the models that they give on NumPy."""
    for dtype in case.dtypes:
        X = planted((9, 8, 7)).astype(dtype)
        for method in (api.cp, api.hosvd, api.tucker, api.tt):
            model = method(Stream(X, (2, 2, 2), loadable=True), 2, backend=case.backend)
            _require_array(model.to_dense(), method(X, 2).to_dense(), 1e-3, method.__name__)


CHECKS = (conversions, operations, reduction, mapping, errors, memory, decompositions)


def _require_array(found: Any, wanted: Array, tolerance: float, what: str) -> None:
    what = f"{what}, for {wanted.dtype},"
    require(isinstance(found, np.ndarray | np.generic), f"{what} gives a {type(found).__name__}.")
    require(found.dtype == wanted.dtype, f"{what} gives {found.dtype}.")
    require_close(found, wanted, tolerance, what)
