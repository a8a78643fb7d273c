"""Parquet files."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from multimode.sources.base import Source, overlaps
from multimode.sources.catalog import Variable
from multimode.sources.limits import check_declared, check_fits, reading
from multimode.sources.options import Options
from multimode.sources.tables.table import (
    Table,
    as_floats,
    column_labels,
    find_columns,
    is_number_type,
)
from multimode.support.types import Array, Ranges, Shape, extents

_BATCH_CELLS = 2**19


class ParquetSource(Source):
    """Numeric columns of a Parquet file, read one row group at a time."""

    def __init__(self, path: Path, fields: Sequence[Any], groups: Sequence[int]) -> None:
        self.path, self.columns = path.absolute(), [field.name for field in fields]
        single = all(pa.types.is_float32(field.type) for field in fields)
        self.groups = tuple(groups)
        super().__init__(
            (sum(groups), len(fields)),
            np.float32 if single else np.float64,
            name=str(path),
            chunks=(tuple(filter(None, groups)), (len(fields),)),
            labels=column_labels(self.columns),
        )

    def read(self, ranges: Ranges) -> Array:
        block = np.empty(extents(ranges), self.dtype, order="F")
        names = self.columns[ranges[1]]
        step = self._batch_columns()
        with reading(self.name), pq.ParquetFile(self.path, page_checksum_verification=True) as file:
            for group, inside, rows in overlaps(self.groups, ranges[0]):
                for start in range(0, len(names), step):
                    batch = names[start : start + step]
                    table = file.read_row_group(group, list(dict.fromkeys(batch)))
                    for index, name in enumerate(batch, start):
                        block[rows, index] = as_floats(table[name])[inside]
        return block

    def read_bytes(self, extents: Shape) -> int:
        batch = max(self.groups) * min(extents[1], self._batch_columns())
        # A batch is held packed and unpacked, beside the one before and a converted column.
        return prod(extents) * self.dtype.itemsize + 7 * 8 * batch

    def _batch_columns(self) -> int:
        return max(1, _BATCH_CELLS // max(self.groups))


def describe_parquet(path: Path) -> tuple[list[Any], list[int]]:
    """The fields, and the number of rows in each row group."""
    with reading(path), pq.ParquetFile(path) as file:
        fields = [
            field for field in file.schema_arrow if not field.name.startswith("__index_level")
        ]
        groups = [file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)]
    check_declared(path, (sum(groups), len(fields)))
    if not sum(groups):
        raise ValueError(f"{path} has no rows of data.")
    return fields, groups


def parquet_variables(path: Path) -> list[Variable]:
    """The columns, from the file's footer alone."""
    fields, groups = describe_parquet(path)
    return [
        Variable(field.name, (sum(groups),), "float64" if is_number_type(field.type) else "text")
        for field in fields
    ]


def parquet_columns(path: Path, wanted: Sequence[str], options: Options) -> Source:
    """The named columns, lazily unless some hold numbers as text."""
    fields, groups = describe_parquet(path)
    indices = find_columns(str(path), [field.name for field in fields], wanted, "columns")
    chosen = [fields[index] for index in indices]
    if all(is_number_type(field.type) for field in chosen):
        return ParquetSource(path, chosen, groups)
    return read_parquet(path, options).matrix(wanted)


def read_parquet(path: Path, options: Options) -> Table:
    """Read every column that holds one value a row."""
    fields, groups = describe_parquet(path)
    names = [field.name for field in fields if not pa.types.is_nested(field.type)]
    check_fits(path, 8 * sum(groups) * len(names))
    with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read(names)
    return Table(str(path), table.column_names, list(map(_plain, table.columns)), options)


def _plain(column: Any) -> Any:
    """A column of categories, or of a library's own type, as the values that it stores."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return column.cast(getattr(column.type, "storage_type", column.type))
