"""``multimode reconstruct``."""

from pathlib import Path
from typing import Any

import click

from multimode.cli import options
from multimode.cli.printing import examples, show
from multimode.cli.summaries import load_decomposition
from multimode.models import Model
from multimode.models.writing import SUFFIXES, Decoded
from multimode.support.text import format_bytes, format_shape


@click.command(
    epilog=examples(
        "multimode reconstruct model.npz -o smooth.zarr --memory 2GB",
        "multimode reconstruct model.npz --slice '10,:,2:5' -o part.npy",
        "multimode reconstruct model.npz --slice time=0:100:10 -o every_tenth.npy",
    )
)
@click.argument("model", metavar="MODEL")
@options.output("The .npy file or .zarr store to write.", SUFFIXES, required=True)
@click.option(
    "--slice",
    "part",
    metavar="INDEX",
    default="...",
    help="Positions from 0, as NumPy writes them (10,:,2:5) or by mode (time=0:100,1=3).",
)
@options.as_json
@options.computing
def command(model: str, output: Path, part: str, as_json: bool, **computing: Any) -> None:
    """Write the tensor that a saved model stands for, or a slice of it, block by block."""
    loaded = load_decomposition(model)
    index = _index(part, loaded)
    written = Decoded(loaded, index)
    overwrite = click.get_current_context().params["overwrite"]
    loaded.reconstruct(output, index, overwrite=overwrite, **computing)
    shape, dtype, size = written.shape, written.dtype.name, written.nbytes
    what = f"{format_shape(shape) or 'one'} {dtype}, {format_bytes(size)}"
    facts = {"output": output, "shape": shape, "dtype": dtype, "bytes": size}
    show(facts, {"written": f"{output} ({what})"}, as_json)


def _index(text: str, model: Model) -> tuple[Any, ...]:
    parts = [part.strip() for part in text.strip("[]").split(",")]
    if not any("=" in part for part in parts):
        return tuple(map(_key, parts))
    keys = {}
    for name, equals, key in (part.rpartition("=") for part in parts):
        mode = model.labels.mode(options.mode(name.strip()), model.ndim) if equals else None
        if mode is None or mode in keys:
            raise ValueError(f"--slice {text}: name a different mode in every part, or in none.")
        keys[mode] = _key(key)
    return tuple(keys.get(mode, slice(None)) for mode in range(model.ndim))


def _key(text: str) -> Any:
    try:
        if ":" in text:
            return slice(*(int(end) if end.strip() else None for end in text.split(":", 2)))
        return ... if text == "..." else int(text)
    except ValueError:
        raise ValueError(f"--slice: {text!r} is neither a position nor START:STOP:STEP.") from None
