"""Eight floats as one vector: the weights of eight classes, or a sum for each of eight splits.

It stays in a register while a loop adds to it. Adding into an array instead makes each addition
wait for the last one to pass through memory.
"""

from typing import Any

from llvmlite import ir
from numba import types

from clearwood.runtime.llvm.intrinsics import ArrayArgument, broadcast, instruction, intrinsic
from clearwood.runtime.llvm.vectors import Vector, define_arithmetic, loader

EIGHT = 8
_I64 = ir.IntType(64)
_FLAGS, _BYTES, _WORDS = (ir.VectorType(ir.IntType(bits), EIGHT) for bits in (1, 8, 64))
_FLOATS = ir.VectorType(ir.DoubleType(), EIGHT)


class _EightType(Vector):
    layout = _FLOATS


_SUMS = _EightType()
load_eight = loader(_SUMS)
define_arithmetic(_SUMS)


def _plus_where(builder: Any, sums: Any, flags: Any, amount: Any) -> Any:
    return builder.select(flags, builder.fadd(sums, broadcast(builder, amount, EIGHT)), sums)


@instruction(_SUMS)
def eight_zeros(builder: Any) -> Any:
    return _FLOATS(None)


@intrinsic
def at_least(_: Any, number: Any, least: Any) -> Any:
    """max(number, least), of a float or in each lane of a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, floor = arguments
        floor = broadcast(builder, floor, EIGHT) if number == _SUMS else floor
        return builder.select(builder.fcmp_ordered(">", value, floor), value, floor)

    return number(number, types.float64), emit


@instruction(types.float64)
def total_of(builder: Any, sums: Any) -> Any:
    """sum(sums), by halves, so that it is rounded alike on every processor."""
    for half in (4, 2, 1):
        places = ir.VectorType(ir.IntType(32), half)
        low = builder.shuffle_vector(sums, sums, places(list(range(half))))
        high = builder.shuffle_vector(sums, sums, places(list(range(half, 2 * half))))
        sums = builder.fadd(low, high)
    return builder.extract_element(sums, _I64(0))


@instruction(types.float64)
def lane_of(builder: Any, sums: Any, lane: Any) -> Any:
    """sums[lane]"""
    return builder.extract_element(sums, lane)


@instruction(_SUMS)
def plus_in_lane(builder: Any, sums: Any, lane: Any, amount: Any) -> Any:
    """[each + amount * (index == lane) for index, each in enumerate(sums)]"""
    lanes = _WORDS(list(range(EIGHT)))
    is_chosen = builder.icmp_signed("==", lanes, broadcast(builder, lane, EIGHT))
    return _plus_where(builder, sums, is_chosen, amount)


@instruction(_SUMS)
def plus_if_low(
    builder: Any, sums: Any, codes: ArrayArgument, start: Any, splits: ArrayArgument, amount: Any
) -> Any:
    """Apply eight splits to a row at once. `splits` has eight columns. In each lane of the result:

    code = codes[start + lane]
    last_low, low_code, low_bits = splits[:3, lane]
    is_low = code <= last_low or code == low_code or (low_bits >> code % 64) & 1
    sums[lane] + amount * is_low
    """
    code = builder.zext(builder.load(codes.pointer(start, _BYTES, EIGHT), align=1), _WORDS)
    last_low, low_code, low_bits = (
        builder.load(splits.pointer(_I64(EIGHT * row), _WORDS, EIGHT), align=8) for row in range(3)
    )
    shifted = builder.lshr(low_bits, builder.and_(code, _WORDS([63] * EIGHT)))
    is_low = builder.or_(builder.trunc(shifted, _FLAGS), builder.icmp_signed("<=", code, last_low))
    is_low = builder.or_(is_low, builder.icmp_signed("==", code, low_code))
    return _plus_where(builder, sums, is_low, amount)
