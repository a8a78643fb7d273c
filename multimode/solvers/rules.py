"""How alternating least squares updates one factor, given the others.

A rule lowers Σᵢ aᵢ Gᵢ aᵢᴴ − 2 Re⟨A, M⟩ plus its penalty, over the factors A, (I, R), that it
allows. M is the MTTKRP. G is one Gram matrix, (R, R), or with weights one for each row, (I, R, R).
"""

import numpy as np

from multimode.solvers.linalg import gram_inverse, svd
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
        """The best factor, or one that is better than `current`. A stack `gram` is regular."""
        return mttkrp @ gram_inverse(gram) if gram.ndim == 2 else solve_rows(mttkrp, gram)

    def penalty(self, factor: Array) -> Array:
        """What each column adds to the squared error; it grows with the square of the column."""
        return np.zeros(factor.shape[1])


class Fixed(Rule):
    """The factor is known."""

    by_row = False

    def __init__(self, factor: Array) -> None:
        self.factor = factor

    def update(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        return current


class Ridge(Rule):
    """Another rule, with `strength` times each column's squared norm as a penalty."""

    def __init__(self, strength: float, inner: Rule) -> None:
        self.strength, self.inner, self.by_row = strength, inner, inner.by_row

    def update(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        return self.inner.update(mttkrp, gram + self.strength * np.eye(gram.shape[-1]), current)

    def penalty(self, factor: Array) -> Array:
        return np.asarray(self.inner.penalty(factor) + self.strength * column_squares(factor))


class Orthogonal(Rule):
    """Orthogonal columns: Procrustes' solution for their directions, and then their lengths."""

    by_row = False

    def update(self, mttkrp: Array, gram: Array, current: Array) -> Array:
        diagonal = diagonals(gram)
        if gram.ndim == 2:
            return self._nearest(mttkrp, diagonal, current)
        # One diagonal matrix that bounds every row's brings back the case of complete data.
        mean = diagonal.mean(axis=0)
        bound = mean * np.linalg.eigvalsh(gram / np.sqrt(np.outer(mean, mean))).max()
        for _ in range(10):
            target = mttkrp - times_gram(current, gram) + current * bound
            current = self._nearest(target, bound, current)
        return current

    @staticmethod
    def _nearest(mttkrp: Array, diagonal: Array, current: Array) -> Array:
        left, _, right = svd(mttkrp * np.sqrt(column_squares(current)))
        directions = left @ right
        return np.asarray(directions * np.vecdot(directions.T, mttkrp.T).real / diagonal)


def column_squares(factor: Array) -> Array:
    """The squared norm of each column."""
    return np.asarray(np.vecdot(factor.T, factor.T).real)


def diagonals(gram: Array) -> Array:
    """The diagonal of a Gram matrix, or of each of a stack."""
    return gram.diagonal(axis1=-2, axis2=-1).real


def times_gram(rows: Array, gram: Array) -> Array:
    """Each row times the Gram matrix, or times its own of a stack."""
    return np.asarray(rows @ gram if gram.ndim == 2 else (rows[:, None] @ gram)[:, 0])


def solve_rows(mttkrp: Array, grams: Array) -> Array:
    """The rows aᵢ with aᵢ Gᵢ = mᵢ."""
    return np.linalg.solve(grams.mT, mttkrp[..., None])[..., 0]


def steadied(mttkrp: Array, gram: Array, current: Array, eps: float) -> tuple[Array, Array]:
    """The equations with a faint pull towards `current`, which makes every Gram matrix regular.

    `eps` is the precision that they were formed in. A row without any data is pulled to zero.
    """
    diagonal = diagonals(gram)
    typical = diagonal if gram.ndim == 2 else diagonal.mean(axis=0)
    # Each row's pull follows its own size, or it would outweigh a slice of small weights.
    size = (diagonal / np.where(typical > 0, typical, 1)).max(axis=-1, keepdims=True)
    pull = np.where(typical > 0, 20 * eps * (diagonal + typical * np.where(size > 0, size, 1)), 1)
    anchor = current * (diagonal.any(axis=-1, keepdims=True) | (typical == 0))
    return mttkrp + anchor * pull, gram + pull[..., None] * np.eye(len(typical))
