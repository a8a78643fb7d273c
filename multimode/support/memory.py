"""How much memory and how many cores this process can really use."""

import os
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from multimode.support.text import format_bytes, format_shape
from multimode.support.types import Shape

ALWAYS_FITS = 2**26
"""Bytes that are not worth asking the system about."""

CGROUP = Path("/sys/fs/cgroup")


class TooLargeError(MemoryError, ValueError):
    """The work was refused because it cannot fit in memory."""


def available_memory() -> int:
    """The bytes that this process can still take, within the limit of its container or job."""
    import psutil

    free = int(psutil.virtual_memory().available)
    limits = [*_cgroup_limits("", "memory.max"), *_cgroup_limits("memory", "memory.limit_in_bytes")]
    held = int(psutil.Process().memory_info().rss)
    return min([free, *(max(int(limit) - held, 0) for limit in limits if limit != "max")])


def available_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    counts = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for quota, period in map(str.split, _cgroup_limits("", "cpu.max")):
        if quota != "max":
            counts.append(-(-int(quota) // int(period)))
    # Batch systems and process pools state their share of the machine in this variable.
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        counts.append(max(int(asked), 1))
    return min(counts)


def check_fits(shape: Shape, dtype: Any, alternative: str) -> None:
    """Refuse an array that cannot be held, saying how large it is and what to do instead."""
    size = prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > ALWAYS_FITS and size > (available := available_memory()):
        what = format_shape(shape) if len(shape) <= 8 else f"{len(shape)} modes"
        raise TooLargeError(
            f"The result ({what}) would take {format_bytes(size)}, and "
            f"{format_bytes(available)} of memory is available. {alternative}"
        )


def _cgroup_limits(controller: str, name: str) -> list[str]:
    """The setting `name` of this process's control group and of each group above it."""
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    groups = [
        Path(group.lstrip("/"))
        for _, controllers, group in (line.split(":", 2) for line in lines)
        if controller in controllers.split(",")
    ]
    files = [CGROUP / controller / up / name for group in groups for up in (group, *group.parents)]
    return [file.read_text().strip() for file in files if file.exists()]
