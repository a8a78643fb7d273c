from .blocks import adjoint, contract, multiply, unfolding
from .cells import Residual
from .gram import Gram
from .mttkrp import AllMttkrps, PartialContraction
from .projections import MergeModes, ModeProducts
from .weighted import Blended, WeightedResidual

__all__ = [
    "AllMttkrps",
    "Blended",
    "Gram",
    "MergeModes",
    "ModeProducts",
    "PartialContraction",
    "Residual",
    "WeightedResidual",
    "adjoint",
    "contract",
    "multiply",
    "unfolding",
]
