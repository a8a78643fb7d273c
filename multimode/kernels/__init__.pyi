from .blocks import adjoint, contract, multiply, unfolding
from .cells import Residual
from .gram import Gram
from .mttkrp import AllMttkrps, PartialContraction
from .projections import MergeModes, ModeProducts

__all__ = [
    "AllMttkrps",
    "Gram",
    "MergeModes",
    "ModeProducts",
    "PartialContraction",
    "Residual",
    "adjoint",
    "contract",
    "multiply",
    "unfolding",
]
