"""Tensors as text: the formats of Tensor Toolbox, and FROSTT's list of entries."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import TextIO

import numpy as np

from multimode.sources.arrays import ArraySource
from multimode.sources.base import Source
from multimode.sources.catalog import Entry
from multimode.sources.entries import FactoredSource, SparseSource
from multimode.sources.limits import (
    DamagedFileError,
    check_declared,
    check_expanded,
    check_fits,
    reading,
)
from multimode.sources.options import Options
from multimode.sources.textfile import open_text
from multimode.support.text import format_shape
from multimode.support.types import Array, Shape

KINDS = ("tensor", "matrix", "sptensor", "ktensor")
"""The words with which Tensor Toolbox starts a file."""

_LONG_FILE = 10**7
_FIRST_LINES = 10**4


@contextmanager
def tns_entries(path: Path, options: Options) -> Iterator[list[Entry]]:
    """The one tensor of a text file."""
    with reading(path):
        file = open_text(path, options.encoding)
    with file:
        source = _Parser(path, file, options).tensor()
    yield [Entry.of(source)]


class _Parser:
    """Reads the few lines of a header itself, and leaves the numbers to NumPy."""

    def __init__(self, path: Path, file: TextIO, options: Options) -> None:
        self.path, self.file, self.options = path, file, options
        self.name, self.line = str(path), 0

    def tensor(self) -> Source:
        kind = self.words("a tensor")[0].lower()
        if kind not in KINDS:
            return self.frostt()
        shape = self.shape()
        if kind == "sptensor":
            check_expanded(self.name, shape)
            (count,) = self.integers(1, "the number of entries")
            rows = self.rest(count * (len(shape) + 1), f"{count} entries").reshape(
                count, len(shape) + 1
            )
            return SparseSource(self.name, shape, rows[:, :-1], rows[:, -1], self.options, base=1)
        if kind == "ktensor":
            return self.ktensor(shape)
        check_fits(self.name, 8 * prod(shape))
        values = self.rest(prod(shape), f"{format_shape(shape)} values")
        return ArraySource(
            values.reshape(shape, order="F" if kind == "tensor" else "C"), name=self.name
        )

    def ktensor(self, shape: Shape) -> Source:
        (rank,) = self.integers(1, "the rank")
        weights, factors = self.numbers(rank, "the weights"), []
        for size in shape:
            if self.words("a factor matrix") != ["matrix"] or self.shape() != (size, rank):
                raise self.damaged(f"a {size}×{rank} matrix")
            factors.append(self.numbers(size * rank, "a factor matrix").reshape(size, rank))
        return FactoredSource(self.name, weights, factors)

    def frostt(self) -> Source:
        self.line -= 1
        if self.path.stat().st_size > _LONG_FILE:  # its first lines may show it to be too large
            check_expanded(self.name, self.extent(self.rows(_FIRST_LINES))[0])
        rows = self.rows()
        shape, base = self.extent(rows)
        return SparseSource(self.name, shape, rows[:, :-1], rows[:, -1], self.options, base)

    def extent(self, rows: Array) -> tuple[Shape, int]:
        """The least shape that holds these entries, and the number that indices start at."""
        ends = np.array([(column.min(), column.max()) for column in rows.T[:-1]])
        if not ends.size or not np.isfinite(ends).all():
            raise DamagedFileError(f"{self.name}: each line must give indices and then a value.")
        base = 0 if ends.min() == 0 else 1  # the format counts from 1, but some tools do not
        return tuple(max(int(last) + 1 - base, 1) for last in ends[:, 1]), base

    def shape(self) -> Shape:
        (order,) = self.integers(1, "the number of modes")
        shape = self.integers(order, f"{order} sizes")
        check_declared(self.name, shape)
        return shape

    def integers(self, count: int, what: str) -> Shape:
        words = self.words(what)
        if len(words) != count or not all(w.isdecimal() and len(w) < 19 for w in words):
            raise self.damaged(what)
        return tuple(map(int, words))

    def numbers(self, count: int, what: str) -> Array:
        values: list[float] = []
        while len(values) < count:
            words = self.words(what)
            try:
                values += map(float, words)
            except ValueError:
                raise self.damaged(what) from None
        if len(values) > count:
            raise self.damaged(f"only {count} numbers in {what}")
        return np.array(values)

    def words(self, what: str) -> list[str]:
        """Those of the next line that is neither blank nor a comment."""
        with reading(self.name):
            for line in self.file:
                self.line += 1
                if words := line.partition("#")[0].split():
                    return words
        raise DamagedFileError(f"{self.name} is empty or truncated: it ends before {what}.")

    def rest(self, count: int, what: str) -> Array:
        values = self.rows()
        if values.size != count:
            cause = "is truncated" if values.size < count else "has too many numbers"
            raise DamagedFileError(
                f"{self.name} {cause}: it declares {what}, but {values.size:,} numbers follow."
            )
        return values.ravel()

    def rows(self, most: int | None = None) -> Array:
        """The lines after the current one, which must be equally long."""
        with reading(self.name), open_text(self.path, self.options.encoding) as file:
            # NumPy reads by name much faster than from a file object, but knows only ".gz".
            text = file if self.path.suffix == ".GZ" else self.path.absolute()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*contained no data")
                return np.loadtxt(
                    text, skiprows=self.line, max_rows=most, ndmin=2, encoding=file.encoding
                )

    def damaged(self, expected: str) -> DamagedFileError:
        return DamagedFileError(f"{self.name}, line {self.line}: expected {expected}.")
