"""Every backend, and a way to hand each of them data in its own form."""

import dask.array
import numpy as np

BACKENDS = ["numpy", "tensorly:numpy", "tensorly:pytorch", "dask"]


def put(array, backend):
    """`array` as the backend's own array; for Dask, in uneven chunks along the first four modes."""
    if backend == "dask":
        chunks = [
            (size // 3, size - size // 3) if size >= 3 and mode < 4 else (size,)
            for mode, size in enumerate(array.shape)
        ]
        return dask.array.from_array(array, chunks=tuple(chunks), name=False)
    if backend == "tensorly:pytorch":
        import torch

        return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="K"))
    return array
