"""A backend that gives a kernel what `Backend` promises, and nothing more."""

import operator
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

from multimode.backends import Backend
from multimode.backends.planner import Blocking, cut
from multimode.backends.views import Call
from multimode.support.types import Array, Shape

OPERATORS = ("add", "sub", "mul", "truediv", "pow")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SHOWN = ("shape", "ndim", "dtype")


class Opaque:
    """A read-only array that NumPy cannot see into, as one on an accelerator is."""

    __array_ufunc__ = __dlpack__ = None

    def __init__(self, values: Any) -> None:
        self._values = np.asarray(values).view()
        self._values.flags.writeable = False
        self.shape, self.ndim, self.dtype = (getattr(self._values, name) for name in _SHOWN)

    def __getitem__(self, key: Any) -> "Opaque":
        return Opaque(self._values[key])

    def __abs__(self) -> "Opaque":
        return Opaque(abs(self._values))

    def __neg__(self) -> "Opaque":
        return Opaque(-self._values)

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("A block was given to NumPy; use `ops`, or ops.to_numpy(block) first.")


def _inside(block: Any) -> Array:
    if not isinstance(block, Opaque):
        raise TypeError(f"A {type(block).__name__} was used as a block; use ops.like on it first.")
    return block._values


def _method(name: str, reflected: bool) -> Callable[[Opaque, Any], Opaque]:
    def apply(block: Opaque, other: Any) -> Opaque:
        operands = (
            block._values,
            other if isinstance(other, int | float | complex) else _inside(other),
        )
        return Opaque(getattr(operator, name)(*operands[:: -1 if reflected else 1]))

    return apply


for _name in (*OPERATORS, *COMPARISONS):
    setattr(Opaque, f"__{_name}__", _method(_name, reflected=False))
for _name in OPERATORS:
    setattr(Opaque, f"__r{_name}__", _method(_name, reflected=True))


class StrictBackend(Backend):
    """Opaque blocks, cut along every axis that may be cut, for kernels that have been pickled."""

    name = "strict"

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Opaque:
        return Opaque(np.asarray(array._values if isinstance(array, Opaque) else array, dtype))

    def like(self, array: Array, block: Opaque) -> Opaque:
        return Opaque(np.asarray(array, _inside(block).dtype))

    def to_numpy(self, block: Any) -> Array:
        return block if isinstance(block, np.ndarray | np.generic) else _inside(block)  # type: ignore[return-value]

    def reshape(self, block: Opaque, shape: Shape) -> Opaque:
        return Opaque(_inside(block).reshape(shape))

    def transpose(self, block: Opaque, axes: Sequence[int]) -> Opaque:
        return Opaque(_inside(block).transpose(axes))

    def matmul(self, left: Opaque, right: Opaque) -> Opaque:
        return Opaque(_inside(left) @ _inside(right))

    def conj(self, block: Opaque) -> Opaque:
        return Opaque(_inside(block).conj())

    def where(self, condition: Opaque, chosen: Opaque, other: Opaque) -> Opaque:
        return Opaque(np.where(*map(_inside, (condition, chosen, other))))

    def sum(self, block: Opaque, axes: tuple[int, ...]) -> Opaque:
        return Opaque(_inside(block).sum(axes))

    def blocking(self, call: Call, keeps_result: bool = True) -> Blocking:
        call.kernel = pickle.loads(cloudpickle.dumps(call.kernel))  # as a cluster would
        cuts = [
            cut(size, size if axis in call.kernel.whole or axis > 3 else (size + 1) // 2, None)
            for axis, size in enumerate(call.shape)
        ]
        return replace(super().blocking(call, keeps_result), cuts=cuts)

    def _is_one_block(self, call: Call) -> bool:
        return False
