"""Reading the groups and times that decide which rows are held out together."""

from typing import Any

import numpy as np

from clearwood.data.folds import Blocks, Rows
from clearwood.data.schema import Kind
from clearwood.data.table import Table
from clearwood.errors import ClearwoodError, counted, listing


def blocks_of(table: Table, group: Any, time: Any, rows: Rows) -> Blocks | None:
    role, given = ("group", group) if time is None else ("time", time)
    if given is None:
        return None
    cells = table.beside(given, role).take(rows)
    if cells.n_missing:
        raise ClearwoodError(f"The {role} is missing in {counted(cells.n_missing, 'row')}.")
    if role == "time" and cells.kind is Kind.CATEGORY:
        raise ClearwoodError(
            f"The time must hold dates or numbers, not text such as {listing(cells.labels, 3)}."
        )
    distinct, of_row = np.unique(cells.values, return_inverse=True)
    if len(distinct) < 2:
        raise ClearwoodError(f"Every row has the same {role}, so no rows can be held out.")
    return Blocks(of_row, in_time_order=role == "time")
