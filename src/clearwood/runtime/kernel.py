"""The decorators that compile Python loops to machine code.

Kernels run without Numba's memory runtime. They cannot allocate or return arrays, so callers pass
in scratch; in return no call counts references, which would cost more than a small node's work.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from clearwood.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def subkernel(function: Function) -> Function:
    """Compile a function into the kernels that call it. From Python it runs uncompiled."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def record(**fields: str) -> np.dtype[Any]:
    """An array element with named fields, read as `array[i].field` or `array["field"]`."""
    return np.dtype((np.record, [(name, f"<{code}") for name, code in fields.items()]))
