"""Blocks as tensors of one of TensorLy's engines, on that engine's device."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from multimode.backends.base import Backend
from multimode.backends.engines import ENGINE_OF, ENGINES
from multimode.backends.kernel import Assemble
from multimode.backends.numpy_backend import NUMPY, layout_of
from multimode.backends.planner import PASS_SHARE, Planner
from multimode.backends.tensor import Tensor
from multimode.backends.views import Call, Stored
from multimode.sources import ForeignSource, Source
from multimode.support.checks import check_choice
from multimode.support.types import Array, Block, Ranges, Shape, full_ranges

DEVICE_BLOCK_BYTES = 2**29
"""An accelerator needs far larger blocks than a processor's cache does."""

DEVICE_RESULT_COST = 200
"""An accelerator reads its own memory about this many times faster than it sends a result."""


class TensorLyBackend(Backend):
    """Computes through a TensorLy engine, without touching TensorLy's current backend.

    Parameters
    ----------
    engine
        ``"numpy"``, ``"pytorch"``, ``"jax"`` or ``"cupy"``. ``"pytorch:cuda"`` also names the
        device.
    device
        Where PyTorch computes; by default, where the data is. Data that is elsewhere is sent
        there block by block, in every pass.
    """

    def __init__(self, engine: str = "numpy", device: Any = None) -> None:
        engine, _, named = engine.partition(":")
        check_choice("engine", engine, ENGINES)
        self.engine, self.name = ENGINES[engine](named or device), f"tensorly:{engine}"
        self.workers = NUMPY.workers if engine == "numpy" else 1  # the others have their threads

    def beside(self, sources: Sequence[Source]) -> Backend:
        moved = copy(self)
        moved.engine = self.engine.beside([one.array for one in sources if self._is_own(one)])
        return moved

    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        return self.engine.asarray(array, dtype)

    def like(self, array: Array, block: Block) -> Block:
        return self.engine.like(array, block)

    def to_numpy(self, block: Block) -> Array:
        return self.engine.to_numpy(block)

    def reshape(self, block: Block, shape: Shape) -> Block:
        return self.engine.tl.reshape(block, shape)

    def transpose(self, block: Block, axes: Sequence[int]) -> Block:
        return self.engine.tl.transpose(block, tuple(axes)) if block.ndim > 1 else block

    def matmul(self, left: Block, right: Block) -> Block:
        return self.engine.matmul(left, right)

    def conj(self, block: Block) -> Block:
        return self.engine.tl.conj(block) if "complex" in str(block.dtype) else block

    def where(self, condition: Block, chosen: Block, other: Block) -> Block:
        return self.engine.tl.where(condition, chosen, other)

    def sum(self, block: Block, axes: tuple[int, ...]) -> Block:
        return self.engine.tl.sum(block, axis=axes)

    def layout(self, block: Block) -> tuple[int, ...]:
        return layout_of(self.engine.strides(block)) or super().layout(block)

    def row_squares(self, rows: Block) -> Array:
        return self.engine.row_squares(rows)

    def persist(self, tensor: Tensor) -> Tensor:
        if not self.engine.accelerated:
            return super().persist(tensor)
        transform, operands = tensor.recipe()
        kernel = _LeaveOnDevice(transform, tensor.shape)
        call = Call(kernel, [operand.view for operand in operands])
        if self._is_one_block(call) and not tensor.monitor.journal:
            block = self.reduce(kernel, *operands).block
        else:  # parts are added up, and checkpoints saved, on the host
            block = self.asarray(tensor.to_numpy(), tensor.dtype)
        return tensor.derive(Stored(ForeignSource(block)))

    @property
    def memory(self) -> int:
        return int(min(super().memory, self.engine.free_bytes))

    @property
    def result_cost(self) -> int:
        return DEVICE_RESULT_COST if self.engine.accelerated else 1

    def _planner(self, call: Call, keeps_result: bool = True) -> Planner:
        if not self._is_quick(call):
            return super()._planner(call, keeps_result)
        # The copy of a block that is sent to the device is in no kernel's workspace.
        least = min(DEVICE_BLOCK_BYTES, self.memory // 8)
        return Planner(call, self.memory, self.workers, keeps_result, least_bytes=least)

    def _is_one_block(self, call: Call) -> bool:
        if super()._is_one_block(call):
            return True
        sent = (leaf.source.nbytes for leaf in call.leaves if not self._is_own(leaf.source))
        return (
            self._is_quick(call)
            and sum(sent) <= DEVICE_BLOCK_BYTES
            and call.footprint(full_ranges(call.shape)) <= PASS_SHARE * self.memory
        )

    def _is_quick(self, call: Call) -> bool:
        """Whether an accelerator does the work, with no file to wait for."""
        return self.engine.accelerated and all(leaf.source.resident for leaf in call.leaves)

    def _is_own(self, source: Source) -> TypeGuard[ForeignSource]:
        engine = ENGINE_OF.get(source.library) if isinstance(source, ForeignSource) else None
        return engine == self.engine.name


@dataclass
class _OnDevice:
    """A result that a pass does not recognise as an array, and so does not fetch."""

    block: Block


class _LeaveOnDevice(Assemble):
    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> Any:
        return _OnDevice(self.transform(ops, ranges, *blocks))
