"""Cross-validation splits as groups of rows, so that one read serves them all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from multimode.kernels.moments import GroupedMoments, Grouping, Moments
from multimode.support.types import Array

Split = tuple[Array, Array]
"""What is trained on and what is held out: numbers of rows, or of groups of rows."""


class Folds(Grouping, Protocol):
    """Groups of rows, and splits in terms of the groups."""

    def splits(self) -> Iterable[Split]: ...


@dataclass(frozen=True)
class Consecutive:
    """The folds of scikit-learn's unshuffled `KFold`, numbered from `first`."""

    n_samples: int
    n_groups: int
    first: int = 0

    def labels(self, rows: slice) -> Array:
        size, longer = divmod(self.n_samples, self.n_groups)
        ends = np.cumsum(size + (np.arange(self.n_groups) < longer))
        folds = np.searchsorted(ends, np.arange(rows.start, rows.stop), side="right")
        labels: Array = (folds + self.first) % self.n_groups
        return labels

    def splits(self) -> Iterator[Split]:
        folds = np.arange(self.n_groups)
        return ((np.delete(folds, fold), folds[fold : fold + 1]) for fold in folds)


@dataclass(frozen=True)
class Refined:
    """The fewest groups of which each side of some splits is a union."""

    row_labels: Array
    n_groups: int
    group_splits: Sequence[Split] = ()

    def labels(self, rows: slice) -> Array:
        return self.row_labels[rows].astype(np.intp)

    def splits(self) -> Sequence[Split]:
        return self.group_splits

    def including(self, split: Split) -> Refined:
        """These splits and one more, given by rows. A row may be named several times."""
        n = len(self.row_labels)
        counts = [np.bincount(rows, minlength=n) for rows in split]
        labels = self.row_labels.astype(np.intp)
        for count in counts:
            keys = labels * (count.max() + 1) + count
            labels = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        example = np.empty(labels.max() + 1, np.intp)
        example[labels] = np.arange(n)
        groups, parents = np.arange(len(example)), self.row_labels[example]

        def renumbered(side: Array) -> Array:
            return np.repeat(groups, np.bincount(side, minlength=self.n_groups)[parents])

        splits = [(renumbered(train), renumbered(test)) for train, test in self.group_splits]
        splits.append((groups.repeat(counts[0][example]), groups.repeat(counts[1][example])))
        return Refined(labels.astype(np.min_scalar_type(len(groups))), len(groups), splits)


def refine(splits: Iterable[Split], n_samples: int) -> Iterator[Refined]:
    """`splits` of rows in batches, one for each read of the data.

    Disjoint and nested splits make one batch. Overlapping ones double the groups each time, and
    with them the memory, so they start a new batch every few splits.
    """
    batch = empty = Refined(np.zeros(n_samples, np.uint8), 1)
    for train, test in splits:
        split = _row_numbers(train, n_samples), _row_numbers(test, n_samples)
        grown = batch.including(split)
        if batch.group_splits and grown.n_groups > 3 * len(grown.group_splits) + 2:
            yield batch
            grown = empty.including(split)
        batch = grown
    if not batch.group_splits:
        raise ValueError("cv gave no splits. A generator is spent after one fit: give a list.")
    yield batch


def sides(moments: GroupedMoments, folds: Folds) -> Iterator[tuple[Moments, Moments]]:
    """The training and held-out moments of each split that has weight on both sides."""
    for split in folds.splits():
        train, test = ([moments[group] for group in side if group in moments] for side in split)
        if train and test:
            yield Moments.merge(train), Moments.merge(test)


def _row_numbers(side: Array, n_samples: int) -> Array:
    try:
        rows: Array = np.arange(n_samples)[np.asarray(side) if len(side) else slice(0)]
    except IndexError as error:
        raise ValueError(
            f"cv gave a split that does not suit {n_samples} samples: {error}"
        ) from None
    return rows
