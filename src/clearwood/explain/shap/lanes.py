"""A value for each of several rows, as one vector that kernels use like a float."""

from typing import Any

from llvmlite import ir
from numba import types

from clearwood.runtime.llvm.intrinsics import broadcast, intrinsic
from clearwood.runtime.llvm.vectors import Vector, define_arithmetic, loader

LANES = 16
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(Vector):
    layout = _VECTOR


_LANES_TYPE = _LanesType()
load = loader(_LANES_TYPE)
define_arithmetic(_LANES_TYPE)


@intrinsic
def lanes_of(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], LANES)

    return _LANES_TYPE(types.float64), emit
