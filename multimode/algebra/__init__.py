"""Products, contraction, unfolding and symmetry, on arrays and on models."""

from multimode.algebra.contraction import contract, trace
from multimode.algebra.inner_products import inner, norm
from multimode.algebra.mode_products import change_basis, mode_dot, mttkrp, multi_mode_dot
from multimode.algebra.outer_products import khatri_rao, kronecker, outer
from multimode.algebra.symmetry import antisymmetrize, is_alternating, is_symmetric, symmetrize
from multimode.algebra.unfolding import fold, unfold

__all__ = [
    "antisymmetrize",
    "change_basis",
    "contract",
    "fold",
    "inner",
    "is_alternating",
    "is_symmetric",
    "khatri_rao",
    "kronecker",
    "mode_dot",
    "mttkrp",
    "multi_mode_dot",
    "norm",
    "outer",
    "symmetrize",
    "trace",
    "unfold",
]
