"""Writing the page."""

from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files
from io import BytesIO
from typing import Any

from multimode.backends import BackendLike
from multimode.models import Model
from multimode.plot.canvas import new_figure
from multimode.report.sections import (
    cautions,
    data_sections,
    facts,
    headline,
    model_sections,
    rank_section,
)
from multimode.selection import Selection
from multimode.sources import as_source
from multimode.support.files import StrPath, check_output, replacing
from multimode.support.optional import require

SHARPNESS = 2
"""Pixels of a picture for each of the page's."""


def write_report(
    model: Model | Selection,
    path: StrPath,
    X: Any = None,
    *,
    mask: Any = None,
    samples: int | str = 0,
    title: str | None = None,
    backend: BackendLike = "auto",
    overwrite: bool = False,
) -> None:
    """Write one HTML page about a model, which needs no other file, no script and no network.

    Parameters
    ----------
    model
        Any model, or the result of `select_rank`, which adds its table.
    path
        The page's file.
    X, mask, backend
        The data, as for a fit. With it, the page shows each slice's errors and the outliers.
    samples
        The mode in which to look for outliers, by number or name.
    title
        The page's heading.
    overwrite
        Whether to replace a file at `path`.
    """
    sections = []
    if isinstance(model, Selection):
        sections, model = [rank_section(model)], model.model
    if not isinstance(model, Model):
        raise TypeError(f"The model is a {type(model).__name__}; give a decomposition's model.")
    if X is None and mask is not None:
        raise ValueError("mask= says which cells of the data to use, so give the data too.")
    source = None if X is None else as_source(X)
    if source is not None and not model.dims and source.shape == model.shape:
        model = model.replace(labels=source.labels)
    mode = model.labels.mode(samples, model.ndim)
    check_output(path, overwrite=overwrite)
    jinja = require("jinja2", "The HTML page")
    environment = jinja.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja.StrictUndefined
    )
    sections += model_sections(model)
    if source is not None:
        sections += data_sections(model, source, mode, mask=mask, backend=backend)
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        title=title or f"{type(model).__name__} model",
        headline=headline(model),
        facts=facts(model),
        cautions=cautions(model),
        sections=sections,
        has_data=X is not None,
        picture=_picture,
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", errors="replace")


def _picture(draw: Callable[[Any], None]) -> dict[str, Any]:
    """The attributes of an image. As PNG its size is bounded, however many points are drawn."""
    figure, content = new_figure(shown=False), BytesIO()
    draw(figure)
    figure.savefig(content, format="png", dpi=96 * SHARPNESS, facecolor="white")
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    source = f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"
    return {"src": source, "width": width, "height": height}
