"""Processor instructions that Numba has no spelling for. Arrays here are flat and contiguous."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as untyped_intrinsic

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = untyped_intrinsic
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _address(
    context: Any, builder: Any, signature: Any, arguments: Any, n_items: int, at: int = 0
) -> Any:
    """Of arguments[at][arguments[at + 1]], from where `n_items` will be read or written."""
    array = context.make_array(signature.args[at])(context, builder, arguments[at])
    index = arguments[at + 1]
    if context.enable_boundscheck and n_items:
        cgutils.do_boundscheck(
            context, builder, index, builder.sub(array.nitems, _I64(n_items - 1))
        )
    return builder.gep(array.data, [index])


@intrinsic
def lowest_set_bit(_: Any, word: Any) -> Any:
    """The position of the lowest 1 in a word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return word(word), emit


@intrinsic
def float_from_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def bits_of_float(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], _I64)

    return types.int64(types.float64), emit


@intrinsic
def add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add to the two integers or floats that lie at array[index], as one vector addition."""
    lane_type = types.float64 if isinstance(first, types.Float) else types.int64
    n_items = 1 if isinstance(array.dtype, types.Record) else 2

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.Constant(ir.VectorType(arguments[2].type, 2), ir.Undefined)
        for lane in range(2):
            pair = builder.insert_element(pair, arguments[2 + lane], _I32(lane))
        address = _address(context, builder, signature, arguments, n_items)
        address = builder.bitcast(address, pair.type.as_pointer())
        add = builder.fadd if lane_type == types.float64 else builder.add
        builder.store(add(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, types.int64, lane_type, lane_type), emit


@intrinsic
def copy_eight_doubled(_: Any, target: Any, index: Any, source: Any, start: Any) -> Any:
    """target[index:index + 8] = 2 * source[start:start + 8], from uint8 to uint16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        narrow, wide = (ir.VectorType(ir.IntType(bits), 8) for bits in (8, 16))
        origin = _address(context, builder, signature, arguments, 8, at=2)
        values = builder.zext(
            builder.load(builder.bitcast(origin, narrow.as_pointer()), align=1), wide
        )
        address = builder.bitcast(
            _address(context, builder, signature, arguments, 8), wide.as_pointer()
        )
        builder.store(builder.add(values, values), address, align=2)

    return types.void(target, types.int64, source, types.int64), emit


@intrinsic
def take_flags(_: Any, flags: Any, start: Any) -> Any:
    """The 64 bytes from flags[start] as the bits of a word. The bytes are cleared."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(ir.VectorType(ir.IntType(8), 64), None)
        address = builder.bitcast(
            _address(context, builder, signature, arguments, 64), zeros.type.as_pointer()
        )
        bits = builder.bitcast(
            builder.icmp_unsigned("!=", builder.load(address, align=1), zeros), _I64
        )
        builder.store(zeros, address, align=1)
        return bits

    return types.int64(flags, types.int64), emit


BYTE_LANES = 128


@intrinsic
def advance_lanes(
    _: Any, reached: Any, at: Any, codes: Any, start: Any, node: Any, cut: Any, child: Any
) -> Any:
    """For BYTE_LANES bytes from reached[at] and from codes[start], as vectors:
    where reached == node, it becomes child + (code > cut)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.VectorType(ir.IntType(8), BYTE_LANES)

        def spread(value: Any) -> Any:
            byte = builder.trunc(value, kind.element)
            first = builder.insert_element(ir.Constant(kind, None), byte, _I32(0))
            return builder.shuffle_vector(
                first, first, ir.Constant(ir.VectorType(_I32, BYTE_LANES), None)
            )

        target, source = (
            builder.bitcast(
                _address(context, builder, signature, arguments, BYTE_LANES, each),
                kind.as_pointer(),
            )
            for each in (0, 2)
        )
        own, highest_first, first_child = map(spread, arguments[4:])
        now = builder.load(target, align=1)
        is_second = builder.icmp_unsigned(">", builder.load(source, align=1), highest_first)
        moved = builder.add(first_child, builder.zext(is_second, kind))
        builder.store(
            builder.select(builder.icmp_unsigned("==", now, own), moved, now), target, align=1
        )

    return types.void(reached, types.int64, codes, *[types.int64] * 4), emit


def _prefetching(nearness: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, 0)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, as_data = _I32(0), _I32(1)
        builder.call(
            function,
            [builder.bitcast(address, cgutils.voidptr_t), for_reading, _I32(nearness), as_data],
        )

    return emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the fastest cache. The index may be out of bounds."""
    return types.void(array, types.int64), _prefetching(3)


@intrinsic
def prefetch_far(_: Any, array: Any, index: Any) -> Any:
    """The same into the second cache, leaving the first to the work at hand."""
    return types.void(array, types.int64), _prefetching(2)


@intrinsic
def atomic_increment(_: Any, array: Any, index: Any) -> Any:
    """Add 1 to array[index], and return its value before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 1)
        return builder.atomic_rmw("add", address, _I64(1), "seq_cst")

    return types.int64(array, types.int64), emit


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(
            _address(context, builder, signature, arguments, 1), "acquire", 8
        )

    return types.int64(array, types.int64), emit


@intrinsic
def yield_processor(_: Any) -> Any:
    """Let another thread have this processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, []), name), []
        )

    return types.void(), emit


@intrinsic
def call_address(_: Any, address: Any, argument: Any) -> Any:
    """Call a C function, void f(int64). As a plain number, its address is no part of the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_I64])
        builder.call(builder.inttoptr(arguments[0], ir.PointerType(kind)), arguments[1:])

    return types.void(types.int64, types.int64), emit


@intrinsic
def black_box(_: Any, value: Any) -> Any:
    """The integer itself, hidden from the optimiser. That keeps a comparison from becoming a
    branch, and a loop from being vectorised with gathers, which are slow on many processors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", arguments, False)

    return types.int64(types.int64), emit
