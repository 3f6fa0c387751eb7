"""The limit that whoever runs this process has set on the threads of numerical libraries."""

import os
import sys
from functools import lru_cache
from typing import Any

# OpenBLAS, as NumPy builds it, starts no more threads than this.
_LARGEST_POOL = 64


def thread_limit() -> int | None:
    """From OMP_NUM_THREADS, which joblib and Dask set in their workers, and `threadpool_limits`."""
    from joblib.parallel import get_active_backend

    stated = _LIMIT_AT_IMPORT if _dask_set_the_environment() else _variable("OMP_NUM_THREADS")
    if stated is None and get_active_backend()[0].nesting_level:
        return 1  # joblib's threads are not told how many others share the CPUs
    return min(filter(None, [stated, *_pool_limits()]), default=None)


def _variable(name: str) -> int | None:
    """OpenMP allows a list, with a count for each level of nesting."""
    first = os.environ.get(name, "").partition(",")[0].strip()
    return int(first) or None if first.isdecimal() else None


def _dask_set_the_environment() -> bool:
    """Dask sets the variables for local workers in the process that starts them, and for good."""
    if "distributed.nanny" not in sys.modules or "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        return False
    from multiprocessing import parent_process

    return parent_process() is None


def _pool_limits() -> list[int]:
    """The sizes of the BLAS and OpenMP pools that were made smaller while the process ran."""
    limits = []
    for pool in _pools(len(sys.modules)):
        library = "OMP" if pool.user_api == "openmp" else pool.internal_api.upper()
        first_size = _variable(f"{library}_NUM_THREADS") or _variable("OMP_NUM_THREADS")
        if (size := pool.get_num_threads()) and size < min(first_size or _FULL_POOL, _FULL_POOL):
            limits.append(size)
    return limits


@lru_cache(maxsize=1)
def _pools(n_modules: int) -> list[Any]:
    """Finding them takes milliseconds, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().lib_controllers)


_LIMIT_AT_IMPORT = None if _dask_set_the_environment() else _variable("OMP_NUM_THREADS")
_CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
_FULL_POOL = min(_CPUS or 1, _LARGEST_POOL)
