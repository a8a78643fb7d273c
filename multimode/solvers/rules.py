"""How alternating least squares updates one factor, given the others."""

from multimode.solvers.linalg import gram_inverse
from multimode.support.types import Array


class Rule:
    """Least squares without a constraint. A constraint is a subclass.

    Attributes
    ----------
    by_row
        Whether each row is updated without regard to the others, so that a slab of the tensor
        can solve for its own rows.
    """

    by_row = True

    def update(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        """The factor A, (I, R), that minimises tr(A `gram` Aᴴ) − 2 Re⟨A, `mttkrp`⟩."""
        return mttkrp @ gram_inverse(gram)
