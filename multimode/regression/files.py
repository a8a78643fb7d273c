"""A regression's operands from files, and its predictions to files."""

import csv
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from multimode import sources
from multimode.backends import as_tensors
from multimode.models.export import inert
from multimode.regression.reduced_rank import ReducedRankRegression
from multimode.sources.opening import read_groups
from multimode.support.files import replacing
from multimode.support.types import Array, full_ranges
from multimode.support.warnings import warn


def open_samples(
    path: str,
    variable: str | None = None,
    columns: Sequence[str] | None = None,
    taken: Sequence[str] = (),
    **reading: Any,
) -> sources.Source:
    """An array of a file; or `columns` of a table, by default all numeric ones not `taken`."""
    if not sources.is_table(path):
        return sources.open(path, variable, columns=columns, **reading)
    if variable is not None:
        raise ValueError(f"{path} is a table: name its columns, not a variable.")
    if columns:
        return sources.open(path, columns=columns, **reading)
    from multimode.sources.tables.table import find_columns

    listed = sources.list_variables(path, **reading)
    used = find_columns(path, [one.name for one in listed], taken, "columns") if taken else []
    free = [one for index, one in enumerate(listed) if index not in used]
    numeric = [one.name for one in free if one.dtype != "text"]
    if not numeric:
        raise ValueError(f"{path} has no column of numbers left to use.")
    if text := [one.name for one in free if one.dtype == "text"]:
        warn(f"Left out the text columns of {path}: {str(text)[1:-1]:.200}.", UserWarning)
    return sources.open(path, columns=numeric, **reading)


def open_vector(path: str, name: str, **reading: Any) -> Array:
    """A column of a table, or an array of a file, with one number for each sample."""
    named: dict[str, Any] = {"columns": [name]} if sources.is_table(path) else {"variable": name}
    return np.asarray(sources.open(path, **named, **reading)).ravel()


def open_groups(path: str, name: str, **reading: Any) -> Array:
    """As `open_vector`, but a table's labels may be text or dates too."""
    if not sources.is_table(path):
        return open_vector(path, name, **reading)
    return read_groups(path, name, **reading)


def write_predictions(path: Path, model: ReducedRankRegression, x: Any, rank: int) -> None:
    """Write the predictions for `x` as .npy, or as .csv with a column for each output."""
    predicted = sources.as_source(model.predict(x, rank=rank))
    with replacing(path) as draft:
        if path.suffix.lower() == ".npy":
            header = {"descr": predicted.dtype.str, "fortran_order": False}
            with draft.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, {**header, "shape": predicted.shape})
                file.writelines(np.ascontiguousarray(slab).data for slab in _slabs(predicted))
            return
        numbered = ["_".join(["y", *map(str, at)]) for at in np.ndindex(predicted.shape[1:])]
        names = numbered if model.target_names_ is None else model.target_names_
        with draft.open("w", newline="", encoding="utf-8") as text:
            writer = csv.writer(text)
            writer.writerow(map(inert, names))
            for slab in _slabs(predicted):
                writer.writerows(slab.reshape(len(slab), -1))


def _slabs(source: sources.Source) -> Iterator[Array]:
    """The samples, a chunk at a time, so that a lazy result is never held whole."""
    lengths = source.chunks[0] if source.chunks else source.shape[:1]
    for start, stop in pairwise(accumulate(lengths, initial=0)):
        block = source.read((slice(start, stop), *full_ranges(source.shape[1:])))
        yield as_tensors(block)[0].to_numpy()
