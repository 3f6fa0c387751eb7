"""Vectors that kernels use like numbers, and move to and from the rows of an array.

Numba vectorises a loop only behind checks that its arrays do not overlap, which cost more than
a tree node's few operations. LLVM splits a vector into as many registers as a processor needs.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from clearwood.runtime.llvm.intrinsics import address_of, broadcast, intrinsic

_CACHE_LINE = 64  # bytes
_ARITHMETIC = {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
_COMPARISONS = {operator.eq: "==", operator.le: "<=", operator.gt: ">"}


class Vector(types.Type):  # type: ignore[misc]
    """Each kind of vector is a subclass, so that it can have operators of its own."""

    layout: Any  # an ir.VectorType

    def __init__(self) -> None:
        super().__init__(type(self).__name__)

    def __init_subclass__(cls) -> None:
        register_model(cls)(_Model)


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.layout)


def define_arithmetic(kind: Vector) -> None:
    """For floats: the operators take two vectors, or a vector and a number. A comparison gives
    1 or 0 in each lane, and 0 where either is NaN."""
    for operation in _ARITHMETIC | _COMPARISONS:
        _define(kind, operation)


def _define(kind: Vector, operation: Any) -> None:
    layout = kind.layout

    def signature_for(left: Any, right: Any) -> Any:
        operands = [
            types.float64 if isinstance(each, types.Number) else each for each in (left, right)
        ]
        return kind(*operands) if kind in operands else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            each if each.type == layout else broadcast(builder, each, layout.count)
            for each in arguments
        ]
        if operation in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[operation])(*vectors)
        holds = builder.fcmp_ordered(_COMPARISONS[operation], *vectors)
        return builder.select(holds, layout([1.0] * layout.count), layout(None))

    type_callable(operation)(lambda _: signature_for)
    own = type(kind)
    for kinds in ((own, own), (own, types.Float), (types.Float, own)):
        lower_builtin(operation, *kinds)(emit)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An array that starts on a cache line. A vector that straddles two is slower to move."""
    count = math.prod(shape)
    room = np.zeros(count * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    first = -room.ctypes.data % _CACHE_LINE
    return np.frombuffer(room, dtype, count, first).reshape(shape)


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any, layout: Any) -> Any:
    array, row = arguments[:2]
    first = array, builder.mul(row, row.type(layout.count))
    address = address_of(context, builder, signature.args[0], first, layout.count)
    return builder.bitcast(address, ir.PointerType(layout))


def loader(kind: Vector) -> Callable[..., Any]:
    @intrinsic
    def load(_: Any, array: Any, row: Any) -> Any:
        """array[row], of a contiguous array whose rows are as long as the vector."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _row_address(context, builder, signature, arguments, kind.layout)
            return builder.load(address, align=8)

        return kind(array, types.int64), emit

    return load


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    """array[row] = vector"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _row_address(context, builder, signature, arguments, vector.layout)
        builder.store(arguments[2], address, align=8)

    return types.void(array, types.int64, vector), emit
