"""Penalties on CP factors that rescaling the modes cannot evade.

A mode's penalty is taken with that mode carrying each component's size, and unit columns in the
others. To those it is then a ridge, with its own strength for each component.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from multimode.solvers.rules import Rule, column_squares
from multimode.support.types import Array


def penalised_update(
    rules: Sequence[Rule], factors: Sequence[Array], mode: int, mttkrp: Array, gram: Array
) -> Array:
    """`mode`'s next factor, under its own rule and the penalties of the other modes."""
    sizes, ridge = felt_by(rules, factors, mode)
    gram = gram / np.outer(sizes, sizes) + np.diag(ridge)
    return np.asarray(rules[mode].update(mttkrp / sizes, gram, factors[mode] * sizes) / sizes)


def felt_by(rules: Sequence[Rule], factors: Sequence[Array], mode: int) -> tuple[Array, Array]:
    """For each component, the product of the other modes' norms, and the ridge that they exert."""
    others = [other for other in range(len(factors)) if other != mode]
    sizes = np.sqrt(prod(column_squares(factors[other]) for other in others))
    ridge = sum(_unit_penalty(rules[other], factors[other]) for other in others)
    return np.where(sizes > 0, sizes, 1), np.asarray(ridge)


def total_penalty(rules: Sequence[Rule], factors: Sequence[Array]) -> float:
    """What all the penalties add to the squared error."""
    rates = sum(_unit_penalty(rule, factor) for rule, factor in zip(rules, factors, strict=True))
    return float(np.sum(rates * prod(map(column_squares, factors))))


def _unit_penalty(rule: Rule, factor: Array) -> Array:
    squares = column_squares(factor)
    return np.asarray(rule.penalty(factor) / np.where(squares > 0, squares, 1))
