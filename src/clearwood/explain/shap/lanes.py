"""A value for each of several rows, as one vector that kernels use like a float.

A comparison gives 1 or 0 in each lane, and 0 where either is NaN.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from clearwood.runtime.intrinsics import broadcast, intrinsic
from clearwood.runtime.vectors import Vector, loader

LANES = 16
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ARITHMETIC = {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
_COMPARISONS = {operator.eq: "==", operator.le: "<=", operator.gt: ">"}


class _LanesType(Vector):
    layout = _VECTOR


_LANES_TYPE = _LanesType()
load = loader(_LANES_TYPE)


def _define(operation: Any) -> None:
    """Give an operator its meaning for two vectors, or for a vector and a number."""

    def signature_for(left: Any, right: Any) -> Any:
        operands = [
            types.float64 if isinstance(each, types.Number) else each for each in (left, right)
        ]
        return _LANES_TYPE(*operands) if _LANES_TYPE in operands else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            each if each.type == _VECTOR else broadcast(builder, each, LANES) for each in arguments
        ]
        if operation in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[operation])(*vectors)
        holds = builder.fcmp_ordered(_COMPARISONS[operation], *vectors)
        return builder.select(holds, _VECTOR([1.0] * LANES), _VECTOR(None))

    type_callable(operation)(lambda _: signature_for)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Float), (types.Float, _LanesType)):
        lower_builtin(operation, *kinds)(emit)


for _operation in _ARITHMETIC | _COMPARISONS:
    _define(_operation)


@intrinsic
def lanes_of(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], LANES)

    return _LANES_TYPE(types.float64), emit
