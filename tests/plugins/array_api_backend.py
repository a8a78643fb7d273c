"""A whole backend, over arrays that are not NumPy's and on a device that NumPy cannot read."""

import array_api_strict as xp
import numpy as np

import multimode as mm

DEVICE, HOST = xp.Device("device1"), xp.Device("CPU_DEVICE")


class ArrayApiBackend(mm.Backend):
    """Computes with array-api-strict, which has the array API standard and nothing more."""

    name = "array-api"

    def asarray(self, array, dtype):
        if not isinstance(array, np.ndarray | np.generic):
            return xp.astype(array, getattr(xp, dtype.name), copy=False, device=DEVICE)
        return xp.asarray(np.asarray(array, dtype), device=DEVICE)

    def like(self, array, block):
        return self.asarray(array, np.dtype(str(block.dtype).rpartition(".")[2]))

    def to_numpy(self, block):
        if isinstance(block, np.ndarray | np.generic):
            return np.asarray(block)
        return np.from_dlpack(block.to_device(HOST))

    def reshape(self, block, shape):
        return xp.reshape(block, shape)

    def transpose(self, block, axes):
        return xp.permute_dims(block, tuple(axes))

    def matmul(self, left, right):
        return left @ right

    def conj(self, block):
        return xp.conj(block) if xp.isdtype(block.dtype, "complex floating") else block

    def where(self, condition, chosen, other):
        return xp.where(condition, chosen, other)

    def sum(self, block, axes):
        return xp.sum(block, axis=axes)
