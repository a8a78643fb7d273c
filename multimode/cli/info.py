"""``multimode info``."""

import os
from math import prod
from typing import Any

import click

import multimode as mm
from multimode import sources
from multimode.backends import as_tensors
from multimode.cli import options
from multimode.cli.errors import as_options
from multimode.cli.printing import examples, show
from multimode.cli.summaries import counted, model_facts, model_lines
from multimode.kernels.cells import Survey
from multimode.models import Model, archive
from multimode.sources import Labels, Source
from multimode.sources.limits import DamagedFileError
from multimode.support.text import format_bytes, format_shape
from multimode.support.types import Shape

SCANNED_BYTES = 10**9
"""The size up to which the data is read, unasked, to count its missing cells."""

LISTED = 30

Description = tuple[dict[str, Any], dict[str, object]]
"""The facts for JSON, and the lines for people."""


@click.command(
    epilog=examples(
        "multimode info data.mat",
        "multimode info wind.nc --variable u --json",
        "multimode info model.npz",
    )
)
@options.files
@click.option(
    "--scan/--no-scan",
    default=None,
    help="Read the data to count its missing cells; by default up to 1 GB.",
)
@options.as_json
@options.computing
@options.reading()
def command(
    files: tuple[str, ...],
    reading: dict[str, Any],
    scan: bool | None,
    as_json: bool,
    **computing: Any,
) -> None:
    """Describe a data file, several that are joined, or a saved model."""
    if len(files) == 1 and os.path.isfile(files[0]) and archive.is_archive(files[0]):
        show(*_saved(mm.load(files[0])), as_json)
        return
    try:
        source = mm.open(files, **reading)
    except ValueError as error:
        chosen = reading.keys() & {"variable", "columns", "dims", "coords"}
        if isinstance(error, DamagedFileError) or chosen or len(files) > 1:
            raise
        facts, lines = _variables(files, reading)
        if not lines:
            raise
        # No one tensor stands out, and what the file holds is what the user came to learn.
        note = as_options(str(error), command.params)
        if "\n" in note:  # it would list them again
            note = "Choose an array with --variable."
        show({"kind": "data", **facts, "note": note}, lines | {"no one tensor": note}, as_json)
        return
    parts = [_tensor(source), _missing(source, scan, computing)]
    if not sources.is_table(files):
        parts.append(_variables(files, reading))
    facts, lines = (
        {k: v for part in side for k, v in part.items()} for side in zip(*parts, strict=True)
    )
    show(facts, lines, as_json)


def _saved(model: Any) -> Description:
    if isinstance(model, Model):
        dense = prod(model.shape) * model.dtype.itemsize
        facts, lines = _labels(model.labels, model.shape)
        lines = {"dtype": model.dtype.name, **lines}
        return model_facts(model, dense) | facts, model_lines(model, dense) | lines
    facts = {
        "kind": type(model).__name__,
        "rank": model.rank_,
        "alpha": model.alpha_,
        "samples": model.n_samples_seen_,
        "features": model.n_features_in_,
        "targets": len(model.y_factor_),
    }
    return facts, facts


def _tensor(source: Source) -> Description:
    chunk = tuple(max(lengths) for lengths in source.chunks) if source.chunks else None
    count = prod(map(len, source.chunks or ()))
    facts, lines = _labels(source.labels, source.shape)
    shared = {
        "kind": "data",
        "name": source.name,
        "shape": source.shape,
        "dims": source.labels.dims,
    }
    stored = {"dtype": source.dtype.name, "bytes": source.nbytes, "chunks": chunk}
    return shared | stored | facts, {
        "data": source.name,
        "shape": format_shape(source.shape) or "scalar",
        "dtype": f"{source.dtype.name}, {format_bytes(source.nbytes)}",
        "chunks": f"{format_shape(chunk)}, {counted(count, 'chunk')}" if chunk else "none",
        **lines,
    }


def _labels(labels: Labels, shape: Shape) -> Description:
    """Each named mode, with its first and last coordinates."""
    ends = {dim: values[[0, -1]] for dim, values in labels.coords.items() if len(values)}
    lines: dict[str, object] = {}
    for mode, dim in enumerate(labels.dims or ()):
        span = " from {!s} to {!s}".format(*ends[dim]) if dim in ends else ""
        lines[f"mode {mode}"] = f"{dim}: {shape[mode]}{span}"
    return {"coords": {dim: {"first": a, "last": b} for dim, (a, b) in ends.items()}}, lines


def _missing(source: Source, scan: bool | None, computing: dict[str, Any]) -> Description:
    missing = infinite = 0
    if source.dtype.kind in "fc" and source.nbytes:
        if not (source.nbytes <= SCANNED_BYTES if scan is None else scan):
            unknown = dict.fromkeys(("missing", "missing_share", "infinite"))
            return unknown, {"missing": "not counted; --scan reads the data to count"}
        census = as_tensors(source, **computing)[0].reduce(Survey())
        missing, infinite = census.missing, census.infinite
    share = missing / max(prod(source.shape), 1)
    return {"missing": missing, "missing_share": share, "infinite": infinite}, {
        "missing": f"{100 * share:.3g} % ({counted(missing, 'cell')})" if missing else "none",
        "infinite": counted(infinite, "cell") if infinite else None,
    }


def _variables(files: tuple[str, ...], reading: dict[str, Any]) -> Description:
    """All that the file holds; no lines if that is one array."""
    how = {k: v for k, v in reading.items() if k not in ("variable", "dims", "coords", "join")}
    found = sources.list_variables(files, **how)
    listed = [
        *map(str, found[:LISTED]),
        *[f"and {len(found) - LISTED} more"] * (len(found) > LISTED),
    ]
    lines: dict[str, object] = {"variables": listed} if len(found) > 1 else {}
    return {"variables": [vars(variable) for variable in found]}, lines
