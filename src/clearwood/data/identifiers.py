"""Recognising columns that name rows rather than describe them. A tree would memorise them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells
from clearwood.data.schema import Kind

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


def is_identifier(name: str, cells: Cells) -> bool:
    # A glance at the first rows spares most columns of numbers a full read.
    first_rows = cells.take(np.arange(min(len(cells), 100))).known()
    if cells.kind.is_time or not _are_whole(first_rows) or not _are_whole(known := cells.known()):
        return False
    is_text, is_named_so = cells.kind is Kind.CATEGORY, bool(_IDENTIFIER_NAME.search(name))
    if is_text or is_named_so or _POSSIBLE_NAME.search(name):
        n_distinct = np.count_nonzero(np.bincount(known)) if is_text else len(np.unique(known))
        if is_named_so and n_distinct >= max(2 * _FEWEST_ROWS, len(known) / 4):
            return True  # a customer may have a few rows
        has_enough_rows = len(known) >= (3 if is_named_so else _FEWEST_ROWS)
        return bool(has_enough_rows and n_distinct > _NEARLY_ALL * len(known))
    return len(known) >= _FEWEST_ROWS and _count_rows(known)


def _are_whole(numbers: NDArray[Any]) -> bool:
    return bool((np.isfinite(numbers) & (numbers == np.floor(numbers))).all())


def _count_rows(numbers: NDArray[Any]) -> bool:
    """Consecutive integers in any order, or rising ones from which up to half were filtered out."""
    lowest, highest, n = int(numbers.min()), int(numbers.max()), len(numbers)
    if (1500 <= lowest <= highest < 2200) or (1 < lowest < 100 and n <= _LONGEST_MEASURED_RUN):
        return False
    if highest - lowest + 1 == n:
        return len(np.unique(numbers)) == n
    is_rising = bool((numbers[1:] > numbers[:-1]).all())
    return is_rising and n >= _FEWEST_FILTERED_ROWS and highest - lowest < 2 * n - 2
