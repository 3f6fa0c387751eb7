"""The decorators that compile Python loops to machine code.

Kernels run without Numba's memory runtime. They cannot allocate or return arrays, so callers pass
in scratch; in return no call counts references, which would cost more than a small node's work.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from clearwood.runtime.kernel_cache import KernelCache
from clearwood.runtime.linking import link_into_callers

Function = TypeVar("Function", bound=Callable[..., Any])

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]

# Numba makes a float of any mix of signed and unsigned 64-bit integers, so kernels convert.
signed = cast(Callable[[Any], int], np.int64)
# An unsigned index needs no check for being negative.
unsigned = cast(Callable[[Any], int], np.uint64)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)(
        function
    )
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def subkernel(function: Function) -> Function:
    """Compile a function into the kernels that call it. From Python it runs uncompiled."""
    link_into_callers(function)
    return function


def record(**fields: str) -> np.dtype[Any]:
    """An array element with named fields, read as `array[i].field` or `array["field"]`."""
    return np.dtype((np.record, [(name, f"<{code}") for name, code in fields.items()]))
