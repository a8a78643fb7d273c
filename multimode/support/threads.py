"""Running tasks in threads that are started once, since that takes as long as a small pass."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_own = threading.local()  # each caller has its own pools, so that calls can nest


def in_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int, ahead: int
) -> Generator[Result, None, None]:
    """The results of `tasks` in order, with at most `ahead` more begun; none outlives it."""
    if workers == 1 or len(tasks) == 1:
        yield from map(function, tasks)
        return
    key = f"{workers} in {os.getpid()}"  # threads do not survive a fork
    pool = vars(_own).get(key) or vars(_own).setdefault(key, ThreadPoolExecutor(workers))
    pending: deque[Future[Result]] = deque()
    try:
        for index in range(len(tasks)):
            later = tasks[index + len(pending) : index + ahead + 1]
            pending.extend(pool.submit(function, task) for task in later)
            pending[0].exception()  # wait while it is still listed, in case of Ctrl-C
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])
