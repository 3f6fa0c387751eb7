"""Loops over chosen rows of a table of bytes, with LANES columns in one vector.

Numba cannot keep a vector of running results in registers, so each loop is written as LLVM code.
In both, row r's bytes start at codes[stride * r], and the rows are rows[:n_rows].
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types

from clearwood.runtime.llvm.intrinsics import ArrayArgument, broadcast, instruction

LANES = 16
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_BYTES, _SUMS = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(_I64, LANES)


@instruction(types.void)
def widen_ranges(
    builder: Any,
    out: ArrayArgument,
    codes: ArrayArgument,
    stride: Any,
    rows: ArrayArgument,
    n_rows: Any,
    missing: ArrayArgument,
) -> None:
    """`out` has three runs of LANES bytes. For each row and lane:

    lowest[lane] = min(lowest[lane], code)
    highest[lane] = max(highest[lane], 0 if code == missing[lane] else code)
    has_missing[lane] |= code == missing[lane]
    """
    missing_codes = _vector(builder, missing, _I64(0), _BYTES)

    def step(row: Any, lowest: Any, highest: Any, has_missing: Any) -> Sequence[Any]:
        code = _vector(builder, codes, builder.mul(row, stride), _BYTES)
        is_missing = builder.icmp_unsigned("==", code, missing_codes)
        known = builder.select(is_missing, _BYTES(None), code)
        return (
            builder.select(builder.icmp_unsigned("<", code, lowest), code, lowest),
            builder.select(builder.icmp_unsigned(">", known, highest), known, highest),
            builder.or_(has_missing, builder.zext(is_missing, _BYTES)),
        )

    _fold(builder, out, [_BYTES] * 3, rows, n_rows, step)


@instruction(types.void)
def add_where_at_most(
    builder: Any,
    out: ArrayArgument,
    codes: ArrayArgument,
    stride: Any,
    rows: ArrayArgument,
    n_rows: Any,
    bounds: ArrayArgument,
    pairs: ArrayArgument,
) -> None:
    """`out` has two runs of LANES integers. For each row and lane:

    if code <= bounds[lane]:
        firsts[lane] += pairs[2 * row]
        seconds[lane] += pairs[2 * row + 1]
    """
    bound = _vector(builder, bounds, _I64(0), _BYTES)

    def step(row: Any, *sums: Any) -> Sequence[Any]:
        code = _vector(builder, codes, builder.mul(row, stride), _BYTES)
        is_within = builder.icmp_unsigned("<=", code, bound)
        results = []
        for half, total in enumerate(sums):
            term = builder.load(
                pairs.pointer(builder.add(builder.add(row, row), _I64(half)), _I64, 1)
            )
            added = builder.add(total, broadcast(builder, term, LANES))
            results.append(builder.select(is_within, added, total))
        return results

    _fold(builder, out, [_SUMS] * 2, rows, n_rows, step)


def _vector(builder: Any, array: ArrayArgument, start: Any, kind: Any) -> Any:
    return builder.load(array.pointer(start, kind, LANES), align=1)


def _fold(
    builder: Any,
    out: ArrayArgument,
    kinds: Sequence[Any],
    rows: ArrayArgument,
    n_rows: Any,
    step: Callable[..., Sequence[Any]],
) -> None:
    """for row in rows[:n_rows]: vectors = step(row, *vectors), for the vectors in `out`."""
    starts = [
        _I64(0),
        *(_vector(builder, out, _I64(at * LANES), kind) for at, kind in enumerate(kinds)),
    ]
    entry = builder.block
    test, body, done = (builder.append_basic_block(name) for name in ("test", "body", "done"))
    builder.branch(test)

    builder.position_at_end(test)
    index, *vectors = running = [builder.phi(each.type) for each in starts]
    builder.cbranch(builder.icmp_signed("<", index, n_rows), body, done)

    builder.position_at_end(body)
    row = builder.zext(builder.load(rows.pointer(index, _I32, 1)), _I64)
    updated = [builder.add(index, _I64(1)), *step(row, *vectors)]
    for value, start, following in zip(running, starts, updated, strict=True):
        value.add_incoming(start, entry)
        value.add_incoming(following, builder.block)
    builder.branch(test)

    builder.position_at_end(done)
    for at, vector in enumerate(vectors):
        builder.store(vector, out.pointer(_I64(at * LANES), vector.type, LANES), align=1)
