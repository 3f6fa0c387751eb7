"""Recognising columns that name rows rather than describe them. A tree would memorise them.

Text that differs in nearly every row is useless on new rows, whatever it is. Numbers that differ
may well be a measurement, so their column's name must say what they are, or it must have none.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.sparse import n_zeros_implied

# "Number" says ID after one of these nouns, but not in week_number or atomic_number.
_NUMBERED_THINGS = (
    "account|acct|application|case|claim|client|contract|cust|customer|emp|employee|invoice|loan"
    "|member|order|passenger|patient|phone|policy|product|student|subject|ticket|transaction|user"
)
# Such as customer_id, OrderID, SK_ID_CURR, userid and "Invoice No.".
_ID_NAME = re.compile(
    rf"(?i:(?<![a-z])(?:uu|gu)?id(?![a-z])|(?:{_NUMBERED_THINGS})[\W_]*(?:id|key|n[or]|num|number|#)\.?$)"
    r"|[a-z](?:ID|Id)$|(?:编号|学号|账号|单号)$"
)
# Such as RowNumber, "S.No" and "No". In capitals and without a dot, NO is nitric oxide.
_ROW_NAME = re.compile(
    r"(?i:(?:row|record|serial)[\W_]*(?:id|n[or]|num|number|index|names)\.?|s[lr]?[\W_]+no\.?"
    r"|row|serial|index|idx|level_0|no\.|nr\.?|номер|序号|№|#)|S?No"
)
# What pandas and polars call an index that had no name when it was saved.
_INDEX_NAME = re.compile(r"|Unnamed: 0(?:\.\d+)?|__index_level_\d+__")
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 10  # In a smaller table, values that all differ may do so by chance.
_FEWEST_ROWS_IF_NAMED = 3
_FEWEST_REPEATING_IDS = 20
_MOST_ROWS_PER_ID = 4  # With more rows to a value, as a shop's ID has, a tree can learn from it.


class Naming(Enum):
    """What a column's name, or its lack of one, says of it."""

    ORDINARY = auto()
    ID = auto()
    ROW = auto()
    INDEX = auto()  # It has no name, and is where a frame's index is saved.
    NONE = auto()


@dataclass(frozen=True)
class Identifier:
    n_groups: int | None = None  # If it repeats, the number of things that it names.


def namings_of(names: Sequence[str]) -> dict[str, Naming]:
    """For all of a table's columns, in their order."""
    blank = [name in (f"column_{at + 1}", f"Unnamed: {at}") for at, name in enumerate(names)]
    numbered = [name in (f"x{at}", str(at)) for at, name in enumerate(names)]
    has_header = 2 * sum(blank) <= len(names)
    n_index_levels = len(list(takewhile(bool, blank))) if has_header else 0
    is_array = all(numbered)

    def naming(at: int, name: str) -> Naming:
        if is_array:
            return Naming.NONE
        if at < n_index_levels or _INDEX_NAME.fullmatch(name):
            return Naming.INDEX
        if blank[at]:
            return Naming.NONE
        if _ROW_NAME.fullmatch(name):
            return Naming.ROW
        return Naming.ID if _ID_NAME.search(name) else Naming.ORDINARY

    return {name: naming(at, name) for at, name in enumerate(names)}


def identifier_in(cells: Cells, naming: Naming, peers: Peers) -> Identifier | None:
    is_text = cells.kind is Kind.CATEGORY
    if cells.kind.is_time or (naming is Naming.ORDINARY and not is_text):
        return None
    if naming is Naming.NONE and n_zeros_implied(cells.values) > 1:
        return None
    # A glance at the first rows spares most columns of an array a full read.
    first_rows = cells.take(np.arange(min(len(cells), 100))).known()
    is_bare_number = naming is Naming.NONE and not is_text
    if is_bare_number and peers.count(len(np.unique(first_rows)) < len(first_rows)):
        return None
    if peers.count(not _are_whole(first_rows)) or peers.count(not _are_whole(cells.known())):
        return None
    known = cells.known()
    n_known = peers.count(len(known))
    if is_bare_number:
        return Identifier() if _count_the_rows(known, n_known, peers) else None

    if is_text:
        counts = peers.sum(np.bincount(known, minlength=len(cells.labels)))
        n_distinct = int(np.count_nonzero(counts))
    else:
        n_distinct = len(peers.distinct(known))
    is_named = naming not in (Naming.ORDINARY, Naming.NONE)
    if n_distinct > _NEARLY_ALL * n_known:
        fewest = _FEWEST_ROWS_IF_NAMED if is_named else _FEWEST_ROWS
        return Identifier() if n_known >= fewest else None
    # An index repeats as often as there were frames to join, and its equal values mean nothing.
    if naming is Naming.INDEX and not is_text and n_distinct >= _FEWEST_ROWS:
        return Identifier()
    if not is_named or n_distinct < max(_FEWEST_REPEATING_IDS, n_known / _MOST_ROWS_PER_ID):
        return None
    return Identifier(n_distinct + peers.count(cells.n_missing) if naming is Naming.ID else None)


def _are_whole(numbers: NDArray[Any]) -> bool:
    return numbers.dtype.kind != "f" or bool(
        (np.isfinite(numbers) & (numbers == np.floor(numbers))).all()
    )


def _count_the_rows(numbers: NDArray[Any], n_rows: int, peers: Peers) -> bool:
    """Whether they are 0 to n - 1, or 1 to n, in any order."""
    if n_rows < _FEWEST_ROWS:
        return False
    lowest, highest = peers.ends(numbers)
    spans_the_rows = lowest in (0, 1) and highest - lowest + 1 == n_rows
    return spans_the_rows and len(peers.distinct(numbers)) == n_rows
