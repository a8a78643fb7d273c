"""MATLAB files, v4 to v7.3, with the objects of Tensor Toolbox."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.sources.arrays import ArraySource
from multimode.sources.base import Source
from multimode.sources.catalog import Entry
from multimode.sources.conventions import text
from multimode.sources.entries import FactoredSource, SparseSource, from_scipy
from multimode.sources.hdf5 import number_type, open_hdf5, stored_source
from multimode.sources.limits import check_fits, check_length, reading
from multimode.sources.options import Options
from multimode.support.types import Array, Shape

Node = Any
"""A MATLAB value: an `Entry` for an array, a dict for a struct or object, a list for cells."""

_NUMBERS = {"double": "f8", "single": "f4", "logical": "?"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_HEADER = 128
_DEEPEST = 8
_ENOUGH = 4096
"""Bytes of a variable that hold its name and shape, even if they are compressed."""


@contextmanager
def matlab_entries(path: Path, options: Options) -> Iterator[list[Entry]]:
    """Every array of a file, those in structs and cells by names like ``s.data`` and ``c{2}``."""
    with reading(path), path.open("rb") as file:
        header = file.read(_HEADER)
    if header[-4:] in (b"\0\2IM", b"\2\0MI"):
        with open_hdf5(path) as file:
            with reading(path):
                tree = {key: _hdf5_node(file[key], path) for key in file if key[0] != "#"}
            yield list(_flatten(tree, path, options))
    else:
        yield list(_flatten(_v5_tree(path, header), path, options))


def _flatten(tree: dict[str, Node], path: Path, options: Options) -> Iterator[Entry]:
    for name, node in tree.items():
        if isinstance(node, dict):
            node = _toolbox_tensor(node, path, options) or node
        if isinstance(node, Entry):
            yield replace(node, name=name)
        elif isinstance(node, dict):
            yield from _flatten({f"{name}.{key}": v for key, v in node.items()}, path, options)
        elif node and all(isinstance(cell, Entry) and cell.dtype.kind == "U" for cell in node):
            yield replace(_strings([" ".join(cell.values()) for cell in node]), name=name)
        elif node:
            cells = {f"{name}{{{index}}}": cell for index, cell in enumerate(node, 1)}
            yield from _flatten(cells, path, options)


def _toolbox_tensor(fields: dict[str, Node], path: Path, options: Options) -> Entry | None:
    """The tensor that an object stands for. Its fields tell its class, even in a plain struct."""
    keys = set(fields) - {"type"}
    source: Source
    if keys not in ({"data", "size"}, {"subs", "vals", "size"}, {"lambda", "u"}, {"core", "u"}):
        return None
    try:
        if "u" in keys:
            factors = [factor.values() for factor in fields["u"]]
            if "lambda" in keys:
                core = fields["lambda"].values().ravel()
            else:
                core = next(_flatten({"": fields["core"]}, path, options)).values()
                core = core.reshape([factor.shape[1] for factor in factors], order="F")
            return Entry.of(FactoredSource(str(path), core, factors))
        shape = tuple(map(int, fields["size"].values().ravel()))
        if "data" in keys:
            data: Entry = fields["data"]
            if prod(shape) != prod(data.shape):
                return None
            if data.shape == shape:
                return _as_double(data, path)
            source = ArraySource(data.values().reshape(shape, order="F"), name=str(path))
        else:
            subscripts = fields["subs"].values().reshape(-1, len(shape))
            values = fields["vals"].values().ravel()
            source = SparseSource(str(path), shape, subscripts, values, options, base=1)
        return Entry.of(source)
    except (AttributeError, TypeError, IndexError, StopIteration):
        return None  # a struct of the user's own, whose fields only have the same names


def _as_double(data: Entry, path: Path) -> Entry:
    """MATLAB saves doubles that are all whole numbers as integers, and so SciPy loads them."""
    if data.dtype.kind not in "iu":
        return data
    return Entry.of(ArraySource(data.values().astype(float), name=str(path)))


def _strings(rows: Any) -> Entry:
    values = np.strings.rstrip(np.array(rows, dtype=str).ravel())
    return Entry("", values.shape, values.dtype, lambda: ArraySource(values), lambda: values)


def _deferred(shape: Shape, dtype: Any, path: Path, values: Callable[[], Array]) -> Entry:
    return Entry("", shape, np.dtype(dtype), lambda: ArraySource(values(), name=str(path)), values)


def _listing(path: Path, header: bytes) -> list[tuple[str, Shape, str]]:
    """The name, shape and class of each variable of a v4 or v5 file."""
    from scipy.io import whosmat

    with reading(path), path.open("rb") as file:
        if header[-2:] not in (b"IM", b"MI"):
            return list(whosmat(file))
        # SciPy would take a truncated file for one with fewer variables, and lists none of
        # them if one is a table, a string or a date. So it is shown one at a time.
        tag = struct.Struct("<4xI" if header[-2:] == b"IM" else ">4xI")
        listing, end, size = [], _HEADER, path.stat().st_size
        while end < size:
            file.seek(end)
            start = file.read(tag.size)
            (length,) = tag.unpack(start.ljust(tag.size, b"\0"))
            check_length(path, end := end + tag.size + length, size)
            with suppress(TypeError):
                listing += whosmat(BytesIO(header + start + file.read(min(length, _ENOUGH))))
        return [variable for variable in listing if not variable[0].startswith("__")]


def _v5_tree(path: Path, header: bytes) -> dict[str, Node]:
    from scipy.io import loadmat

    def load(names: list[str]) -> dict[str, Any]:
        with reading(path), path.open("rb") as file:
            return dict(loadmat(file, variable_names=names, spmatrix=False))

    def array(name: str, shape: Shape, kind: str) -> Entry:
        def values() -> Array:
            check_fits(path, prod(shape) * np.dtype(kind).itemsize)
            stored = load([name])[name]
            if hasattr(stored, "toarray"):  # a sparse matrix of logicals is listed as dense
                stored = stored.toarray()
            return np.asarray(stored, None if stored.dtype.kind == "c" else kind)

        return _deferred(shape, kind, path, values)

    listing = _listing(path, header)
    nested = [name for name, _, kind in listing if kind not in _NUMBERS]
    loaded = load(nested) if nested else {}
    return {
        name: array(name, shape, _NUMBERS[kind])
        if kind in _NUMBERS
        else _v5_node(loaded.get(name), path)
        for name, shape, kind in listing
    }


def _v5_node(value: Any, path: Path) -> Node:
    kind = type(value).__name__
    if hasattr(value, "tocoo"):
        return _sparse(value, path)
    if not isinstance(value, np.ndarray) or kind in ("MatlabOpaque", "MatlabFunction"):
        return None
    if value.dtype.names:
        structs = [
            {field: _v5_node(record[field], path) for field in value.dtype.names}
            for record in value.ravel(order="F")
        ]
        return structs[0] if len(structs) == 1 else structs
    if value.dtype == object:
        return [_v5_node(cell, path) for cell in value.ravel(order="F")]
    if value.dtype.kind == "U":
        return _strings(value)
    return _deferred(value.shape, value.dtype, path, lambda: value)


def _sparse(matrix: Any, path: Path) -> Entry:
    def source() -> Source:
        return from_scipy(matrix, str(path))

    return Entry("", matrix.shape, matrix.dtype, source, lambda: np.asarray(source()))


def _hdf5_node(node: Any, path: Path, depth: int = 0) -> Node:
    kind = text(node.attrs.get("MATLAB_class", ""))
    if depth > _DEEPEST:  # references can form a loop
        return None
    if "MATLAB_sparse" in node.attrs:
        from scipy.sparse import csc_array

        data, rows, starts = (np.asarray(node.get(key, ())) for key in ("data", "ir", "jc"))
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        matrix = csc_array((data.view(number_type(data.dtype)), rows, starts), shape)
        matrix.check_format()
        return _sparse(matrix, path)
    if not hasattr(node, "shape"):
        return {key: _hdf5_node(child, path, depth + 1) for key, child in node.items()}
    if node.attrs.get("MATLAB_empty"):  # what is stored is then the shape
        empty = _deferred((0, 0), float, path, lambda: np.empty((0, 0)))
        return _strings([]) if kind == "char" else empty
    if node.dtype == object:
        cells = node[()].ravel()
        return [_hdf5_node(node.file[reference], path, depth + 1) for reference in cells]
    if kind == "char":
        rows = np.atleast_2d(node[()].T).astype("<u2")
        return _strings([row.tobytes().decode("utf-16-le", "replace") for row in rows])
    if kind not in _NUMBERS:
        return None

    def source() -> Source:
        return stored_source(node, str(path), reverse=True)

    dtype = number_type(node.dtype)
    return Entry("", node.shape[::-1], dtype, source, lambda: np.asarray(source()))
