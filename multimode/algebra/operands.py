"""Getting operands to a kernel, and its result back.

Small NumPy arrays go to the kernel as they are, since planning their one block would take longer
than the product. Everything else becomes a `Tensor` of its backend.
"""

from collections.abc import Iterable, Sequence
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from multimode.backends import NUMPY, BackendLike, Kernel, Tensor, Transform, as_tensors
from multimode.backends.planner import Blocking, BudgetError
from multimode.backends.tensor import SMALL
from multimode.backends.views import Call, Stored, working_dtype
from multimode.models import Model
from multimode.sources import ArraySource, Labels, Source, as_source
from multimode.support.memory import TooLargeError, check_fits
from multimode.support.text import format_bytes
from multimode.support.types import Array, Block, Ranges, Shape

Operand = Array | Tensor
Mode = int | str

STAY_LAZY = 'With backend="dask" the result stays lazy.'

MOST_DECODED = 2**40
"""The entries of a model beyond which visiting them all would never end."""

_UNLABELLED = Labels()
_WORKING = frozenset(map(np.dtype, "fdFD"))


class ModelSource(Source):
    """A model's values, decoded block by block."""

    def __init__(self, model: Model) -> None:
        if (size := prod(model.shape)) > MOST_DECODED:
            raise TooLargeError(
                f"{model!r} would take {format_bytes(size * model.dtype.itemsize)} as an array. "
                "Take a slice, or use mode_dot, inner or norm, which work on its factors."
            )
        super().__init__(model.shape, model.dtype, name="the model", labels=model.labels)
        self.model = model

    def read(self, ranges: Ranges) -> Array:
        return self.model.values(ranges)

    def read_bytes(self, extents: Shape) -> int:
        return 4 * super().read_bytes(extents)


def as_operands(data: Sequence[Any], backend: BackendLike) -> list[Operand]:
    """`data` on one backend, in one floating-point type."""
    if backend in ("auto", "numpy") and all(map(_is_small_array, data)):
        dtype = _common_dtype(data)
        return [item.astype(dtype, copy=False) for item in data]
    # An operand that comes twice is one source, so that its blocks are read once.
    distinct = {id(item): item for item in data}
    made = {
        k: ModelSource(v) if isinstance(v, Model) else as_source(v) for k, v in distinct.items()
    }
    sources = [made[id(item)] for item in data]
    for source in sources:
        if 0 in source.shape:
            raise ValueError(f"Shape {source.shape} has an empty mode; a tensor needs entries.")
    return list(as_tensors(*sources, backend=backend, dtype=_common_dtype(sources)))


def as_small(data: Any) -> Array:
    """A matrix or vector of any kind as a NumPy array of floats."""
    if type(data) is np.ndarray and data.dtype in _WORKING and data.size:
        return data
    (operand,) = as_operands([data], "auto")
    return operand.to_numpy() if isinstance(operand, Tensor) else operand


def widened(operand: Operand, arrays: Iterable[Array | Model]) -> Operand:
    """`operand` in the floating-point type that it shares with `arrays`."""
    dtype = operand.dtype
    for array in arrays:
        dtype = np.promote_types(dtype, array.dtype)
    if isinstance(operand, Tensor):
        return operand.replace(view=Stored(operand.view.leaves[0].source, dtype))
    return operand.astype(dtype, copy=False)


def shrinks(size: int, result_size: int) -> bool:
    """Whether a tensor is large and the result so much smaller that blocks add up cheaply."""
    return size > 8 * max(SMALL, result_size)


def has_gaps(tensor: Tensor) -> bool:
    """Whether the data is an array that only a copy can reshape: strided, reversed or masked."""
    source = tensor.view.leaves[0].source
    return isinstance(source, ArraySource) and (
        source.masked or not source.array.transpose(source.layout).flags.c_contiguous
    )


def as_list(name: str, items: Any) -> list[Any]:
    """The members of an argument that holds several arrays."""
    if isinstance(items, str) or not hasattr(items, "__iter__"):
        raise TypeError(f"{name}={items!r}: give a list.")
    return list(items)


def without(members: list[Any], name: str, place: int | None) -> list[Any]:
    """`members` less the one at `place`, which is the argument called `name`."""
    if place is None:
        return members
    if not isinstance(place, Integral):
        raise TypeError(
            f"{name} is of type {type(place).__name__}; give the place of a matrix to leave out. "
            "The matrices themselves go in one list."
        )
    if not -len(members) <= place < len(members):
        raise ValueError(f"{name}={place}: give the place of one of the {len(members)} matrices.")
    return [member for at, member in enumerate(members) if at != place % len(members)]


def mode_index(tensor: Any, mode: Mode) -> int:
    """The index of a mode of an operand or a model, given by name or number."""
    ndim = len(tensor.shape)
    if type(mode) is int and 0 <= mode < ndim:
        return mode
    return getattr(tensor, "labels", _UNLABELLED).mode(mode, ndim)


def evaluate(
    transform: Transform,
    operands: Sequence[Any],
    shape: Shape,
    alternative: str = STAY_LAZY,
) -> Block:
    """The result of `transform` as the backend's own array, reshaped to `shape`.

    If it cannot fit in memory, the error offers `alternative`.
    """
    first = operands[0]
    if isinstance(first, Tensor):
        try:
            result = first.backend.collect(first.map(transform, *operands[1:]))
        except BudgetError:  # short chunks can make a vast product; in memory, any cut will do
            held = [one.persist().replace(backend=one.backend) for one in operands]
            result = first.backend.collect(held[0].map(transform, *held[1:]))
        return result if tuple(result.shape) == shape else first.backend.reshape(result, shape)
    check_fits(shape, first.dtype, alternative)
    return transform(NUMPY, _everything(transform, operands), *operands).reshape(shape)


def blocking_for(transform: Transform, tensors: Sequence[Any]) -> Blocking | None:
    """How `transform` would be cut into blocks; None if none fit the budget."""
    call = Call(transform, [tensor.view for tensor in tensors])
    try:
        blocking: Blocking = tensors[0].backend.blocking(call, keeps_result=False)
    except BudgetError:
        return None
    return blocking


def total(kernel: Kernel, operands: Sequence[Any]) -> Any:
    """The sum of `kernel` over the operands' blocks."""
    if isinstance(operands[0], Tensor):
        return operands[0].reduce(kernel, *operands[1:])
    return kernel(NUMPY, _everything(kernel, operands), *operands)


def as_tensor(operand: Operand) -> Tensor:
    """`operand` as a tensor, for work of several steps."""
    return operand if isinstance(operand, Tensor) else as_tensors(operand)[0]


def _everything(kernel: Kernel, arrays: Sequence[Array]) -> Ranges:
    terms = kernel.axes([array.ndim for array in arrays])
    return (slice(None),) * len(set().union(*terms))


def _is_small_array(item: Any) -> bool:
    return type(item) is np.ndarray and 0 < item.size <= SMALL and item.dtype.kind in "fcbiu"


def _common_dtype(items: Sequence[Any]) -> np.dtype[Any]:
    dtypes: set[np.dtype[Any]] = {item.dtype for item in items}
    if len(dtypes) == 1 and dtypes <= _WORKING:
        return dtypes.pop()
    return np.result_type(*map(working_dtype, dtypes))
