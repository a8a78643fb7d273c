"""`Backend`, its implementations, the block planner, and the choice among them.

`DaskBackend` is imported from its own module, so that Dask loads only when it is used.
"""

from multimode.backends.base import Backend
from multimode.backends.choice import BackendLike, as_tensors, choose, loaded
from multimode.backends.kernel import CACHE_BYTES, Axes, Kernel, Together, Transform
from multimode.backends.numpy_backend import NUMPY, NumPyBackend
from multimode.backends.results import Part
from multimode.backends.tensor import Tensor
from multimode.backends.tensorly_backend import TensorLyBackend

__all__ = [
    "CACHE_BYTES",
    "NUMPY",
    "Axes",
    "Backend",
    "BackendLike",
    "Kernel",
    "NumPyBackend",
    "Part",
    "Tensor",
    "TensorLyBackend",
    "Together",
    "Transform",
    "as_tensors",
    "choose",
    "loaded",
]
