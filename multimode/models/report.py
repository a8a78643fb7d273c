"""What happened during a fit."""

from dataclasses import dataclass, field
from math import nan


@dataclass(frozen=True)
class Report:
    """How a model was fitted, and how well.

    Attributes
    ----------
    relative_error, squared_error
        ‖X − M‖ / ‖X‖ and ‖X − M‖², over the observed cells of the data as preprocessed.
    converged, stop_reason
        Whether the fit did what was asked, and why it ended: "closed form", "tol", "max_iter",
        "requested" (the steps of ``tol=0``), or "rank cap" (`rank=` prevented `error=`).
    iterations, history
        The steps of the final loop, and the relative error after each.
    passes
        How many times the data was read.
    diverging
        The components of a CP model that grow and cancel each other.
    undetermined
        For each mode, the positions that have too few observed cells to be determined.
    """

    relative_error: float = nan
    squared_error: float = nan
    converged: bool = True
    stop_reason: str = "closed form"
    iterations: int = 0
    passes: int = 0
    seconds: float = 0.0
    backend: str = ""
    method: str = ""
    history: tuple[float, ...] = field(default=(), repr=False)
    diverging: tuple[int, ...] = ()
    undetermined: tuple[tuple[int, ...], ...] = ()
