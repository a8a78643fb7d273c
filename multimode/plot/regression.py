"""The figure for choosing the rank of a regression."""

from typing import Any

import numpy as np

from multimode.support.optional import require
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
    pyplot = require("matplotlib.pyplot", "Plotting")
    figure, (spectrum, errors) = pyplot.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    ranks = np.arange(1, len(singular_values) + 1)
    spectrum.plot(ranks, singular_values, "o-", markersize=4)
    spectrum.set(title="Spectrum", ylabel="singular value")
    errors.plot(ranks, train_error, "o-", markersize=4, label="training")
    if not np.isnan(cv_error).all():
        errors.errorbar(ranks, cv_error, cv_std, fmt="s-", markersize=4, label="held out ± spread")
    if noise_floor > 0:
        errors.axhline(noise_floor, color="gray", linestyle=":", label="noise floor")
    errors.set(title="Error", ylabel="mean squared error")
    for axes, values in (spectrum, singular_values), (errors, train_error):
        axes.axvline(rank, color="black", linestyle="--", linewidth=1, label=f"rank {rank}")
        axes.set_xlabel("rank")
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        if values.max() > 10 * values.min() > 0:
            axes.set_yscale("log")
    errors.legend()
    return figure
