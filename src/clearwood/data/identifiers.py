"""Recognising columns that name rows rather than describe them. A tree would memorise them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells
from clearwood.data.schema import Kind

# Such as customer_id, OrderID, "Invoice No.", ID_client and 编号.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|no|nr|number|row|rowid|rownames|номер)\.?)$"
    r"|[a-z](?:ID|Id|No|Number)$|^(?i:id[\W_]|index$)"
    r"|(?:编号|序号|学号|账号|单号|№|#)$|^Unnamed: 0$"
)
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 10  # in a smaller table, values that all differ are as likely chance
_FEWEST_FILTERED_ROWS = 30
_YEARS = range(1500, 2200)


def is_identifier(name: str, cells: Cells) -> bool:
    is_named_so = bool(_IDENTIFIER_NAME.search(name))
    if cells.kind is Kind.CATEGORY:
        known = cells.known()
        n_distinct = int(np.count_nonzero(np.bincount(known)))
        if is_named_so and n_distinct >= max(2 * _FEWEST_ROWS, len(known) / 4):
            return True  # a customer may have a few rows
        enough_rows = len(known) >= (3 if is_named_so else _FEWEST_ROWS)
        return enough_rows and n_distinct > _NEARLY_ALL * len(known)

    # A glance at the first rows spares most columns the sort.
    if cells.kind is not Kind.NUMBER or not _are_whole(
        cells.take(np.arange(min(len(cells), 99))).known()
    ):
        return False
    known = cells.known()
    if len(known) < 3 or not _are_whole(known):
        return False
    if is_named_so:
        return len(np.unique(known)) > _NEARLY_ALL * len(known)
    return len(known) >= _FEWEST_ROWS and _count_rows(known)


def _are_whole(numbers: NDArray[Any]) -> bool:
    return bool((np.isfinite(numbers) & (numbers == np.floor(numbers))).all())


def _count_rows(numbers: NDArray[Any]) -> bool:
    """Consecutive integers in any order, or rising ones from which up to half were filtered out."""
    lowest, highest, n = int(numbers.min()), int(numbers.max()), len(numbers)
    if lowest in _YEARS and highest in _YEARS:
        return False
    if highest - lowest + 1 == n:
        return len(np.unique(numbers)) == n
    is_rising = bool((numbers[1:] > numbers[:-1]).all())
    return is_rising and n >= _FEWEST_FILTERED_ROWS and highest - lowest < 2 * n - 2
