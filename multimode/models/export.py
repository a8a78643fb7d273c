"""A model's arrays and labels in the formats that other programs open."""

import csv
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from math import isfinite, prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.models.base import Model
from multimode.models.named import Named, attributes, facts, real_arrays
from multimode.support.files import StrPath, check_output, replacing
from multimode.support.optional import require
from multimode.support.types import Array

SHEET_ROWS, SHEET_COLUMNS = 2**20, 2**14
SHEET_WHOLE = 10**15
"""From here on a spreadsheet rounds whole numbers, which would merge identifiers."""
MATLAB_BYTES = 2**31

_NEEDS = {".xlsx": ["openpyxl"], ".nc": ["xarray", "netCDF4"]}


def export(model: Model, path: StrPath, *, overwrite: bool = False) -> None:
    """Write `model` in the format that the suffix of `path` names."""
    check_export(path)
    check_output(path, overwrite=overwrite)
    with replacing(path) as draft:
        _WRITERS[Path(path).suffix.lower()](model, draft)


def check_export(path: StrPath) -> None:
    """Refuse an unknown suffix, or one whose library is not installed."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"Cannot write {path}: end its name in {' or '.join(SUFFIXES)}.")
    for module in _NEEDS.get(suffix, ()):
        require(module, f"Writing {suffix}", package=" ".join(_NEEDS[suffix]))


def _write_csv(model: Model, path: Path) -> None:
    """One table, with the arrays below each other."""
    tables = [_Table(model, array) for array in real_arrays(model)]
    width = max((table.width for table in tables), default=0)
    # Without the byte-order mark, Excel misreads labels that are not ASCII.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(["array", "mode", "label", "index", *range(width)])
        for table in tables:
            start, padding = [table.name, inert(table.mode)], [""] * (width - table.width)
            for label, index, values in table.rows():
                writer.writerow([*start, inert(label), index, *values, *padding])


def _write_xlsx(model: Model, path: Path) -> None:
    """A sheet for each array."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    tables = [_Table(model, array) for array in real_arrays(model)]
    for table in tables:
        if table.height >= SHEET_ROWS or table.width + 2 > SHEET_COLUMNS:
            raise ValueError(f"{table.name} is too large for a sheet. Export to .mat or .nc.")
    book = Workbook()
    book.remove(book.active)

    def cell(sheet: Any, value: Any) -> Any:
        if isinstance(value, int) and abs(value) >= SHEET_WHOLE:
            value = str(value)
        if not isinstance(value, str):
            return value if value is None or isfinite(value) else None
        text = Cell(sheet, value=ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type, text.quotePrefix = "s", True  # never a formula, even once it is edited
        return text

    def add_sheet(name: str, rows: Any) -> None:
        sheet = book.create_sheet(name[-31:])
        for row in rows:
            sheet.append([cell(sheet, value) for value in row])

    for table in tables:
        add_sheet(table.name, table.sheet())
    add_sheet("about", facts(model).items())
    book.save(packed := BytesIO())
    path.write_bytes(packed.getvalue())


def _write_mat(model: Model, path: Path) -> None:
    """A variable for each attribute, with lists as cell arrays, as Tensor Toolbox takes them."""
    from scipy.io import savemat

    if model.nbytes >= MATLAB_BYTES:
        raise ValueError(
            "The model is too large for a .mat file. Export to .nc, which MATLAB reads."
        )
    content = facts(model) | attributes(model)
    if model.dims:
        coords = [_coordinates(model, mode) for mode in range(model.ndim)]
        texts = [c.tolist() if c is not None and c.dtype.kind == "U" else c for c in coords]
        content |= {"dims": model.dims, "coords": texts}
    with path.open("wb") as file:
        savemat(file, {name: _cells(value) for name, value in content.items()}, oned_as="column")


def _write_netcdf(model: Model, path: Path) -> None:
    """A variable for each array, along the model's own dimensions."""
    import xarray

    arrays = real_arrays(model)
    taken = {name for array in arrays for name in (array.name, *array.axes)}
    dims, coords = [], {}
    for mode in range(model.ndim):
        name = _mode_name(model, mode)
        legal = re.fullmatch(r"\w([^/\x00-\x1f\x7f]{0,60}[^/\s\x00-\x1f\x7f])?", name)
        dims.append(dim := name if legal and name not in taken else f"mode_{mode}")
        if name in model.labels.coords:
            values = model.labels.coords[name]
            values = values.astype(str) if values.dtype.kind == "c" else values
            coords[dim] = (dim, values, {"long_name": name})
    variables = {
        name: ([dims[axis] if isinstance(axis, int) else axis for axis in axes], values)
        for name, values, axes in arrays
    }
    told = {k: int(v) if isinstance(v, bool) else v for k, v in facts(model).items()}
    try:
        xarray.Dataset(variables, coords, told).to_netcdf(path, engine="netcdf4")
    except RuntimeError as error:  # how netCDF reports a write that failed
        raise OSError(f"{error}; the disk may be full") from error


_WRITERS: dict[str, Callable[[Model, Path], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".mat": _write_mat,
    ".nc": _write_netcdf,
}
SUFFIXES = tuple(_WRITERS)


class _Table:
    """An array as rows. Its last axis gives the columns if it is not a mode of the tensor."""

    def __init__(self, model: Model, array: Named) -> None:
        self.name, values, axes = array
        across = (values.ndim > 1 and isinstance(axes[-1], str)) or axes == ("component",)
        self.leading = values.shape[: values.ndim - across]
        self.height = prod(self.leading)
        self.width = values.shape[-1] if across else 1
        self.values = values.reshape(self.height, self.width)
        modes = [(at, axis) for at, axis in enumerate(axes) if isinstance(axis, int)]
        self.mode, self.labels = "", None
        if len(modes) == 1:
            ((self.axis, mode),) = modes
            self.mode, self.labels = _mode_name(model, mode), _coordinates(model, mode)

    def rows(self) -> Iterator[tuple[Any, Any, list[Any]]]:
        """Each row's label, its index along the leading axes, and its values."""
        for index, values in zip(np.ndindex(self.leading), self.values, strict=True):
            label = None if self.labels is None else self.labels[index[self.axis]].item()
            place = index[0] if len(index) == 1 else " ".join(map(str, index))
            yield label, place, values.tolist()

    def sheet(self) -> Iterator[list[Any]]:
        """A header and the rows, without the columns that would be empty or say nothing."""
        labelled = self.labels is not None
        heads = [self.mode] * labelled + ["index"] * (len(self.leading) > labelled)
        yield [*heads, *range(self.width)]
        for label, place, values in self.rows():
            yield [*([label] * labelled + [place])[: len(heads)], *values]


def _mode_name(model: Model, mode: int) -> str:
    return model.dims[mode] if model.dims else f"mode_{mode}"


def _coordinates(model: Model, mode: int) -> Array | None:
    """A mode's labels as real numbers or as text; dates are in ISO's form."""
    values = model.labels.coords.get(_mode_name(model, mode))
    if values is not None and values.dtype.kind == "f" and values.dtype.itemsize < 8:
        return values.astype(str).astype(float)  # or a latitude of 0.1 becomes 0.10000000149
    return values if values is None or values.dtype.kind in "iuf" else values.astype(str)


def inert(label: Any) -> Any:
    """A label that a spreadsheet would run as a formula, with the mark that keeps it text."""
    return f"'{label}" if isinstance(label, str) and re.match(r"\s*[=+@-]", label) else label


def _cells(value: Any) -> Any:
    """Lists as MATLAB's cell arrays, and None as its empty matrix."""
    if not isinstance(value, list | tuple):
        return np.empty((0, 0)) if value is None else value
    cells = np.empty(len(value), object)
    for at, item in enumerate(value):
        cells[at] = _cells(item)
    return cells
