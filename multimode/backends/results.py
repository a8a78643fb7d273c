"""Adding up what kernels return."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multimode.support.types import Array, Block, Ranges, Shape


@dataclass
class Part:
    """The `values` to add at `ranges` in an array of `shape` that starts as zeros.

    Between them, the blocks' parts must cover the array.
    """

    values: Block
    ranges: Ranges
    shape: Shape


class Parts(dict[tuple[tuple[int, int], ...], Part]):
    """A sum of parts, kept apart so that it is never larger than they are."""

    @classmethod
    def of(cls, part: Part) -> "Parts":
        return cls({tuple((span.start, span.stop) for span in part.ranges): part})

    def __add__(self, other: "Parts") -> "Parts":
        total = Parts(self)
        for place, part in other.items():
            values = total[place].values + part.values if place in total else part.values
            total[place] = Part(values, part.ranges, part.shape)
        return total


def map_leaves(function: Callable[..., Any], result: Any, *others: Any) -> Any:
    """Apply `function` to the matching leaves of results that have the same nesting."""
    if type(result) in (tuple, list):
        members = zip(result, *others, strict=True)
        return type(result)([map_leaves(function, *matching) for matching in members])
    if type(result) is dict:
        return {
            key: map_leaves(function, value, *(other[key] for other in others))
            for key, value in result.items()
        }
    return function(result, *others)


def to_host(result: Any, to_numpy: Callable[[Block], Array]) -> Any:
    """One block's result with NumPy arrays for the backend's, ready to be added to another's."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Part):
            return Parts.of(Part(to_numpy(leaf.values), leaf.ranges, leaf.shape))
        return to_numpy(leaf) if hasattr(leaf, "__dlpack__") else leaf

    return map_leaves(convert, result)


def add(*results: Any) -> Any:
    """The sum of results, in the order given."""
    return map_leaves(lambda first, *rest: sum(rest, first), *results)


def total(results: Iterable[Any]) -> Any:
    """The sum of a stream of results, with each set of parts assembled into its array."""
    running = None
    for result in results:
        if running is None:
            running = map_leaves(_start, result)
        else:
            running = map_leaves(_accumulate, running, result)
        del result  # or it would be held while the next is computed
    return running


def _start(leaf: Any) -> Any:
    if not isinstance(leaf, Parts):
        return leaf
    part = next(iter(leaf.values()))
    # The total keeps the parts' order in memory, so that adding them transposes nothing.
    layout = np.argsort([-abs(stride) for stride in part.values.strides], kind="stable")
    zeros = np.zeros([part.shape[axis] for axis in layout], part.values.dtype)
    return _accumulate(zeros.transpose(np.argsort(layout)), leaf)


def _accumulate(running: Any, leaf: Any) -> Any:
    if not isinstance(leaf, Parts):
        return running + leaf
    for part in leaf.values():
        running[part.ranges] += part.values
    return running


def only(result: Any, to_numpy: Callable[[Block], Array]) -> Any:
    """What `total` gives for the result of a block that is the whole tensor, without copying."""

    def convert(leaf: Any) -> Any:
        leaf = leaf.values if isinstance(leaf, Part) else leaf
        return to_numpy(leaf) if hasattr(leaf, "__dlpack__") else leaf

    return map_leaves(convert, result)
