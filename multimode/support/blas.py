"""Keeping BLAS to one thread while our own threads, or Dask's, use the cores."""

import sys
import threading
from typing import Any

from threadpoolctl import ThreadpoolController


class SerialBlas:
    """A context in which BLAS uses one thread; it nests, and may be entered from many threads.

    The setting belongs to the process, so the first to enter makes it and the last to leave
    undoes it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._modules_seen = 0
        self._libraries: list[Any] = []
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users > 1:
                return
            # Finding the libraries takes a millisecond, and only an import can load another.
            if self._modules_seen != len(sys.modules):
                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
                self._modules_seen = len(sys.modules)
            self._before = [library.get_num_threads() for library in self._libraries]
            for library in self._libraries:
                library.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, threads in zip(self._libraries, self._before, strict=True):
                    library.set_num_threads(threads)


serial_blas = SerialBlas()
