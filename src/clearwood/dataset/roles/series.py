"""Values that are passed beside a table, one for each row, and the columns that they came from."""

from typing import Any

import numpy as np

from clearwood.table.alignment import aligned, is_reordered
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.frames import cells_of
from clearwood.table.labels import positions_in
from clearwood.table.table import Table


def name_of(given: Any) -> str | None:
    """The column that is named, or the name of a Series."""
    name = given if isinstance(given, str | int) else getattr(given, "name", None)
    return None if name in (None, "") else str(name)


def in_row_order(table: Table, given: Any, role: str) -> Any:
    """A pandas Series in the order of the table's rows. Anything else is unchanged."""
    if not is_reordered(given, table.index):
        return given
    # A Series that equals its column row for row has only had its index reset.
    by_position = given.set_axis(table.index)
    if column_of(table, by_position) is not None:
        return by_position
    return aligned(given, table.index, f"The {role}")


def column_of(table: Table, given: Any) -> str | None:
    """The column that is named, or that was passed as table["y"] and has the same values."""
    if isinstance(given, str | int):
        return table.require(given)
    name = name_of(given)
    if name not in table.names or len(given) != table.n_rows:
        return None
    return name if _hold_the_same(table.cells(name), table.beside(given, "column")) else None


def weight_column(table: Table, weights: Any) -> str | None:
    """The name of the weights' column, even if they have lost it or were popped from the table."""
    name = name_of(weights)
    if name is not None:
        if name not in table.names:
            return name
        return column_of(table, in_row_order(table, weights, "weight"))
    values = cells_of(weights).floats()
    if is_reordered(weights, table.index) or values.min() == values.max():
        return None  # Equal weights would match any constant column by chance.
    for name in table.names:
        cells = table.cells(name)
        if cells.kind is Kind.NUMBER and np.array_equal(cells.floats(), values):
            return name
    return None


def _hold_the_same(first: Cells, second: Cells) -> bool:
    """Whether they agree wherever both are known, whatever types they are stored in."""
    known = ~first.missing() & ~second.missing()
    if not known.any():
        return False
    first, second = first.take(known), second.take(known)
    if Kind.CATEGORY not in (first.kind, second.kind):
        is_narrow = np.float32 in (first.values.dtype, second.values.dtype)
        dtype = np.float32 if is_narrow else np.float64
        return np.array_equal(first.values.astype(dtype), second.values.astype(dtype))
    first, second = first.as_categories(), second.as_categories()
    return np.array_equal(first.values, second.recoded(positions_in(first.labels, second.labels)))
