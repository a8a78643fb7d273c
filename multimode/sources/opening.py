"""From a path to a `Source`."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from multimode.sources.adapting import is_paths
from multimode.sources.base import Source
from multimode.sources.catalog import Coords, Variable, open_entry
from multimode.sources.formats import TABLES, format_of, is_url, read_entries, read_table
from multimode.sources.joined import join_sources
from multimode.sources.labels import natural_key
from multimode.sources.options import Options
from multimode.support.files import StrPath
from multimode.support.types import Array

Paths = StrPath | Sequence[StrPath]


def open(
    path: Paths,
    variable: str | None = None,
    *,
    dims: Sequence[str] | None = None,
    coords: Coords | None = None,
    columns: Sequence[str] | None = None,
    join: int | str | None = None,
    combine: str | None = None,
    absent: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> Source:
    """Open a file as a labelled tensor that any fit accepts, lazily if its format allows.

    Parameters
    ----------
    path
        A file, a Zarr folder or URL, or several files to join: a list or a pattern like ``*.nc``.
    variable
        Which array to take, where a file has several; of a long table, the column of values.
    dims
        Names for the modes; of a long table, the columns of labels, in the order of the modes.
    coords
        Vectors in the same file that label modes: ``{1: "EmAx"}`` or ``[None, "EmAx", "ExAx"]``.
    columns
        Read these columns of a table as a matrix of shape (rows, columns), not in long form.
        A name may be a pattern such as ``"X*"``.
    join
        The mode along which to join files; by default the one whose coordinates differ.
    combine : {"mean", "sum", "min", "max", "first", "last"}, optional
        How to merge rows or entries that give the same cell. Without it, they are an error.
    absent : {"fill", "missing"}, optional
        What chunks hold that a Zarr or HDF5 array lacks, or cells that a sparse file leaves out.
    sheet
        Which sheet of a workbook to read.
    decimal : {".", ","}, optional
        A table's decimal mark, where its numbers leave that open.
    dayfirst
        Whether 01/02/2024 is in February, where a table's dates leave that open.
    encoding
        That of a text file which is not UTF-8.

    Returns
    -------
    Source
        It has `shape`, `dtype` and `labels`; ``numpy.asarray`` loads it. Missing cells are NaN.
    """
    options = Options(combine, absent, sheet, decimal, dayfirst, encoding)
    dims, columns = ([names] if isinstance(names, str) else names for names in (dims, columns))
    paths, matched = _expand(path)
    parts = [_open_one(one, variable, dims, coords, columns, options) for one in paths]
    if len(parts) == 1:
        return parts[0]
    return join_sources(parts, 0 if join is None and columns else join, sort=matched)


def read_columns(path: Paths, columns: Sequence[str], **options: Any) -> Source:
    """Columns of a table as a matrix: short for ``open(path, columns=columns, ...)``."""
    return open(path, columns=columns, **options)


def list_variables(path: Paths, **options: Any) -> list[Variable]:
    """The arrays in a file, or the columns of a table; of several files, those of the first.

    `options` are those of `open` that say how to read, such as `sheet` and `encoding`.
    """
    path = _expand(path)[0][0]
    kind, how = format_of(path), Options(**options)
    if kind not in TABLES:
        with read_entries(path, kind, how) as entries:
            return [entry.describe() for entry in entries]
    if kind == "parquet":
        from multimode.sources.tables.parquet import parquet_variables

        return parquet_variables(Path(path))
    return read_table(Path(path), kind, how).variables()


def is_table(path: Paths) -> bool:
    """Whether a file is a table, and so takes `columns`."""
    return format_of(_expand(path)[0][0]) in TABLES


def read_groups(path: Paths, column: str, **options: Any) -> Array:
    """A number for each row of one or several tables, which rows share if their label does."""
    from multimode.sources.tables.table import group_numbers

    how = Options(**options)
    tables = [read_table(Path(one), format_of(one), how) for one in _expand(path)[0]]
    return group_numbers(tables, column)


def _open_one(
    path: StrPath,
    variable: str | None,
    dims: Sequence[str] | None,
    coords: Coords | None,
    columns: Sequence[str] | None,
    options: Options,
) -> Source:
    kind, name = format_of(path), str(path)
    if kind not in TABLES:
        if columns is not None:
            raise ValueError(f"columns={columns!r}: {name} is no table; give variable= instead.")
        with read_entries(path, kind, options) as entries:
            return open_entry(name, entries, variable, dims, coords)
    if coords is not None:
        raise ValueError(f"coords={coords!r}: {name} is a table, which labels its modes itself.")
    if columns is None:
        from multimode.sources.tables.long import pivot

        return pivot(read_table(Path(path), kind, options), variable, dims)
    if variable is not None or dims is not None:
        raise ValueError(
            "Give columns= for a matrix, or variable= and dims= for long form; not both."
        )
    if kind == "parquet":
        from multimode.sources.tables.parquet import parquet_columns

        return parquet_columns(Path(path), columns, options)
    return read_table(Path(path), kind, options).matrix(columns)


def _expand(path: Paths) -> tuple[list[StrPath], bool]:
    """The files that `path` names, and whether it was a pattern."""
    if not isinstance(path, str | os.PathLike):
        if not is_paths(path):
            raise TypeError(f"path={path!r:.80}: give a path, or a list of paths.")
        if len(path) == 1:  # as the command line gives a pattern
            return _expand(path[0])
        return [one for each in path for one in _expand(each)[0]], False
    if is_url(path):
        return [str(path)], False
    local = Path(os.path.expanduser(path))
    if not glob.has_magic(str(local)) or local.exists():
        return [local], False
    matches = sorted(glob.glob(str(local), recursive=True), key=natural_key)
    if not matches:
        raise FileNotFoundError(f"No file matches {path}.")
    return list(map(Path, matches)), True
