"""The higher-order singular value decomposition of De Lathauwer, De Moor and Vandewalle."""

from collections.abc import Sequence

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import relative
from multimode.decompositions.forecasts import forecast_hosvd
from multimode.decompositions.traits import traits
from multimode.kernels.projections import ModeProducts
from multimode.models import Report, Tucker
from multimode.solvers.limits import Allowance, check_error, mode_caps
from multimode.solvers.linalg import adjoints
from multimode.solvers.truncation import truncate


@traits(forecast=forecast_hosvd)
def hosvd(
    tensor: Tensor, rank: int | Sequence[int] | None = None, *, error: float | None = None
) -> Tucker:
    """Classical HOSVD: the singular vectors and values of each mode's unfolding.

    With neither `rank` nor `error` nothing is discarded. For the best model of a given size, or
    for speed, use `tucker`.

    Parameters
    ----------
    rank
        How many vectors to keep, for every mode or for each. With `error` it is a cap.
    error
        The relative error to keep within, with few vectors.
    """
    caps = mode_caps(rank, range(tensor.ndim), tensor.shape)
    target = check_error(error, tensor.dtype)
    allowance = Allowance(target, lambda: tensor.squared_norm, tensor.ndim, resolve="every value")
    spectra = [truncate(tensor, (mode,), cap, allowance) for mode, cap in caps.items()]
    bases = {mode: found.vectors for mode, found in enumerate(spectra)}
    core = tensor.local(tensor.map(ModeProducts(adjoints(bases))).to_numpy())
    return Tucker(
        core.to_numpy(),
        [*bases.values()],
        singular_values=[
            np.sqrt(s.squares if s.complete else s.squares[: s.rank]) for s in spectra
        ],
        report=Report(relative(tensor.squared_norm - core.squared_norm, tensor)),
    ).canonical()
