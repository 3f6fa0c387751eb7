"""A value for each of several rows, as one vector that kernels use like a float.

Numba vectorises a loop only behind checks that its arrays do not overlap, which cost more than
a tree node's few operations. A comparison gives 1 or 0 in each lane, and 0 where either is NaN.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from clearwood.runtime.intrinsics import intrinsic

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


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES_TYPE:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(operation: Any) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = operation

        def generic(self, arguments: Any, _: Any) -> Any:
            return _LANES_TYPE(*arguments) if _LANES_TYPE in arguments else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        vectors = [_as_vector(context, builder, *pair) for pair in pairs]
        if operation in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[operation])(*vectors)
        holds = builder.fcmp_ordered(_COMPARISONS[operation], *vectors)
        return builder.select(holds, _VECTOR([1.0] * LANES), _VECTOR(None))

    infer_global(operation)(Typing)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(operation, *kinds)(emit)


for _operation in _ARITHMETIC | _COMPARISONS:
    _define(_operation)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        n_rows = builder.sdiv(array.nitems, array.nitems.type(LANES))
        cgutils.do_boundscheck(context, builder, arguments[1], n_rows)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def lanes_of(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, signature.args[0], arguments[0])

    return _LANES_TYPE(number), emit


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """array[row], of a contiguous array of floats whose shape is (rows, LANES)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES_TYPE(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, _LANES_TYPE), emit
