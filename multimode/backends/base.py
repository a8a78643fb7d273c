"""The abstract backend: array operations inside a block, and a way to visit the blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import cached_property, lru_cache
from math import prod
from time import monotonic
from typing import Any

import numpy as np

from multimode.backends.job import Job
from multimode.backends.kernel import Kernel, Transform
from multimode.backends.monitor import Monitor
from multimode.backends.planner import Blocking, Planner
from multimode.backends.results import only, total
from multimode.backends.tensor import SMALL, Tensor
from multimode.backends.views import Call, Mapped
from multimode.sources import Source
from multimode.support.blas import serial_blas
from multimode.support.memory import ALWAYS_FITS, available_memory, check_fits
from multimode.support.progress import PassBar
from multimode.support.threads import in_threads
from multimode.support.types import Array, Block, Shape, full_ranges


class Backend(ABC):
    """Where and how the bulk work runs.

    A subclass gives the array operations, and has a working backend that visits blocks in a loop.
    Besides those operations, kernels use the arithmetic and comparison operators, ``abs``,
    ``shape``, ``ndim`` and slicing of its arrays. No operation may write to its arguments.

    Attributes
    ----------
    name
        What reports call it.
    workers
        How many blocks may be worked on at once, in threads.
    loads_files
        Whether a fit first loads a file that fits in memory, rather than read it in every pass.
    """

    name: str
    workers: int = 1
    loads_files: bool = True

    @abstractmethod
    def asarray(self, array: Any, dtype: np.dtype[Any]) -> Block:
        """A NumPy array or one of this backend's, as this backend's of `dtype`; best a view."""

    @abstractmethod
    def like(self, array: Array, block: Block) -> Block:
        """A NumPy array with the type, dtype and device of `block`."""

    @abstractmethod
    def to_numpy(self, block: Block) -> Array:
        """`block` as a NumPy array, which may share its memory."""

    @abstractmethod
    def reshape(self, block: Block, shape: Shape) -> Block:
        """As `numpy.reshape`, in C order."""

    @abstractmethod
    def transpose(self, block: Block, axes: Sequence[int]) -> Block:
        """As `numpy.transpose`."""

    @abstractmethod
    def matmul(self, left: Block, right: Block) -> Block:
        """As `numpy.matmul`, broadcasting over leading axes."""

    @abstractmethod
    def conj(self, block: Block) -> Block:
        """The complex conjugate; a real block itself, without a copy."""

    @abstractmethod
    def where(self, condition: Block, chosen: Block, other: Block) -> Block:
        """As `numpy.where`, for three arrays."""

    @abstractmethod
    def sum(self, block: Block, axes: tuple[int, ...]) -> Block:
        """The sum over one or more `axes`, which are dropped."""

    def layout(self, block: Block) -> tuple[int, ...]:
        """The axes of `block` from slowest to fastest in memory. A hint, for speed only."""
        return tuple(range(block.ndim))

    def diagonal(self, block: Block, first: int, second: int) -> Block:
        """As `numpy.diagonal`: two axes of one size are dropped, and their diagonal comes last."""
        others = [axis for axis in range(block.ndim) if axis not in (first, second)]
        size = block.shape[first]
        shape = (*(block.shape[axis] for axis in others), size * size)
        return self.reshape(self.transpose(block, [*others, first, second]), shape)[
            ..., :: size + 1
        ]

    def squared_norm(self, block: Block) -> float:
        """The sum of the squared magnitudes of `block`."""
        stored = self.transpose(block, self.layout(block))
        # Short sums added in double precision keep a single-precision norm accurate.
        shape = list(stored.shape)
        length = 1
        while shape and length < 256:
            length *= shape.pop()
        rows = self.reshape(stored, (1, *shape, length))
        pieces = [rows]
        if length > 4096:
            count, rest = divmod(length, 1024)
            pieces = [self.reshape(rows[..., rest:], (*shape, count, 1024))]
            pieces += [rows[..., :rest]] if rest else []
        return sum(float(self.row_squares(piece).sum(dtype=np.float64)) for piece in pieces)

    def row_squares(self, rows: Block) -> Array:
        """The squared norm along the last axis."""
        return self.to_numpy(self.sum(rows * self.conj(rows), (rows.ndim - 1,))).real

    def beside(self, sources: Sequence[Source]) -> Backend:
        """The backend for one piece of work on `sources`: this one, or one on their device."""
        return self

    def reduce(self, kernel: Kernel, *tensors: Tensor) -> Any:
        """The sum of `kernel` over the blocks of `tensors`, which are read once."""
        monitor = tensors[0].monitor
        call = Call(kernel, [tensor.view for tensor in tensors])
        job = Job(call, self.ops, monitor.to_screen(call))

        def run() -> Any:
            totals = self._run(job, monitor)
            monitor.passes += monitor.reads_data(call)
            return totals

        journal = monitor.journal if monitor.reads_data(call) else None
        result, squared_norm = journal.recall(call, run) if journal else run()
        if job.screened:
            monitor.screened(job.screened, squared_norm)
        return result

    def map(self, transform: Transform, *tensors: Tensor, dtype: Any = None) -> Tensor:
        """The result of `transform` as a lazy tensor: of `dtype`, or the operands' common one."""
        return tensors[0].derive(Mapped(transform, [tensor.view for tensor in tensors], dtype))

    def persist(self, tensor: Tensor) -> Tensor:
        """`tensor` computed and kept where this backend's passes reach it fastest."""
        return tensor.local(tensor.to_numpy()).replace(backend=self)

    def collect(self, tensor: Tensor) -> Block:
        """`tensor` as this backend's own array."""
        check_fits(tensor.shape, tensor.dtype, 'With backend="dask" the result stays lazy.')
        if self._collects_whole(tensor):
            transform, operands = tensor.recipe()
            call = Call(transform, [operand.view for operand in operands])
            return Job(call, self.ops).run_one(full_ranges(call.shape))[0]
        return self.asarray(tensor.to_numpy(), tensor.dtype)

    def visit(self, job: Job, blocking: Blocking, done: Callable[[int], None]) -> Iterator[Any]:
        """Yield `job.run` of the blocking's tasks in order, telling `done` of finished blocks."""
        tasks = blocking.tasks()
        results = in_threads(job.run, tasks, blocking.workers, blocking.waiting)
        with serial_blas if blocking.workers > 1 else nullcontext(), closing(results):
            for task in tasks:
                yield next(results)
                done(len(task))

    def blocking(self, call: Call, keeps_result: bool = True) -> Blocking:
        """How a pass of `call` is cut into blocks."""
        return self._planner(call, keeps_result).blocking()

    def least_memory(self, call: Call) -> float:
        """The smallest budget in which `call` can run."""
        return self._planner(call).least_memory()

    def fits(self, call: Call) -> bool:
        """Whether `call` can run within the budget."""
        if self._is_one_block(call):
            return True
        planner = self._planner(call)
        return planner.least_memory() <= planner.memory

    @property
    def memory(self) -> int:
        """The bytes that a fit may add to this process."""
        return _recently_available(int(monotonic()))

    def memory_for(self, nbytes: float) -> int:
        """`memory`, or a lower bound on it if that already covers `nbytes`."""
        return ALWAYS_FITS if nbytes <= ALWAYS_FITS else self.memory

    @property
    def result_cost(self) -> int:
        """How many entries a pass reads in the time that one of its result takes to arrive."""
        return 1

    @property
    def ops(self) -> Backend:
        """What kernels are given for their array operations."""
        return self

    @cached_property
    def local(self) -> Backend:
        """The backend for what is small."""
        from multimode.backends.numpy_backend import NumPyBackend

        return NumPyBackend()

    def _collects_whole(self, tensor: Tensor) -> bool:
        leaves = [leaf for leaf in tensor.view.leaves if prod(leaf.shape) > SMALL]
        return tensor.resident and all(leaf.dtype == leaf.source.dtype for leaf in leaves)

    def _planner(self, call: Call, keeps_result: bool = True) -> Planner:
        return Planner(call, self.memory, self.workers, keeps_result)

    def _is_one_block(self, call: Call) -> bool:
        sources = [leaf.source for leaf in call.leaves]
        size = max(call.kernel.result_size(call.shape), *(prod(source.shape) for source in sources))
        return size <= SMALL and all(source.resident for source in sources)

    def _run(self, job: Job, monitor: Monitor) -> Any:
        if self._is_one_block(job.call):
            return only(job.run_one(full_ranges(job.call.shape)), self.to_numpy)
        blocking = self.blocking(job.call)
        leaves = job.call.leaves
        # A pass over memory is too quick to deserve a bar at once.
        quick = monitor.progress and all(leaf.source.resident for leaf in leaves)
        nbytes = max(leaf.source.nbytes for leaf in leaves)
        show = None if quick else monitor.progress
        with PassBar(show, monitor.title, blocking.n_blocks, nbytes) as bar:
            return total(self.visit(job, blocking, bar.advance))

    def __deepcopy__(self, memo: Any) -> Backend:
        return self  # a handle on resources, and scikit-learn copies an estimator's parameters

    def __repr__(self) -> str:
        return f"<{self.name} backend>"


@lru_cache(maxsize=1)
def _recently_available(second: int) -> int:
    """`available_memory`, which takes longer than a small pass, asked once in each `second`."""
    return available_memory()
