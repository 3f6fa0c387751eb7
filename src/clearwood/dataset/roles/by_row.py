"""The roles that have a value for each row: a column of the table, or values passed beside it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.offsets import checked_offsets
from clearwood.dataset.row_data import Rows
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Kind, Offset
from clearwood.table.frames import aligned, cells_of, is_reordered
from clearwood.table.labels import positions_in
from clearwood.table.partitions import as_shared_categories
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


def offset_columns(table: Table, exposure: Any, offset: Any) -> dict[str, Offset]:
    """The name of the exposure or the offset, if either is given, and which it is."""
    found = {}
    for kind, given in ((Offset.EXPOSURE, exposure), (Offset.RAW, offset)):
        if given is None:
            continue
        if (name := column_of(table, in_row_order(table, given, kind))) is None:
            raise ClearwoodError(
                f"{kind} must name a column of the table, as new rows need it too."
            )
        found[name] = kind
    return found


def offset_values(table: Table, name: str, kind: Offset, rows: Rows) -> NDArray[np.float64]:
    cells = table.cells(name).take(rows)
    if cells.kind is not Kind.NUMBER and cells.n_missing < len(cells):
        raise ClearwoodError(f"The {kind} {name!r} must hold numbers.")
    return checked_offsets(cells.floats(), name, kind)


def groups_and_times(
    table: Table, group: Any, time: Any, rows: Rows
) -> tuple[Rows | None, Rows | None]:
    """For the table's `rows`. `group` and `time` are each a name, a value for each row, or None."""
    groups = times = None
    if group is not None:
        groups = _numbered(table.beside(group, "group").take(rows), "group", table.peers)
    if time is not None:
        cells = table.beside(time, "time").take(rows)
        if n_missing := table.peers.count(cells.n_missing):
            raise ClearwoodError(f"The time is missing in {counted(n_missing, 'row')}.")
        if cells.kind is Kind.CATEGORY and not cells.is_ordered:
            raise ClearwoodError(
                f"The time must hold dates or numbers, not text such as {listing(cells.labels, 3)}."
            )
        times = _numbered(cells, "time", table.peers)
    return groups, times


def _numbered(cells: Cells, role: str, peers: Peers) -> Rows:
    """Each value's rank among those of all the peers. Each missing one gets a number of its own."""
    if cells.kind is Kind.CATEGORY:
        cells = as_shared_categories(cells, peers)
    distinct = peers.distinct(cells.known())
    is_missing = cells.missing()
    gaps_by_peer = peers.gather(int(is_missing.sum()))
    if len(distinct) + sum(gaps_by_peer) < 2:
        raise ClearwoodError(f"Every row has the same {role}, so no rows can be held out.")
    numbers = np.searchsorted(distinct, cells.values)
    first_spare = len(distinct) + sum(gaps_by_peer[: peers.rank])
    numbers[is_missing] = first_spare + np.arange(gaps_by_peer[peers.rank])
    return numbers
