"""A pass as a Dask task graph."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Sequence
from copy import copy, deepcopy
from itertools import accumulate, count, product
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

from multimode.backends.job import Job
from multimode.backends.planner import READ_BYTES
from multimode.backends.results import add
from multimode.sources import DaskSource, Source
from multimode.sources.arrays import unmasked
from multimode.support.blas import serial_blas
from multimode.support.types import Array, Ranges, Shape, extents

FAN_IN = 4
"""How many results one task adds."""

Piece = tuple[Ranges, Ranges]
"""Where a chunk overlaps a block: the ranges within the block, and within the chunk."""

_optimised: "WeakKeyDictionary[Source, dict[Hashable, Any]]" = WeakKeyDictionary()


class Graph:
    """The tasks of one pass.

    The job is one node that every task refers to, so that a worker receives the kernel's operands
    once; and it is part of the graph, so that it outlives any worker. Keys are unique rather than
    tokens, which Dask gives alike to a square matrix and its transpose. A file's blocks are read
    inside the tasks; a Dask array's chunks come from its own graph.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.name = job, f"{type(job.call.kernel).__name__.lower()}-{uuid4().hex}"
        self.sources = list(dict.fromkeys(leaf.source for leaf in job.call.leaves))
        self.edges = {
            source: [list(accumulate(grid, initial=0)) for grid in source.array.chunks]
            for source in self.sources
            if isinstance(source, DaskSource)
        }
        self.numbers = count()
        self.job_key = f"job-{self.name}"
        self.nodes: dict[Hashable, Any] = {self.job_key: DataNode(self.job_key, self._portable())}
        for source in self.edges:
            self.nodes.update(graph_of(source))

    def visit(self, blocks: Sequence[Ranges]) -> Hashable:
        """Add a task that runs the job on `blocks`, and return its key."""
        pieces: dict[tuple[int, str], list[Piece]] = {}
        chunks = []
        for leaf, ranges in (read for block in blocks for read in self.job.call.reads(block)):
            place = self.sources.index(leaf.source), repr(ranges)
            if isinstance(leaf.source, DaskSource) and place not in pieces:
                overlaps = dict(_overlaps(self.edges[leaf.source], ranges))
                pieces[place] = list(overlaps.values())
                chunks += [self._chunk(leaf.source, index) for index in overlaps]
        return self.task(self.name, _Visit(blocks, pieces), TaskRef(self.job_key), *chunks)

    def total(self, keys: Sequence[Hashable]) -> Hashable:
        """Add a tree of tasks that sums the results at `keys`, and return its root."""
        while len(keys) > 1:
            groups = [keys[at : at + FAN_IN] for at in range(0, len(keys), FAN_IN)]
            keys = [self.task(f"add-{self.name}", add, *map(TaskRef, group)) for group in groups]
        return keys[0]

    def take(self, keys: list[Hashable]) -> dict[Hashable, Any]:
        """Remove the tasks at `keys`, and return them with all that they depend on."""
        needed: dict[Hashable, Any] = cull(self.nodes, keys)[0]
        for key in keys:
            del self.nodes[key]
        return needed

    def _chunk(self, source: DaskSource, index: tuple[int, ...]) -> Any:
        """A chunk's own task if it only loads: loading twice beats holding a large array."""
        node = self.nodes.get(key := (source.array.name, *index))
        loads = isinstance(node, Task) and all(
            isinstance(self.nodes.get(needed), DataNode) for needed in node.dependencies
        )
        return node if loads and source.nbytes > READ_BYTES else TaskRef(key)

    def _portable(self) -> Job:
        """The job without its Dask arrays, whose graphs and data would travel with it."""
        if not self.edges:
            return self.job
        shared: dict[int, Any] = {id(source): source for source in self.sources}
        for source in self.edges:
            shared[id(source)] = copy(source)
            shared[id(source)].array = None
        shared[id(self.job.call.kernel)] = self.job.call.kernel
        return deepcopy(self.job, shared)

    def task(
        self, name: str, function: Any, *arguments: Any, index: tuple[int, ...] | None = None
    ) -> Hashable:
        key = name, *((next(self.numbers),) if index is None else index)
        self.nodes[key] = Task(key, function, *arguments)
        return key


def graph_of(source: DaskSource) -> dict[Hashable, Any]:
    """The optimised graph of a Dask array, built once for all passes."""
    if source not in _optimised:
        array = source.array
        _optimised[source] = dict(array.__dask_optimize__(array.dask, array.__dask_keys__()))
    return _optimised[source]


class _Visit:
    """The body of a task: runs the job on its blocks, joining Dask chunks where it is given any."""

    def __init__(self, blocks: Sequence[Ranges], pieces: dict[tuple[int, str], list[Piece]]):
        self.blocks, self.pieces = blocks, pieces

    def __call__(self, job: Job, *chunks: Any) -> Any:
        sources = list(dict.fromkeys(leaf.source for leaf in job.call.leaves))
        remaining = iter(chunks)
        given = {
            place: [(*piece, next(remaining)) for piece in pieces]
            for place, pieces in self.pieces.items()
        }

        def fetch(source: Source, ranges: Ranges) -> Any:
            pieces = given.get((sources.index(source), repr(ranges)))
            return source.read(ranges) if pieces is None else _join(extents(ranges), pieces)

        with serial_blas:
            return job.run(self.blocks, fetch)


def _join(shape: Shape, pieces: list[tuple[Ranges, Ranges, Any]]) -> Array:
    parts = [(place, unmasked(chunk)[within or ...]) for place, within, chunk in pieces]
    if len(parts) == 1:
        return parts[0][1]
    block = np.empty(shape, np.result_type(*{part.dtype for _, part in parts}))
    for place, part in parts:
        block[place] = part
    return block


def _overlaps(edges: list[list[int]], ranges: Ranges) -> list[tuple[tuple[int, ...], Piece]]:
    """The index of each chunk that the block at `ranges` touches, and where they overlap."""
    per_mode = []
    for edge, span in zip(edges, ranges, strict=True):
        touched = []
        for index in range(bisect_right(edge, span.start) - 1, bisect_left(edge, span.stop)):
            start, stop = max(edge[index], span.start), min(edge[index + 1], span.stop)
            if start < stop:
                place = slice(start - span.start, stop - span.start)
                touched.append((index, place, slice(start - edge[index], stop - edge[index])))
        per_mode.append(touched)
    return [
        (tuple(m[0] for m in modes), (tuple(m[1] for m in modes), tuple(m[2] for m in modes)))
        for modes in product(*per_mode)
    ]
