"""The figure for choosing the rank of a regression."""

from typing import Any

import numpy as np

from multimode.plot.canvas import MUTED, line_style, log_if_wide, new_figure, panels, whole_ticks
from multimode.support.types import Array


def plot_rank_path(
    singular_values: Array,
    train_error: Array,
    cv_error: Array,
    cv_std: Array,
    noise_floor: float,
    rank: int,
) -> Any:
    """The spectrum beside the error curves, with the chosen `rank` marked.

    The arrays have one entry for each rank from 1. What is NaN is left out.
    """
    figure = new_figure()
    spectrum, errors = panels(figure, 2, height=3.4)
    ranks, style = np.arange(1, len(singular_values) + 1), line_style(len(singular_values))
    spectrum.plot(ranks, singular_values, **style)
    spectrum.set(title="Spectrum", xlabel="rank", ylabel="singular value")
    errors.plot(ranks, train_error, label="training", **style)
    if not np.isnan(cv_error).all():
        errors.errorbar(ranks, cv_error, cv_std, elinewidth=0.6, label="held out ± spread", **style)
    if noise_floor > 0:
        errors.axhline(noise_floor, color=MUTED, linestyle=":", label="noise floor")
    errors.set(title="Error", xlabel="rank", ylabel="mean squared error")
    for axes, values in (spectrum, singular_values), (errors, train_error):
        axes.axvline(rank, color=MUTED, linestyle="--", linewidth=1, label=f"rank {rank}")
        whole_ticks(axes)
        log_if_wide(axes, values)
    figure.legend(*errors.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
