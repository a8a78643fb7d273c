"""A list of matrices with different numbers of rows, as a tensor with missing cells."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from multimode.backends import as_tensors
from multimode.backends.views import working_dtype
from multimode.sources import ForeignSource, Source, as_source
from multimode.sources.adapting import is_paths
from multimode.support.types import Array, Ranges, Shape, extents


class Padded(Source):
    """Matrices as the slices of a tensor (slice, row, column), with NaN below the short ones."""

    def __init__(self, matrices: Sequence[Source]) -> None:
        self.matrices, self.resident = matrices, all(matrix.resident for matrix in matrices)
        shape = (len(matrices), max(matrix.shape[0] for matrix in matrices), matrices[0].shape[1])
        dtype = np.result_type(*{working_dtype(matrix.dtype) for matrix in matrices})
        super().__init__(shape, dtype, name="the list of matrices")

    def read(self, ranges: Ranges) -> Array:
        slices, rows, columns = ranges
        block = np.full(extents(ranges), np.nan, self.dtype)
        for padded, matrix in zip(block, self.matrices[slices], strict=True):
            if (stop := min(rows.stop, matrix.shape[0])) > rows.start:
                padded[: stop - rows.start] = matrix.read((slice(rows.start, stop), columns))
        return block

    def read_bytes(self, extents: Shape) -> int:
        one = max(matrix.read_bytes(extents[1:]) for matrix in self.matrices)
        return prod(extents) * self.dtype.itemsize + one


def padded_if_ragged(X: Any) -> Any:
    """`X` itself, unless it is a list of matrices whose numbers of rows differ."""
    cells = isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1
    if not (cells or isinstance(X, list | tuple)) or is_paths(X):
        return X
    matrices = [as_source(item) for item in X]
    if any(matrix.ndim != 2 for matrix in matrices) or len({m.shape for m in matrices}) < 2:
        return X
    if len(widths := {matrix.shape[1] for matrix in matrices}) > 1:
        raise ValueError(
            f"X holds matrices with {sorted(widths)} columns. Only the numbers of rows may differ; "
            "transpose them if it is the columns that do."
        )
    return Padded([_on_host(matrix) for matrix in matrices])


def _on_host(matrix: Source) -> Source:
    foreign = isinstance(matrix, ForeignSource)
    return as_source(as_tensors(matrix)[0].to_numpy()) if foreign else matrix
