"""What each rank achieves, and the rules that pick one."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from multimode.regression.problem import NO_FREEDOM, Problem
from multimode.support.types import Array

RULES = ("auto", "cliff", "bic", "gcv")

ROUNDING = 1e-24
"""The share of the outputs' variance under which an error is taken for rounding."""

_HEADINGS = {
    "singular_value": "singular value",
    "ratio": "ratio to next",
    "train_error": "training error",
    "cv_error": "held-out error",
    "cv_std": "spread",
}


class RankPath(Bunch):  # type: ignore[misc]
    """Figures for each rank, at the chosen penalty. It prints as a table, and suits a data frame.

    Errors are mean squares over samples and outputs.

    Attributes
    ----------
    rank : (ranks,)
        1, 2, … up to the most that the data allows.
    singular_value, ratio : (ranks,)
        The singular values, and each over the next; the last over the largest that noise gives.
    train_error : (ranks,)
    cv_error, cv_std : (ranks,)
        The mean and standard deviation over folds of the held-out error; NaN if none was run.
    bic, gcv : (ranks,)
        The criteria; infinite for a rank that leaves no degrees of freedom.
    noise_floor : float
        The estimated variance of the noise, under which no held-out error can be expected.
    """

    def table(self, chosen: int | None = None) -> str:
        """The path as aligned text, with a mark at the `chosen` rank."""
        shown = [name for name in _HEADINGS if not np.isnan(self[name]).all()]
        lines = ["rank" + "".join(f"{_HEADINGS[name]:>16}" for name in shown)]
        for index, rank in enumerate(self.rank):
            cells = "".join(f"{self[name][index]:>16.5g}" for name in shown)
            lines.append(f"{rank:>4}{cells}{'  <- chosen' if rank == chosen else ''}")
        return "\n".join([*lines, f"noise floor {self.noise_floor:.5g}"])

    def __str__(self) -> str:
        return self.table()


def trace_path(
    problem: Problem, damping: float, held_out: Array | None
) -> tuple[RankPath, dict[str, int]]:
    """The path for one penalty, and the rank that each rule picks from it.

    `held_out` has the errors of shape (folds, ranks), or is None.
    """
    values, train = problem.singular_values(damping), problem.training_errors(damping)
    n, q, ranks = problem.count, problem.n_outputs, np.arange(1, len(values) + 1)
    features, cells = problem.effective_features(damping), float(n) * q
    freedom = ranks * (features + q - ranks) + q * problem.form.intercept
    spare = np.maximum(1 - freedom / cells, 0)
    # Rounding must not decide between ranks that fit exactly.
    rounding = max(ROUNDING * problem.variance, np.finfo(float).tiny)
    floored, free = np.maximum(train, rounding), spare > NO_FREEDOM
    gcv = np.divide(floored, spare**2, out=np.full(len(ranks), np.inf), where=free)
    bic = np.where(free, cells * np.log(floored) + np.log(cells) * freedom, np.inf)

    residual_rows = n - len(problem.values) - problem.form.intercept
    if residual_rows > 0:
        noise = problem.unexplained / q * n / residual_rows
    else:  # least squares interpolates, so only a smaller model leaves residuals to go by
        best = gcv.argmin()
        noise = train[best] / spare[best] if free[best] else np.nan
    # The largest singular value that noise alone would give.
    edge = np.sqrt(np.fmax(noise, rounding) / n) * (np.sqrt(features) + np.sqrt(q))
    resolved = np.maximum(np.append(values, edge), np.sqrt(rounding))
    ratio = resolved[:-1] / resolved[1:]

    folds = np.full((1, len(ranks)), np.nan) if held_out is None else held_out
    scale = max(problem.variance, rounding)  # squares of errors could overflow
    path = RankPath(
        rank=ranks,
        singular_value=values,
        ratio=ratio,
        train_error=train,
        cv_error=folds.mean(axis=0),
        cv_std=(folds / scale).std(axis=0) * scale,
        bic=bic,
        gcv=gcv,
        noise_floor=float(noise),
    )
    picks: dict[str, Any] = {
        "cliff": np.where(values > edge, ratio, 0).argmax(),
        "bic": bic.argmin(),
        "gcv": gcv.argmin(),
    }
    return path, {rule: int(index) + 1 for rule, index in picks.items()}
