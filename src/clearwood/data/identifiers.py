"""Recognising columns that name rows rather than describe them. A tree would memorise them."""

import re
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells
from clearwood.data.schema import Kind
from clearwood.runtime.peers import Peers

# Such as customer_id, OrderID, SK_ID_CURR, "Invoice No.", 编号 and pandas' index.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?<![a-z])id(?![a-z])|(?<![a-z])(?:uuid|guid|key|no|nr|number|row|rownames|номер)\.?$)"
    r"|[a-z](?:ID|Id|No|Number)$|(?:编号|序号|学号|账号|单号|№|#)$"
    r"|^(?:[Ii]ndex|Unnamed: 0|__index_level_\d+__)$"
)
# Such as userid. Ordinary words end so too, so nearly all the values must differ.
_POSSIBLE_NAME = re.compile(r"(?i)(?<!pa)(?<!b)(?<!ac)(?<!flu)(?<!liqu)id$|[\W_]num$")
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 10  # in a smaller table, values that all differ are as likely chance
_FEWEST_FILTERED_ROWS = 30
_LONGEST_MEASURED_RUN = 100  # consecutive values that start above 1 may be ages or years


def is_identifier(name: str, cells: Cells, peers: Peers) -> bool:
    # A glance at the first rows spares most columns of numbers a full read.
    first_rows = cells.take(np.arange(min(len(cells), 100))).known()
    is_whole = (
        not cells.kind.is_time and _are_whole(first_rows) and _are_whole(known := cells.known())
    )
    if peers.count(not is_whole):
        return False
    is_text, is_named_so = cells.kind is Kind.CATEGORY, bool(_IDENTIFIER_NAME.search(name))
    n_known = peers.count(len(known))
    if is_text or is_named_so or _POSSIBLE_NAME.search(name):
        counts = peers.sum(np.bincount(known, minlength=len(cells.labels))) if is_text else None
        n_distinct = len(peers.distinct(known)) if counts is None else np.count_nonzero(counts)
        if is_named_so and n_distinct >= max(2 * _FEWEST_ROWS, n_known / 4):
            return True  # a customer may have a few rows
        has_enough_rows = n_known >= (3 if is_named_so else _FEWEST_ROWS)
        return bool(has_enough_rows and n_distinct > _NEARLY_ALL * n_known)
    return n_known >= _FEWEST_ROWS and _count_rows(known, n_known, peers)


def _are_whole(numbers: NDArray[Any]) -> bool:
    return numbers.dtype.kind != "f" or bool(
        (np.isfinite(numbers) & (numbers == np.floor(numbers))).all()
    )


def _count_rows(numbers: NDArray[Any], n: int, peers: Peers) -> bool:
    """Consecutive integers in any order, or rising ones from which up to half were filtered out."""
    own = [int(numbers.min()), int(numbers.max())] if len(numbers) else []
    ends = list(chain(*peers.gather(own)))
    lowest, highest = min(ends), max(ends)
    if (1500 <= lowest <= highest < 2200) or (1 < lowest < 100 and n <= _LONGEST_MEASURED_RUN):
        return False
    is_rising = not peers.count((numbers[1:] <= numbers[:-1]).any()) and all(
        last < first for last, first in zip(ends[1::2], ends[2::2], strict=False)
    )
    if highest - lowest + 1 == n:
        return is_rising or len(peers.distinct(numbers)) == n
    return is_rising and n >= _FEWEST_FILTERED_ROWS and highest - lowest < 2 * n - 2
