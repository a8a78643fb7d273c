"""Excel workbooks."""

import warnings
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa

from multimode.sources.limits import check_fits, reading
from multimode.sources.options import Options
from multimode.sources.tables import cells
from multimode.sources.tables.layout import HEAD_ROWS, find_header, refuse_summary, without_remarks
from multimode.sources.tables.table import Table
from multimode.support.optional import require
from multimode.support.text import suggestion

Row = tuple[Any, ...]


def read_workbook(path: Path, options: Options) -> Table:
    """Read one sheet. Formulas give the values that were saved with them."""
    with reading(path), ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_fits(path, unpacked)
    rows = _read_sheet(path, options.sheet, data_only=False)
    formulas = [
        (i, j) for i, row in enumerate(rows) for j, cell in enumerate(row) if _formula(cell)
    ]
    if formulas:
        rows = _read_sheet(path, options.sheet, data_only=True)
        if all(rows[i][j] is None for i, j in formulas):
            raise ValueError(
                f"{path}, row {formulas[0][0] + 1}: the formulas have never been calculated. "
                "Open the workbook in a spreadsheet program and save it."
            )
    numbers = [number for number, row in enumerate(rows, 1) if _is_filled(row)]
    head = [[cells.clean(_text(cell)) for cell in rows[n - 1]] for n in numbers[:HEAD_ROWS]]
    header = find_header(str(path), head)
    names, numbers = head[header], numbers[header + 1 :]
    body = [rows[number - 1] + (None,) * (len(names) - len(rows[number - 1])) for number in numbers]
    columns = [_column([row[index] for row in body]) for index in range(len(names))]
    typed = [
        pa.chunked_array([[row[index] for row in body if type(row[index]) is str]], pa.string())
        for index, column in enumerate(columns)
        if cells.is_text(column)
    ]
    table = Table(str(path), names, columns, options, lambda r: f"row {numbers[r]}", typed=typed)
    return refuse_summary(without_remarks(table))


def _read_sheet(path: Path, name: str | None, *, data_only: bool) -> list[Row]:
    openpyxl = require("openpyxl", "Reading an Excel workbook")
    with reading(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=data_only)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # some programs declare them wrongly
            if name is None and len(sheets) > 1:
                sheets = {key: sheet for key, sheet in sheets.items() if _is_data(sheet)} or sheets
            if name in sheets or (name is None and len(sheets) == 1):
                return list(map(tuple, sheets[name or next(iter(sheets))].values))
    problem = "has several sheets" if name is None else f"has no sheet {name!r}"
    raise ValueError(f"{path} {problem}; give sheet=. {suggestion(name or '', sheets)}")


def _is_data(sheet: Any) -> bool:
    """Whether a sheet shows numbers, which one of notes does not."""
    texts = (str(cell).strip() for row in sheet.values for cell in row)
    return sheet.sheet_state == "visible" and any(map(cells.looks_measured, texts))


def _column(values: list[Any]) -> cells.Column:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {float, int} and (
        kinds != {int} or max(map(abs, filter(None, values)), default=0) < 2**53
    ):
        return pa.chunked_array([pa.array([v if v is None else float(v) for v in values], "f8")])
    others = {_text(v).strip().lower() for v in values if type(v) not in (float, int)}
    numeric = all(text in cells.MISSING or cells.looks_numeric(text) for text in others)
    texts = (_unmarked(v) if numeric and type(v) is float else _text(v) or None for v in values)
    return pa.chunked_array([pa.array(texts, pa.string())])


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _unmarked(number: float) -> str:
    """A true number as ``125e-2``, which holds whatever decimal mark the text beside it has."""
    sign, digits, exponent = Decimal(repr(number)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent:+}"


def _formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")


def _is_filled(row: Row) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row)
