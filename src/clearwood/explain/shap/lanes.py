"""A value for each of several rows, as one vector that kernels use like a float.

Numba vectorises a loop only behind checks that its arrays do not overlap, which cost more than
a tree node's few operations. A comparison gives 1 or 0 in each lane, and 0 where either is NaN.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from clearwood.runtime.intrinsics import address_of, broadcast, intrinsic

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


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES_TYPE = _LanesType("Lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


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


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, row = arguments[:2]
    first = array, builder.mul(row, row.type(LANES))
    address = address_of(context, builder, signature.args[0], first, LANES)
    return builder.bitcast(address, _VECTOR.as_pointer())


@intrinsic
def lanes_of(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], LANES)

    return _LANES_TYPE(types.float64), emit


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """array[row], of a contiguous array of floats whose shape is (rows, LANES)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, arguments), align=8)

    return _LANES_TYPE(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, _LANES_TYPE), emit
