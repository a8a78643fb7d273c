from .compression import compress
from .limits import Allowance, check_count, check_ranks
from .linalg import double, eigen, gaussian, gram_inverse, orthonormal, phases, svd
from .truncation import truncate

__all__ = [
    "Allowance",
    "check_count",
    "check_ranks",
    "compress",
    "double",
    "eigen",
    "gaussian",
    "gram_inverse",
    "orthonormal",
    "phases",
    "svd",
    "truncate",
]
