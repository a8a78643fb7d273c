"""Running several fits side by side, so that one read of the data serves them all."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from multimode.backends import Axes, Backend, Kernel, Tensor, Together
from multimode.backends.views import Call
from multimode.support.types import Block, Ranges

Result = TypeVar("Result")

Task = tuple[Callable[[Tensor], Result], Tensor]
"""An algorithm, and the tensor to run it on. The tensors of all tasks derive from the same data."""


def side_by_side(tasks: Sequence[Task[Result]]) -> list[Result]:
    """The result of each task, in about as many reads as the longest takes alone.

    Each runs in a thread until it asks for a read. Once all wait, their kernels share a pass.
    """
    lead = tasks[0][1]
    if lead.resident or len(tasks) == 1:
        return [algorithm(tensor) for algorithm, tensor in tasks]
    desk = _Desk(lead.backend, len(tasks))

    def work(place: int) -> Result:
        algorithm, tensor = tasks[place]
        try:
            return algorithm(_seated(tensor, _Seat(desk, place)))
        finally:
            desk.inbox.put(None)

    with ThreadPoolExecutor(len(tasks)) as pool:
        futures = [pool.submit(work, place) for place in range(len(tasks))]
        desk.serve(lead)
    return [future.result() for future in futures]


@dataclass
class _Request:
    place: int
    kernel: Kernel
    tensors: Sequence[Tensor]
    answer: Future[Any] = field(default_factory=Future)

    @property
    def call(self) -> Call:
        return Call(self.kernel, [tensor.view for tensor in self.tensors])


class _Batch(Together):
    """The kernels of several requests, each over its own operands, along the same axes."""

    def __init__(self, requests: Sequence[_Request]) -> None:
        super().__init__(*(request.kernel for request in requests))
        places: dict[tuple[Any, Axes], int] = {}
        self.picks = [
            [
                places.setdefault(key, len(places))
                for key in zip(call.operands, call.axes, strict=True)
            ]
            for call in (request.call for request in requests)
        ]
        self.operand_axes = [axes for _, axes in places]

    def __call__(self, ops: Backend, ranges: Ranges, *blocks: Block) -> list[Any]:
        pairs = zip(self.kernels, self.picks, strict=True)
        return [kernel(ops, ranges, *(blocks[at] for at in picks)) for kernel, picks in pairs]

    def axes(self, ndims: Sequence[int]) -> Sequence[Axes]:
        return self.operand_axes


def _combined(requests: Sequence[_Request]) -> Call:
    """One call for all the `requests`, in which an operand that they share is made once."""
    calls = [request.call for request in requests]
    keys = (key for call in calls for key in zip(call.operands, call.axes, strict=True))
    return Call(_Batch(requests), [view for view, _ in dict.fromkeys(keys)])


class _Desk:
    """Where the tasks hand in their requests; None says that one has finished."""

    def __init__(self, backend: Backend, count: int) -> None:
        self.backend, self.count = backend, count
        self.inbox: SimpleQueue[_Request | None] = SimpleQueue()

    def serve(self, lead: Tensor) -> None:
        """Answer requests until every task has finished, with passes that `lead` counts."""
        running, waiting = self.count, list[_Request]()
        try:
            while running:
                request = self.inbox.get()
                running -= request is None
                waiting += [request] if request else []
                if len(waiting) == running:
                    # In the order of the tasks, so that timing has no effect on the results.
                    self._answer(sorted(waiting, key=lambda request: request.place), lead)
                    waiting = []
        finally:  # after a failure or an interruption, no thread may be left waiting
            for request in waiting:
                request.answer.cancel()
            while running:
                request = self.inbox.get()
                running -= request is None or not request.answer.cancel()

    def _answer(self, requests: Sequence[_Request], lead: Tensor) -> None:
        batches: list[list[_Request]] = []
        for request in requests:
            room = (batch for batch in batches if self._can_share([*batch, request]))
            if batch := next(room, None):
                batch.append(request)
            else:
                batches.append([request])
        for batch in batches:
            call = _combined(batch)
            results = self.backend.reduce(call.kernel, *map(lead.derive, call.operands))
            for request, result in zip(batch, results, strict=True):
                request.answer.set_result(result)

    def _can_share(self, requests: Sequence[_Request]) -> bool:
        alike = requests[0].call.shape == requests[-1].call.shape
        return alike and self.backend.fits(_combined(requests))


class _Seat:
    """The backend as one task sees it: reads wait their turn, and the budget is shared."""

    def __init__(self, desk: _Desk, place: int) -> None:
        self.desk, self.place = desk, place

    def reduce(self, kernel: Kernel, *tensors: Tensor) -> Any:
        if all(tensor.resident for tensor in tensors):
            return self.desk.backend.reduce(kernel, *tensors)
        request = _Request(self.place, kernel, tensors)
        self.desk.inbox.put(request)
        return request.answer.result()

    def memory_for(self, nbytes: float) -> int:
        return self.desk.backend.memory_for(nbytes * self.desk.count) // self.desk.count

    def __getattr__(self, name: str) -> Any:
        return getattr(self.desk.backend, name)


def _seated(tensor: Tensor, seat: _Seat) -> Tensor:
    """`tensor` on `seat`, with a monitor of its own for the outcome of its fit."""
    own = {"backend": cast(Backend, seat), "monitor": replace(tensor.monitor, progress=False)}
    return tensor.replace(weights=tensor.weights and tensor.weights.replace(**own), **own)
