"""Measuring one job's time, peak memory and loss, in a process of its own. Needs Linux."""

import multiprocessing
import re
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from timing import best_times


class Measured(NamedTuple):
    cost: float  # seconds, unless the work's title names another unit
    megabytes: float | None = None  # the peak above what the process held before the job
    loss: float | None = None


class Race(NamedTuple):
    """`ours` and each peer take the data folder and give a Measured. They must be picklable."""

    work: str
    ours: Callable
    peers: dict[str, Callable]


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measured(job, loss_of=lambda result: None, repeats=1):
    """Warm the job up first, or compiling and importing will be counted."""
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = megabytes("VmRSS")
    seconds, result = best_times({"": job}, repeats)[""]
    return Measured(seconds, megabytes("VmHWM") - before, loss_of(result))


def alone(function, *arguments):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as process:
        return process.submit(function, *arguments).result()
