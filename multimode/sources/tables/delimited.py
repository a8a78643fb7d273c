"""CSV and TSV files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from multimode.sources.limits import DamagedFileError, reading
from multimode.sources.options import Options
from multimode.sources.tables import cells
from multimode.sources.tables.layout import HEAD_ROWS, find_header, refuse_summary, without_remarks
from multimode.sources.tables.table import Table
from multimode.sources.textfile import open_text

_SEPARATORS = "\t;|,"  # commas last: they also occur within numbers
_REMARKS = ("#", "```")
_HEAD_CHARACTERS = 12_000


def read_delimited(path: Path, options: Options) -> Table:
    """Read a text table, every cell as text."""
    with reading(path), open_text(path, options.encoding) as file:
        lines = list(_head(file))
        separator = _separator(lines)
        head = [(line, list(map(str.strip, row))) for line, row in _records(lines, separator)]
    header = find_header(str(path), [row for _, row in head])
    start, names = head[header][0], list(map(cells.clean, head[header][1]))
    names[0] = names[0].removeprefix("# ")  # as NumPy writes a header
    widths = Counter(len(row) for _, row in head[header + 1 :])
    if not widths:
        raise ValueError(f"{path} has no rows of data.")
    width = widths.most_common(1)[0][0]
    if width == 1 and len(words := head[-1][1][0].split()) == len(names[0].split()) > 1:
        raise ValueError(
            f"{path} seems to have {len(words)} columns with spaces between them. "
            "Separate them with commas, semicolons or tabs."
        )

    def body() -> Iterator[tuple[int, list[str]]]:
        with reading(path), open_text(path, options.encoding) as file:
            for line, row in _records(file, separator):
                if line > start and (len(row) == width or not _is_remark(row[0])):
                    yield line, row

    def refuse_ragged(expected: int) -> None:
        remedy = f"Complete or remove the line, and put quotes round text with {separator!r}."
        if set(widths) == {len(names) + 1}:
            remedy = (
                f"If the rows have names, as R's write.table gives them, start the header with "
                f"{separator!r}; or else put quotes round text with {separator!r}."
            )
        for line, row in body():
            if len(row) != expected:
                raise DamagedFileError(
                    f"{path}, line {line}: {len(row)} cells, where the header has {len(names)}. "
                    + remedy
                )

    try:
        columns = _read_cells(path, separator, start, width, options.encoding)
    except DamagedFileError:
        refuse_ragged(width)  # Arrow names no line; a wrong encoding is reported here too
        raise
    if any(names[width:]) or any(_filled(column).any() for column in columns[len(names) :]):
        refuse_ragged(len(names))
    table = Table(
        str(path),
        (names + [""] * width)[:width],
        columns,
        options,
        locate=lambda row: f"line {next(islice(body(), row, None), ('?',))[0]}",
        continental=separator == ";",
    )
    if (columns[-1][-1].as_py() or "").endswith(("\n", "\r")):
        raise DamagedFileError(f"{table.where(width - 1)}: a quote is opened and never closed.")
    return refuse_summary(without_remarks(table))


def _read_cells(path: Path, separator: str, skip: int, width: int, encoding: str | None) -> Any:
    """The columns below line `skip`, without the blank rows."""

    def odd_row(row: Any) -> str:
        return "skip" if _is_remark(row.text) or not row.text.strip(f' \t"{separator}') else "error"

    names = list(map(str, range(width)))
    with reading(path):
        table = pyarrow.csv.read_csv(
            pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None),
            pyarrow.csv.ReadOptions(
                skip_rows=skip,
                column_names=names,
                encoding=encoding or "utf8",
                block_size=2**22,
                use_threads=False,  # Arrow's threads must not call `odd_row` as Python exits
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=odd_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                strings_can_be_null=True,
                null_values=[""],
            ),
        )
    filled = np.zeros(table.num_rows, bool)
    for column in table.itercolumns():
        filled |= _filled(column)
        if filled.all():
            return table.columns
    return table.filter(filled).columns


def _filled(column: cells.Column) -> Any:
    return ~cells.to_numpy(pc.utf8_is_space(column).fill_null(True))


def _head(file: Iterable[str]) -> Iterator[str]:
    """The first lines; fewer where they are long, once those well outnumber any short titles."""
    lengths: list[int] = []
    for line in islice(file, HEAD_ROWS):
        yield line
        lengths.append(len(line))
        if sum(lengths) > _HEAD_CHARACTERS:
            longest = max(lengths)
            if len(lengths) > 5 + 3 * sum(8 * length < longest for length in lengths):
                return


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator)
    return ((reader.line_num, row) for row in reader if any(map(str.strip, row)))


def _separator(lines: list[str]) -> str:
    name, *below = [line.strip() for line in lines if line.strip()] or [""]
    values = [line for line in below if line.lower() not in cells.MISSING]
    numbers = all(re.fullmatch(r"-?\d+(,\d+)?([eE][-+]?\d+)?", line) for line in values)
    if numbers and "," not in name and any("," in line for line in values):
        return ";"  # a single column, with decimal commas
    return max(_SEPARATORS, key=lambda mark: _regularity(lines, mark))


def _regularity(lines: list[str], separator: str) -> int:
    """The most rows that `separator` splits into one and the same number of cells."""
    if not any(separator in line for line in lines):
        return 0
    widths = Counter(len(row) for _, row in _records(lines, separator))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _is_remark(text: str) -> bool:
    return text.startswith(_REMARKS)
