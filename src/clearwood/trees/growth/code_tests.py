"""Applying a tree's test to the codes of training rows, without a search or a jump for each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.features.codes import BYTE_CODES, Bytes, Codes, StoredCodes
from clearwood.runtime.kernel import Ints, Records, signed, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import black_box


class CodeColumn(NamedTuple):
    """One feature's codes are in one of these."""

    narrow: Bytes
    wide: NDArray[np.uint32]


class CodeTable(NamedTuple):
    """`Codes` as kernels read them, with their scratch."""

    narrow: Bytes  # the columns, end to end
    wide: NDArray[np.uint32]
    stored: StoredCodes
    spread: Bytes  # a sparse feature as a column, for the rows at hand
    # For each category, its branch less that of one with no lookup. It is zeros between tests.
    offsets: Ints

    @classmethod
    def of(cls, codes: Codes) -> "CodeTable":
        narrow, wide = codes.columns
        spread = np.empty(narrow.shape[1], np.uint8)
        offsets = np.zeros(codes.most_categories + 1, np.int64)
        return cls(narrow.reshape(-1), wide.reshape(-1), codes.stored, spread, offsets)


class CodeTest(NamedTuple):
    column: CodeColumn
    missing: int  # the code of a missing value
    last_low: int  # the code just below a threshold
    low_branch: int
    unanswered: int  # the branch of a missing value, or of a category with no lookup
    lookups: Records
    offsets: Ints


@subkernel
def column_of(table: CodeTable, feature: int, place: int, samples: Records) -> CodeColumn:
    """That of a sparse feature is right only in the samples' rows."""
    usual_codes, starts, rows, codes = table.stored
    if usual_codes[unsigned(feature)] < 0:
        start = place * len(table.spread)
        return CodeColumn(table.narrow[start:], table.wide[start:])
    for position in range(len(samples)):
        table.spread[samples[position].row] = usual_codes[feature]
    for cell in range(starts[feature], starts[feature + 1]):
        table.spread[rows[cell]] = codes[cell]
    return CodeColumn(table.spread, table.wide)


@subkernel
def open_test(
    test: Any,
    lookups: Records,
    column: CodeColumn,
    missing: int,
    last_low: int,
    unanswered: int,
    offsets: Ints,
) -> CodeTest:
    """Close it before opening another."""
    own = lookups[test.first_lookup : test.first_lookup + test.n_lookups]
    for index in range(len(own)):
        offsets[unsigned(black_box(own[index].code))] = own[index].branch - unanswered
    return CodeTest(column, missing, last_low, signed(test.low_branch), unanswered, own, offsets)


@subkernel
def close_test(test: CodeTest) -> None:
    for index in range(len(test.lookups)):
        test.offsets[unsigned(black_box(test.lookups[index].code))] = 0


@subkernel
def branch_by(test: CodeTest, row: int) -> int:
    narrow, wide = test.column
    code = black_box(narrow[unsigned(row)] if test.missing < BYTE_CODES else wide[unsigned(row)])
    if len(test.lookups):
        return int(test.unanswered + test.offsets[unsigned(code)])
    branch = black_box(test.low_branch ^ (code > test.last_low))
    return int(test.unanswered if code == test.missing else branch)
