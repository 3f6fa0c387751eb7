"""Processor instructions that Numba has no spelling for. Arrays here are flat and contiguous.

Each is a `numba.extending.intrinsic`: it takes the arguments' types, and returns its signature and
a function that emits the LLVM instructions.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import create_struct_proxy  # as in the guide to extending Numba
from numba.extending import intrinsic as untyped_intrinsic

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = untyped_intrinsic
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def address_of(
    context: Any, builder: Any, array_type: Any, item: Sequence[Any], n_items: int
) -> Any:
    """A pointer to `item`, an array and an index, from where `n_items` are read or written."""
    array, index = item
    fields = create_struct_proxy(array_type)(context, builder, value=array)
    if config.BOUNDSCHECK and n_items:
        from clearwood.runtime.numba_internals import emit_bounds_check

        emit_bounds_check(context, builder, index, builder.sub(fields.nitems, _I64(n_items - 1)))
    return builder.gep(fields.data, [index])


def broadcast(builder: Any, value: Any, n_lanes: int) -> Any:
    """A vector with the value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, n_lanes)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, n_lanes)(None))


def _call(builder: Any, name: str, result_type: Any, *arguments: Any) -> None:
    """Call a function of LLVM or of the C library."""
    kind = ir.FunctionType(result_type, [each.type for each in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    builder.call(function, arguments)


@intrinsic
def lowest_set_bit(_: Any, word: Any) -> Any:
    """The position of the lowest 1 in a word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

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
        address = address_of(context, builder, array, arguments[:2], n_items)
        address = builder.bitcast(address, pair.type.as_pointer())
        add = builder.fadd if lane_type == types.float64 else builder.add
        builder.store(add(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, types.int64, lane_type, lane_type), emit


@intrinsic
def copy_eight_doubled(_: Any, target: Any, index: Any, source: Any, start: Any) -> Any:
    """target[index:index + 8] = 2 * source[start:start + 8], from uint8 to uint16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        narrow, wide = (ir.VectorType(ir.IntType(bits), 8) for bits in (8, 16))
        origin = address_of(context, builder, source, arguments[2:], 8)
        values = builder.zext(
            builder.load(builder.bitcast(origin, narrow.as_pointer()), align=1), wide
        )
        address = builder.bitcast(
            address_of(context, builder, target, arguments[:2], 8), wide.as_pointer()
        )
        builder.store(builder.add(values, values), address, align=2)

    return types.void(target, types.int64, source, types.int64), emit


@intrinsic
def take_flags(_: Any, flags: Any, start: Any) -> Any:
    """The 64 bytes from flags[start] as the bits of a word. The bytes are cleared."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(ir.VectorType(ir.IntType(8), 64), None)
        address = builder.bitcast(
            address_of(context, builder, flags, arguments, 64), zeros.type.as_pointer()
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
    _: Any, reached: Any, codes: Any, start: Any, node: Any, cut: Any, child: Any
) -> Any:
    """Apply one split to BYTE_LANES rows at once. All values are bytes. For each lane:

    if reached[lane] == node:
        reached[lane] = child + (codes[start + lane] > cut)
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        reached_array, codes_array, offset, *split = arguments
        kind = ir.VectorType(ir.IntType(8), BYTE_LANES)
        target = address_of(context, builder, reached, (reached_array, _I64(0)), BYTE_LANES)
        target = builder.bitcast(target, kind.as_pointer())
        source = address_of(context, builder, codes, (codes_array, offset), BYTE_LANES)
        source = builder.bitcast(source, kind.as_pointer())
        nodes, cuts, children = (
            broadcast(builder, builder.trunc(each, kind.element), BYTE_LANES) for each in split
        )
        current = builder.load(target, align=1)
        goes_right = builder.icmp_unsigned(">", builder.load(source, align=1), cuts)
        moved = builder.add(children, builder.zext(goes_right, kind))
        is_at_node = builder.icmp_unsigned("==", current, nodes)
        builder.store(builder.select(is_at_node, moved, current), target, align=1)

    return types.void(reached, codes, *[types.int64] * 4), emit


def _prefetch(array: Any, locality: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, array, arguments, 0)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        for_reading, as_data = _I32(0), _I32(1)
        options = for_reading, _I32(locality), as_data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *options)

    return types.void(array, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the L1 cache. The index may be out of bounds."""
    return _prefetch(array, locality=3)


@intrinsic
def prefetch_far(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the L2 cache, which leaves L1 to the work at hand."""
    return _prefetch(array, locality=2)


@intrinsic
def atomic_increment(_: Any, array: Any, index: Any) -> Any:
    """Add 1 to array[index], and return its value before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, array, arguments, 1)
        return builder.atomic_rmw("add", address, _I64(1), "seq_cst")

    return types.int64(array, types.int64), emit


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address_of(context, builder, array, arguments, 1), "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic
def yield_processor(_: Any) -> Any:
    """Let another thread have this processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", _I32)

    return types.void(), emit


@intrinsic
def call_address(_: Any, address: Any, argument: Any) -> Any:
    """Call a C function, void f(int64). As a plain number, its address stays out of the cache."""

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
