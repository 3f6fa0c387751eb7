"""Whether a row names the columns or holds values."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise, takewhile

from clearwood.io.request import Request
from clearwood.io.text_table import MISSING_WORDS, PLACEHOLDERS
from clearwood.io.types.dates import DATE_LIKE
from clearwood.io.types.numbers import UNIT
from clearwood.table.names import folded

Row = Sequence[str]

# Looser than the real parsers: a number, date, time or boolean in any spelling.
_VALUE = re.compile(
    rf"(?:[-+−( ]|{UNIT})*[.,]?\d(?:[-+\d.,:/eTZ\s)]|{UNIT})*+|true|false|[-+]?inf", re.IGNORECASE
)
GAPS = frozenset({"", *MISSING_WORDS, *PLACEHOLDERS})


class Verdict(Enum):
    NAMES = auto()  # a word above numbers, or a name that the caller asked for
    WORDS = auto()  # nothing to tell by, and most tables have a header
    NUMBERED = auto()  # years or 0, 1, 2 above values of another sort
    UNCLEAR = auto()  # 0, 1, 2 above whole numbers
    VALUES = auto()


def judge(row: Row, below: Sequence[Row], request: Request) -> Verdict:
    """What `row` is, going by a sample of the rows `below` it, which are as wide as it is."""
    if {folded(name) for name in request.names} & {folded(cell) for cell in row}:
        return Verdict.NAMES
    columns = [[other[at] for other in below if other[at] not in GAPS] for at in range(len(row))]
    if any(map(_names_values, row, columns)):
        return Verdict.NAMES
    if expects_no_header(request):
        return Verdict.VALUES
    if _is_saved_array(row, below):
        return Verdict.NUMBERED
    numbered = [pair for pair in zip(row, columns, strict=True) if is_value(pair[0])]
    if not any(not column or any(map(is_value, column)) for _, column in numbered):
        return Verdict.WORDS
    cells = [cell for _, column in numbered for cell in column]
    return _judge_numbers([cell for cell, _ in numbered], cells)


def expects_no_header(request: Request) -> bool:
    """Whether the model was trained on a file without a header."""
    names = [column.name for column in request.expected]
    return bool(names) and all(re.fullmatch(r"column_\d+", name) for name in names)


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell) or (cell[-1:].isdigit() and re.match(DATE_LIKE, cell)))


def _names_values(cell: str, column: list[str]) -> bool:
    if cell in GAPS or is_value(cell) or cell in column:
        return False
    return 2 * sum(map(is_value, column)) > len(column)


def n_index_levels(row: Row, below: Sequence[Row]) -> int:
    """pandas writes no names above an index, whose last level has a value in every row."""
    n_levels = len(list(takewhile(lambda cell: not cell, row)))
    return n_levels if n_levels and below and all(other[n_levels - 1] for other in below) else 0


def _is_saved_array(row: Row, below: Sequence[Row]) -> bool:
    """pandas writes 0, 1, 2 above columns that have no names."""
    n_levels, figures = n_index_levels(row, below), [cell for cell in row if is_value(cell)]
    counts_up = bool(figures) and figures == [str(count) for count in range(len(figures))]
    keys = {tuple(other[:n_levels]) for other in below}
    are_keys = len(keys) == len(below) > 1 and all(key and key[-1].isdigit() for key in keys)
    is_telling = are_keys or n_levels + len(figures) > 2
    return bool(n_levels) and counts_up and is_telling and all(row[n_levels:])


def _judge_numbers(numbers: list[str], below: list[str]) -> Verdict:
    if len(numbers) < 2 or not below:
        return Verdict.VALUES
    if all(map(is_year, numbers)):
        is_ordered = len({a < b for a, b in pairwise(numbers)}) == 1
        if is_ordered and 2 * sum(map(is_year, below)) < len(below):
            return Verdict.NUMBERED
    elif numbers == [str(count) for count in range(len(numbers))]:
        if not any(cell.lstrip("-").isdigit() for cell in below):
            return Verdict.NUMBERED
        if len(numbers) > 2:
            return Verdict.UNCLEAR
    return Verdict.VALUES


def is_year(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", cell) is not None
