"""What TensorLy's engines do not unify: sharing memory, devices, and the precision of products."""

import sys
from collections.abc import Sequence
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from multimode.backends.numpy_backend import NUMPY
from multimode.support.types import Array, Block


class Engine:
    """TensorLy's numpy engine, whose functions are in `tl`; subclasses say how the others differ.

    The engines' own `tensor` always copies, so `asarray` goes to each library.
    """

    name = "numpy"

    def __init__(self, device: Any = None) -> None:
        from tensorly.backend import BackendManager

        self.tl = BackendManager.load_backend(self.name)
        self.device = None if device is None else self.find(device)

    @property
    def accelerated(self) -> bool:
        """Whether blocks are held outside the processor's memory."""
        return False

    @cached_property
    def free_bytes(self) -> float:
        """The memory that is left on an accelerator, as a piece of work first finds it."""
        return inf

    def find(self, device: Any) -> Any:
        """The engine's own object for a `device` that a user asks for."""
        raise ValueError(f"device={device!r}: only the pytorch engine takes a device.")

    def beside(self, arrays: Sequence[Block]) -> "Engine":
        """A new engine for one piece of work on its own `arrays`."""
        return type(self)()

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        return np.asarray(array, dtype)

    def like(self, array: Array, block: Block) -> Block:
        return self.asarray(array, block.dtype)

    def to_numpy(self, block: Block) -> Array:
        return np.asarray(block)

    def matmul(self, left: Block, right: Block) -> Block:
        return self.tl.matmul(left, right)

    def strides(self, block: Block) -> Sequence[int]:
        return tuple(block.strides)

    def row_squares(self, rows: Block) -> Array:
        return NUMPY.row_squares(rows)


class Foreign(Engine):
    """An engine whose arrays are not NumPy's."""

    def to_numpy(self, block: Block) -> Array:
        return np.asarray(self.tl.to_numpy(block))

    def row_squares(self, rows: Block) -> Array:
        return np.square(self.to_numpy(self.tl.norm(rows, 2, axis=-1)))


class PyTorch(Foreign):
    name = "pytorch"

    @property
    def accelerated(self) -> bool:
        return self.device is not None and self.device.type != "cpu"

    @cached_property
    def free_bytes(self) -> float:
        if self.device is None or self.device.type != "cuda":
            return inf
        cuda = sys.modules["torch"].cuda
        cached = cuda.memory_reserved(self.device) - cuda.memory_allocated(self.device)
        return float(cuda.mem_get_info(self.device)[0] + cached)

    def find(self, device: Any) -> Any:
        try:
            return self.tl.zeros(1, device=device).device
        except (AssertionError, RuntimeError) as error:  # the first, if it was built without CUDA
            reason = str(error).partition("\n")[0]
            raise ValueError(f"PyTorch cannot use device={device!r}: {reason}") from error

    def beside(self, arrays: Sequence[Block]) -> Engine:
        moved, devices = PyTorch(), [array.device for array in arrays]
        # A mask on the processor follows the data to its accelerator, and the other way round.
        moved.device = self.device or max(devices, key=lambda at: at.type != "cpu", default=None)
        return moved

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        tensor = array if self.tl.is_tensor(array) else self._view(np.asarray(array, dtype))
        return tensor.to(self.device, getattr(self.tl, dtype.name))

    def like(self, array: Array, block: Block) -> Block:
        return self._view(np.asarray(array)).to(block)

    def to_numpy(self, block: Block) -> Array:
        return np.asarray(block.numpy(force=True) if self.tl.is_tensor(block) else block)

    def strides(self, block: Block) -> Sequence[int]:
        return tuple(block.stride())

    @staticmethod
    def _view(array: Array) -> Block:
        """`array` as a tensor, copied only if PyTorch cannot share its memory."""
        shareable = array.flags.writeable and all(
            stride >= 0 and stride % array.itemsize == 0 for stride in array.strides
        )
        return sys.modules["torch"].from_numpy(array if shareable else array.copy(order="K"))


class CuPy(Foreign):
    """Works on CuPy's current device."""

    name = "cupy"

    @property
    def accelerated(self) -> bool:
        return True

    @cached_property
    def free_bytes(self) -> float:
        cupy = sys.modules["cupy"]
        return float(cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes())

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        own = array if self.tl.is_tensor(array) else np.asarray(array, dtype)
        return sys.modules["cupy"].asarray(own, dtype)


class Jax(Foreign):
    """Leaves placement to JAX, which moves small operands to the data."""

    name = "jax"

    @property
    def accelerated(self) -> bool:
        return bool(self._device.platform != "cpu")

    @cached_property
    def free_bytes(self) -> float:
        stats = self._device.memory_stats() or {}
        return float(stats.get("bytes_limit", inf) - stats.get("bytes_in_use", 0))

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        own = array if self.tl.is_tensor(array) else np.asarray(array, dtype)
        return sys.modules["jax"].numpy.asarray(own, dtype)

    def matmul(self, left: Block, right: Block) -> Block:
        # By default a GPU multiplies single precision to three digits.
        return self.tl.matmul(left, right, precision="highest")

    def strides(self, block: Block) -> Sequence[int]:
        return ()

    @property
    def _device(self) -> Any:
        return sys.modules["jax"].devices()[0]


ENGINES = {engine.name: engine for engine in (Engine, PyTorch, Jax, CuPy)}

ENGINE_OF = {"numpy": "numpy", "torch": "pytorch", "jax": "jax", "jaxlib": "jax", "cupy": "cupy"}
"""The engine for the arrays of each library."""
