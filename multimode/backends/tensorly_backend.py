"""Blocks as tensors of one of TensorLy's engines, on that engine's device."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from multimode.backends.base import Backend
from multimode.backends.numpy_backend import NUMPY, layout_of
from multimode.backends.planner import Planner
from multimode.backends.tensor import Tensor
from multimode.backends.views import Call, Stored
from multimode.sources import ForeignSource
from multimode.support.checks import check_choice
from multimode.support.types import Array, Block, Shape

ENGINES = {"numpy": "numpy", "torch": "pytorch", "jax": "jax", "jaxlib": "jax", "cupy": "cupy"}
"""The engine for the arrays of each library."""

DEVICE_BLOCK_BYTES = 2**29
"""An accelerator needs far larger blocks than a processor's cache does."""


class TensorLyBackend(Backend):
    """Computes through a TensorLy engine, without touching TensorLy's current backend.

    Parameters
    ----------
    engine
        ``"numpy"``, ``"pytorch"``, ``"jax"`` or ``"cupy"``.
    device
        The PyTorch device that files and NumPy arrays are moved to, block by block. An engine's
        own tensors stay where they are.
    """

    def __init__(self, engine: str = "numpy", device: Any = None) -> None:
        from tensorly.backend import BackendManager

        check_choice("engine", engine, set(ENGINES.values()))
        self.engine = BackendManager.load_backend(engine)
        self.engine_name, self.device = engine, device
        self.name = f"tensorly:{engine}"
        self.workers = (
            NUMPY.workers if engine == "numpy" else 1
        )  # the others have their own threads

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        # The engines' own `tensor` always copies.
        if self.engine_name == "numpy":
            return np.asarray(array, dtype)
        wanted = getattr(self.engine, dtype.name)
        if self.engine_name == "pytorch":
            if self.engine.is_tensor(array):
                return array.to(wanted)
            return _torch_view(np.asarray(array, dtype)).to(self.device)
        if isinstance(array, np.ndarray) or not self.engine.is_tensor(array):
            return self.engine.tensor(np.asarray(array, dtype), dtype=wanted)
        return array.astype(wanted, copy=False)

    def like(self, array: Array, block: Block) -> Block:
        if self.engine_name == "pytorch":
            return _torch_view(np.asarray(array)).to(block)
        return self.asarray(array, block.dtype)

    def to_numpy(self, block: Block) -> Array:
        if isinstance(block, np.ndarray | np.generic):
            return np.asarray(block)
        if self.engine_name == "pytorch":
            block = block.resolve_conj()
        return np.asarray(self.engine.to_numpy(block))

    def reshape(self, block: Block, shape: Shape) -> Block:
        return self.engine.reshape(block, shape)

    def transpose(self, block: Block, axes: Sequence[int]) -> Block:
        return self.engine.transpose(block, tuple(axes)) if block.ndim > 1 else block

    def matmul(self, left: Block, right: Block) -> Block:
        return self.engine.matmul(left, right)

    def conj(self, block: Block) -> Block:
        return self.engine.conj(block) if "complex" in str(block.dtype) else block

    def where(self, condition: Block, chosen: Block, other: Block) -> Block:
        return self.engine.where(condition, chosen, other)

    def sum(self, block: Block, axes: tuple[int, ...]) -> Block:
        return self.engine.sum(block, axis=axes)

    def layout(self, block: Block) -> tuple[int, ...]:
        strides = block.stride() if self.engine_name == "pytorch" else getattr(block, "strides", ())
        return layout_of(strides) or super().layout(block)

    def row_squares(self, rows: Block) -> Array:
        if self.engine_name == "numpy":
            return NUMPY.row_squares(rows)
        return np.square(self.to_numpy(self.engine.norm(rows, 2, axis=-1)))

    def persist(self, tensor: Tensor) -> Tensor:
        kept = super().persist(tensor)
        if not self._on_accelerator(tensor.view.leaves):
            return kept
        (leaf, *_) = tensor.view.leaves
        sample = self.asarray(leaf.source.read((slice(0, 1),) * len(leaf.shape)), tensor.dtype)
        return tensor.derive(Stored(ForeignSource(self.like(kept.to_numpy(), sample))))

    def _planner(self, call: Call, keeps_result: bool = True) -> Planner:
        least = DEVICE_BLOCK_BYTES if self._on_accelerator(call.leaves) else 0
        return Planner(call, self.memory, self.workers, keeps_result, least_bytes=least)

    def _on_accelerator(self, leaves: Sequence[Stored]) -> bool:
        arrays = [leaf.source.array for leaf in leaves if isinstance(leaf.source, ForeignSource)]
        devices = [self.device or "cpu", *(array.device for array in arrays)]
        return self.engine_name == "cupy" or any("cpu" not in str(at).lower() for at in devices)


def _torch_view(array: Array) -> Block:
    """`array` as a PyTorch tensor, copied only if PyTorch cannot share its memory."""
    shareable = array.flags.writeable and all(
        stride >= 0 and stride % array.itemsize == 0 for stride in array.strides
    )
    return sys.modules["torch"].from_numpy(array if shareable else array.copy(order="K"))
