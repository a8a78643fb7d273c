"""Weighted least squares under one peak, in linear time, by Stout's prefix isotonic regression."""

import numpy as np

from multimode.support.types import Array


def unimodal(values: Array, weights: Array) -> Array:
    """The nearest sequence to `values` that is not negative, and rises and then falls."""
    rising, falling = _Rising(values, weights), _Rising(values[::-1], weights[::-1])
    split = int(np.argmax(np.add(rising.explained, falling.explained[::-1])))
    return np.concatenate([rising.fit(split), falling.fit(len(values) - split)[::-1]])


class _Rising:
    """The best non-negative rising fit to every prefix, by pooling adjacent violators.

    For the first k values, the last pool begins at `starts`[k] and has the mean `levels`[k], and
    the fit takes `explained`[k] off the squared error.
    """

    def __init__(self, values: Array, weights: Array) -> None:
        starts, levels, masses, explained = [0], [-np.inf], [0.0], [0.0]
        for start, (level, mass) in enumerate(zip(values.tolist(), weights.tolist(), strict=True)):
            while level <= levels[start]:
                pooled = mass + masses[start]
                level = (level * mass + levels[start] * masses[start]) / pooled
                start, mass = starts[start], pooled
            starts.append(start)
            levels.append(level)
            masses.append(mass)
            explained.append(explained[start] + mass * level * level if level > 0 else 0.0)
        self.starts, self.levels, self.explained = starts, levels, explained

    def fit(self, length: int) -> Array:
        """The fit to the first `length` values."""
        fitted = np.zeros(length)
        while self.levels[length] > 0:
            fitted[self.starts[length] : length] = self.levels[length]
            length = self.starts[length]
        return fitted
