"""Applying a tree's test to the codes of training rows, without a search or a jump for each."""

from typing import Any, NamedTuple

from clearwood.features.codes import BYTE_CODES, Columns
from clearwood.runtime.intrinsics import black_box
from clearwood.runtime.kernel import Ints, Records, signed, subkernel, unsigned


class CodeTest(NamedTuple):
    columns: Columns
    place: int  # the feature's, among the narrow or the wide columns
    missing: int  # the code of a missing value
    last_low: int  # the code just below a threshold
    low_branch: int
    unanswered: int  # the branch of a missing value, or of a category with no lookup
    lookups: Records
    # For each category, its branch less `unanswered`. So it is all zeros between tests.
    offsets: Ints


@subkernel
def open_test(
    test: Any,
    lookups: Records,
    columns: Columns,
    info: Any,
    last_low: int,
    unanswered: int,
    offsets: Ints,
) -> CodeTest:
    """`info` has the feature's `place` and `n_codes`. Close the test before opening another."""
    own = lookups[test.first_lookup : test.first_lookup + test.n_lookups]
    for index in range(len(own)):
        offsets[unsigned(black_box(own[index].code))] = own[index].branch - unanswered
    low_branch = signed(test.low_branch)
    return CodeTest(
        columns, info.place, info.n_codes, last_low, low_branch, unanswered, own, offsets
    )


@subkernel
def close_test(test: CodeTest) -> None:
    for index in range(len(test.lookups)):
        test.offsets[unsigned(black_box(test.lookups[index].code))] = 0


@subkernel
def branch_by(test: CodeTest, row: int) -> int:
    narrow, wide = test.columns
    cell = unsigned(test.place), unsigned(row)
    code = black_box(narrow[cell] if test.missing < BYTE_CODES else wide[cell])
    if len(test.lookups):
        return int(test.unanswered + test.offsets[unsigned(code)])
    branch = black_box(test.low_branch ^ (code > test.last_low))
    return int(test.unanswered if code == test.missing else branch)
