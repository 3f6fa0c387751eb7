"""Recognising columns that name rows rather than describe them. A tree would memorise them."""

import re

import numpy as np

from clearwood.data.cells import Cells
from clearwood.data.schema import Kind

# Matched against the last word of a name: customer_id, OrderID, "Invoice No.", 编号.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|no|nr|num|number|index|row|rowid|rownames|номер)\.?)$"
    r"|[a-z](?:ID|Id|No|Number)$|^(?i:id)[\W_]|(?:编号|序号|学号|账号|单号|№|#)$|^Unnamed: 0$"
)
# In a smaller table, values that all differ are as likely chance.
_FEWEST_ROWS = 10
# A shorter run of consecutive integers that starts above 1 may well be years.
_LONGEST_RUN_OF_YEARS = 300


def is_identifier(name: str, cells: Cells) -> bool:
    has_such_a_name = bool(_IDENTIFIER_NAME.search(name))
    if cells.kind is Kind.CATEGORY:
        known = cells.known()
        n_distinct = np.count_nonzero(np.bincount(known))
        if has_such_a_name:
            return n_distinct > max(2, 0.9 * len(known)) or n_distinct >= max(20, len(known) / 4)
        return len(known) >= _FEWEST_ROWS and n_distinct > 0.9 * len(known)

    first = cells.values[:100]
    if cells.kind is not Kind.NUMBER or (first[~np.isnan(first)] != np.floor(first[~np.isnan(first)])).any():
        return False
    known = cells.known()
    if len(known) < 3 or not np.isfinite(known).all() or (known != np.floor(known)).any():
        return False
    lowest, span = int(known.min()), int(known.max()) - int(known.min()) + 1
    if has_such_a_name:
        return len(np.unique(known)) > 0.9 * len(known)
    if len(known) < _FEWEST_ROWS or span < len(known) or span > 2 * len(known):
        return False
    # Row numbers, perhaps shuffled and perhaps with some rows filtered out.
    could_be_years = lowest > 1 and len(known) <= _LONGEST_RUN_OF_YEARS and 1000 < lowest < 2200
    is_counting = span == len(known) or (len(known) >= 30 and (known[1:] > known[:-1]).all())
    return bool(is_counting) and not could_be_years and len(np.unique(known)) == len(known)
