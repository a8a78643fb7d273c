from .compression import compress
from .descent import descend
from .limits import Allowance, check_count
from .linalg import double, eigen, gaussian, gram_inverse, orthonormal, phases, svd
from .truncation import truncate

__all__ = [
    "Allowance",
    "check_count",
    "compress",
    "descend",
    "double",
    "eigen",
    "gaussian",
    "gram_inverse",
    "orthonormal",
    "phases",
    "svd",
    "truncate",
]
