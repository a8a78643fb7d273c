"""Timing contenders on one job, with their errors and peak memory."""

import gc
import logging
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any

import numpy as np

SPEND = 1.0
"""Seconds after which a contender is not run again, once it has had a few runs."""


@dataclass
class Contender:
    """A call to time. `error` scores its result, off the clock; it does the job `per` times."""

    run: Callable[[], Any]
    error: Callable[[Any], float] | None = None
    per: int = 1


@dataclass
class Timing:
    seconds: float
    error: float | None
    peak_bytes: int | None


@dataclass
class Bench:
    """What a suite's ``run(bench)`` is given.

    Attributes
    ----------
    seed
        0 for the published cases; any other also changes the shapes that `shape` returns.
    large
        Whether to run the cases that need tens of gigabytes of disk.
    only
        Text that the job or the case must contain, if any.
    """

    seed: int = 0
    large: bool = False
    only: str = ""
    rows: list[dict] = field(default_factory=list)

    def run(self, suite):
        """The rows that `suite` reports."""
        logging.disable(logging.WARNING)  # pyttb logs every copy that it makes
        import_module(f"benchmarks.{suite}").run(self)
        return self.rows

    def rng(self):
        return np.random.default_rng(self.seed)

    def shape(self, *sizes):
        """`sizes`, or with a seed a shape of about their product that nobody tuned to."""
        if not self.seed:
            return sizes
        stretch = np.random.default_rng([self.seed, *sizes]).uniform(-0.4, 0.4, len(sizes))
        return tuple(max(2, round(n)) for n in sizes * np.exp(stretch - stretch.mean()))

    def wants(self, job, case=""):
        """Whether a case is asked for; check this before making large inputs."""
        return self.only.lower() in f"{job} {case}".lower()

    def compare(self, job, case, ours, peers, **options):
        """Time `ours` and `peers` (a dict by name): each a `Contender` or a plain callable.

        `options` are those of `record`.
        Returns the timings by name, ours as "multimode"; or None if the case is not asked for.
        """
        if not self.wants(job, case):
            return None
        timings = {name: measure(one) for name, one in {"multimode": ours, **peers}.items()}
        self.record(job, case, timings, **options)
        return timings

    def record(self, job, case, timings, *, target=None, floor=None, equal_error=False):
        """Report timings by name that were taken already, ours as "multimode".

        `target` is the speed-up wanted over the fastest peer, and `floor` the least time possible.
        With `equal_error`, only peers within 0.1 % of the best peer's error count, and the target
        is missed if our error is more than 0.001 % above that of the one that is compared.
        """
        ours, peers = timings["multimode"], {k: v for k, v in timings.items() if k != "multimode"}
        if equal_error:
            best = min(timing.error for timing in peers.values())
            peers = {name: one for name, one in peers.items() if one.error <= 1.001 * best}
        peer = min(peers, key=lambda name: peers[name].seconds)
        ratio = peers[peer].seconds / ours.seconds
        accurate = not equal_error or ours.error <= 1.00001 * peers[peer].error
        met = None if target is None else bool(ratio >= target and accurate)
        times = {name: vars(timing) for name, timing in timings.items()}
        row = {"peer": peer, "ratio": ratio, "target": target, "met": met, "floor": floor}
        self.rows.append({"job": job, "case": case, "timings": times, **row})
        wanted = "" if target is None else f" (target {target:.3g}×: {'met' if met else 'MISSED'})"
        least = "" if floor is None else f", floor {format_seconds(floor)}"
        print(f"{job}, {case}: {ratio:.2f}× {peer}{wanted}{least}")
        for name, timing in timings.items():
            error = "" if timing.error is None else f"  error {timing.error:.8g}"
            peak = "" if timing.peak_bytes is None else f"  {timing.peak_bytes / 1e6:+.0f} MB"
            print(f"    {name:<28}{format_seconds(timing.seconds):>10}{error}{peak}", flush=True)

    def check(self, job, case, value, unit, *, at_most=None, at_least=None):
        """Report a figure that has a bound rather than a peer."""
        met = bool(value <= at_most if at_least is None else value >= at_least)
        bound = f"≤ {at_most:g}" if at_least is None else f"≥ {at_least:g}"
        figure = {"value": float(value), "unit": unit, "bound": bound, "met": met}
        self.rows.append({"job": job, "case": case, **figure})
        verdict = "met" if met else "MISSED"
        print(f"{job}, {case}: {value:.4g} {unit} (target {bound}: {verdict})", flush=True)

    def note(self, job, case, value, unit):
        """Report a figure that has no target."""
        figure = {"value": float(value), "unit": unit, "bound": "", "met": None}
        self.rows.append({"job": job, "case": case, **figure})
        print(f"{job}, {case}: {value:.4g} {unit}", flush=True)

    def mean_ratio(self, job, at_least):
        """Report the geometric mean of the speed-ups in `job` so far."""
        if ratios := [row["ratio"] for row in self.rows if row["job"] == job and "ratio" in row]:
            self.check(job, "geometric mean", geometric_mean(ratios), "×", at_least=at_least)

    @contextmanager
    def scratch(self):
        """A folder for large files, under ``TMPDIR``, that is removed afterwards."""
        with tempfile.TemporaryDirectory(prefix="multimode-bench-") as folder:
            yield Path(folder)

    def floor(self, array, flops=0):
        """The longer of one read of `array`, and `flops` at the rate of a large matrix product."""
        double = np.finfo(array.dtype).bits / 64
        work = flops * double * (4 if np.iscomplexobj(array) else 1)
        return max(array.nbytes / self.bytes_per_second, work / self.flops_per_second)

    @cached_property
    def flops_per_second(self):
        matrix = np.ones((2000, 2000))
        return 2 * 2000**3 / measure(lambda: matrix @ matrix).seconds

    @cached_property
    def bytes_per_second(self):
        matrix, vector = np.ones((8000, 8000)), np.ones(8000)
        return matrix.nbytes / measure(lambda: matrix @ vector).seconds


def in_new_process(function, *arguments):
    """Away from other libraries' threads, and from freed memory that would hide part of a peak."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(contender):
    """The best time of as many runs as fit in `SPEND`; the first run's error and peak memory."""
    contender = contender if isinstance(contender, Contender) else Contender(contender)
    gc.collect()
    with peak_memory() as peak:
        start = perf_counter()
        result = contender.run()
        times = [perf_counter() - start]
    error = None if contender.error is None else float(contender.error(result))
    del result
    # A first run may pay for imports, so only a very long one stands alone.
    while sum(times) < SPEND or (len(times) < 4 and sum(times) < 3 * SPEND):
        start = perf_counter()
        contender.run()
        times.append(perf_counter() - start)
    return Timing(min(times) / contender.per, error, peak.get("bytes"))


@contextmanager
def peak_memory():
    """Yields a dict whose "bytes" becomes the peak resident memory added; on Linux only."""
    peak, reset = {}, Path("/proc/self/clear_refs")
    if not reset.exists():
        yield peak
        return
    reset.write_text("5")
    before = _high_water_mark()
    yield peak
    peak["bytes"] = _high_water_mark() - before


@contextmanager
def silenced():
    """Discard what is written to the standard streams, by compiled code too."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with open(os.devnull, "w") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)


def _high_water_mark():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def format_seconds(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}".replace("1e+03", "1000")
