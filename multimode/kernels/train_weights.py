"""Kernels for tensor trains of weights on embedded samples.

Embedded *features* have shape (samples, features, 2). There is one train for each of K outputs, so
a *core* has shape (K, r, 2, r′). A *partial* product is the contraction of the samples with the
cores from one end of the trains up to some bond, of shape (samples, K, r); at the end itself it
is the number 1, of shape (1, 1, 1). In memory the samples run fastest, so that loops are long.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from multimode.backends import Axes, Backend, Transform
from multimode.kernels.embedded import OverSamples
from multimode.support.types import Array, Block, Ranges, Shape

Links = Sequence[tuple[int, Array]]
"""Features, each with its core, in the order in which a partial product takes them in."""

SLAB_ENTRIES = 2**17
"""The entries of the largest temporary for the samples that are worked on at once."""


class Extend(OverSamples, Transform):
    """From the features and a partial product, the one that takes in `links` too, plus `offset`."""

    def __init__(self, links: Links, offset: Any = 0.0) -> None:
        super().__init__(3, 3)
        self.links, self.offset, self.width = links, offset, _width(links)
        outputs, *_, rank = links[-1][1].shape
        self.new_axes = {-1: outputs, -2: rank}

    def __call__(self, ops: Backend, ranges: Ranges, features: Block, partial: Block) -> Block:
        pieces = [
            ops.to_numpy(extended(ops, start, slab, self.links))
            for slab, start in slabs(ops, self.width, features, partial)
        ]
        return ops.like(np.concatenate(pieces, axis=2).transpose(2, 0, 1) + self.offset, features)

    def output(self, n_axes: int) -> Axes:
        return 0, -1, -2

    def workspace(self, extents: Shape) -> int:
        return 3 * min(SLAB_ENTRIES, extents[0] * self.width) + 2 * self.result_size(extents)


@dataclass(frozen=True)
class Site:
    """The trains as seen from one `feature` and its `core`.

    Attributes
    ----------
    behind, ahead
        The links between the site and the partial products that kernels are given.
    hinge
        Whether the targets are ±1, and a score beyond its target is no error.
    """

    behind: Links
    ahead: Links
    feature: int
    core: Array
    intercept: Array
    hinge: bool


class AtSite(OverSamples):
    """A kernel of the features, the targets (samples, K), and a partial product from each end."""

    def __init__(self, site: Site) -> None:
        super().__init__(3, 2, 3, 3)
        self.site = site
        self.width = max(site.core[0].size, _width([*site.behind, *site.ahead, (0, site.core)]))

    def surroundings(
        self, ops: Backend, blocks: Sequence[Block]
    ) -> Iterator[tuple[Array, Block, Block]]:
        """For each slab: the targets, all up to and with the site's feature, and all beyond."""
        site = self.site
        for features, targets, behind, ahead in slabs(ops, self.width, *blocks):
            behind = extended(ops, behind, features, site.behind)
            behind = joined(ops, behind, features[site.feature])
            yield ops.to_numpy(targets), behind, extended(ops, ahead, features, site.ahead)

    def errors(self, targets: Array, scores: Array) -> Array:
        errors: Array = targets - scores
        return errors * (errors * targets > 0) if self.site.hinge else errors

    def workspace(self, extents: Shape) -> int:
        return 6 * min(SLAB_ENTRIES, extents[0] * self.width) + self.result_size(extents)


class NormalEquations(AtSite):
    """For each output, the Gram matrix of [D 1 e] over the samples that count, in three parts.

    D is the design for the site's core, and e the errors. The parts are DᵀD, Dᵀ[1 e], and the rest.
    """

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> list[Array]:
        site, (outputs, size) = self.site, (len(self.site.core), self.site.core[0].size)
        gram, mixed, rest = (np.zeros((outputs, *at)) for at in [(size, size), (size, 2), (2, 2)])
        for targets, behind, ahead in self.surroundings(ops, blocks):
            all_errors = self.errors(targets, scores(ops, behind, ahead, site.core, site.intercept))
            for output, errors in enumerate(all_errors):
                # The product at an end is one number, for all outputs and samples.
                own = [side[output % side.shape[0]] for side in (behind, ahead)]
                if site.hinge:  # most samples soon lie beyond their targets
                    counted = np.flatnonzero(errors)
                    if not counted.size:
                        continue
                    errors = errors[counted]
                    own = [ops.like(ops.to_numpy(a).take(counted, 1, mode="clip"), a) for a in own]
                design, columns = joined(ops, *own), np.stack([np.ones_like(errors), errors], 1)
                gram[output] += ops.to_numpy(ops.matmul(design, ops.transpose(design, (1, 0))))
                mixed[output] += ops.to_numpy(ops.matmul(design, ops.like(columns, design)))
                rest[output] += columns.T @ columns
        return [gram, mixed, rest]

    def result_size(self, extents: Shape) -> int:
        return self.site.core.size * (prod(self.site.core.shape[1:]) + 4)


class TrialLosses(AtSite):
    """Σe² for each output, after each of `lengths` times a step in the core and the intercept."""

    def __init__(self, site: Site, step: tuple[Array, Array], lengths: Array) -> None:
        super().__init__(site)
        self.step, self.lengths = step, lengths

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> Array:
        losses = np.zeros((len(self.lengths), len(self.site.core)))
        for targets, behind, ahead in self.surroundings(ops, blocks):
            start = scores(ops, behind, ahead, self.site.core, self.site.intercept)
            change = scores(ops, behind, ahead, *self.step)
            for loss, length in zip(losses, self.lengths, strict=True):
                errors = self.errors(targets, start + length * change)
                loss += np.vecdot(errors, errors)
        return losses


def slabs(ops: Backend, width: int, *blocks: Block) -> Iterator[list[Block]]:
    """The blocks with their samples last, so few at a time that `width` each fit the cache."""
    length = max(1, SLAB_ENTRIES // width)
    flipped = [ops.transpose(block, (*range(1, block.ndim), 0)) for block in blocks]
    count = blocks[0].shape[0]
    for at in range(0, count, length):
        span = slice(at, min(at + length, count))
        yield [one if one.shape[-1] == 1 else one[..., span] for one in flipped]


def joined(ops: Backend, left: Block, right: Block) -> Block:
    """For each sample, the Kronecker product of ([K,] a, samples) and (b, samples)."""
    product = ops.reshape(left, (*left.shape[:-1], 1, left.shape[-1])) * right
    return ops.reshape(product, (*left.shape[:-2], -1, product.shape[-1]))


def extended(ops: Backend, partial: Block, features: Block, links: Links) -> Block:
    """A slab's partial product, once it has taken in `links`."""
    for feature, core in links:
        partial = _through(ops, joined(ops, partial, features[feature, ...]), core)
    return partial


def scores(ops: Backend, behind: Block, ahead: Block, core: Array, intercept: Array) -> Array:
    """A slab's predictions, (K, samples), with this `core` at the site."""
    values = ops.to_numpy(ops.sum(_through(ops, behind, core) * ahead, (1,)))
    return np.asarray(values + intercept[:, None])


def _width(links: Links) -> int:
    """The entries for each sample of the largest product that taking in `links` makes."""
    return int(max(2 * len(core) * max(core.shape[1:]) for _, core in links))


def _through(ops: Backend, behind: Block, core: Array) -> Block:
    return ops.matmul(ops.like(core.reshape(len(core), -1, core.shape[3]).mT, behind), behind)
