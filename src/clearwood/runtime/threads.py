"""Running independent jobs on threads. Kernels release the GIL, so the jobs overlap."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TypeVar

from clearwood.runtime.thread_limits import thread_limit

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many table cells, finding and starting the threads costs more than they save.
_CELLS_WORTH_THREADS = 50_000

_worker = threading.local()


def thread_count(n_jobs: int | None, cells: int) -> int:
    """Threads for work on `cells` table cells. -1 means every CPU, and -2 all but one.
    None means every CPU that the limits set on numerical libraries allow."""
    if cells < _CELLS_WORTH_THREADS:
        return 1
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import cpu_count  # follows the affinity mask and a container's quota

    n_cpus = int(cpu_count())
    return max(1, n_cpus + 1 + n_jobs) if n_jobs else min(n_cpus, thread_limit() or n_cpus)


def map_on_threads(
    job: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Generator[Result, None, None]:
    """The results in the order of `items`. No thread outlives the loop, so a fork is safe."""
    if n_threads == 1 or len(items) < 2:
        yield from map(job, items)
        return
    # Not pool.map: Ctrl-C can land within the locks that it takes for each item, and leave one
    # held for ever. A SimpleQueue cannot be interrupted half way.
    abandoned, remaining = threading.Event(), enumerate(items)
    finished: SimpleQueue[tuple[int, Result | BaseException]] = SimpleQueue()

    def work() -> None:
        _worker.abandoned = abandoned
        for index, item in remaining:
            try:
                stop_if_abandoned()
                finished.put((index, job(item)))
            except BaseException as error:
                finished.put((index, error))
                return

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            for _ in range(min(n_threads, len(items))):
                pool.submit(work)
            early: dict[int, Result | BaseException] = {}
            for index in range(len(items)):
                while index not in early:
                    early.update([finished.get()])
                if isinstance(result := early.pop(index), BaseException):
                    raise result
                yield result
        finally:
            abandoned.set()


def stop_if_abandoned() -> None:
    """Long jobs call this between kernels, since only the main thread hears Ctrl-C."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
