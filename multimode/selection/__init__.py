"""Choosing a rank, and diagnostics of a fitted model."""

from multimode.selection.choosing import select_rank
from multimode.selection.consistency import core_consistency
from multimode.selection.influence import Outliers, outliers
from multimode.selection.matching import Match, factor_match
from multimode.selection.verdict import Selection

__all__ = [
    "Match",
    "Outliers",
    "Selection",
    "core_consistency",
    "factor_match",
    "outliers",
    "select_rank",
]
