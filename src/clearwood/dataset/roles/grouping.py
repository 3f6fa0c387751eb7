"""Reading the groups and times that decide which rows are held out together."""

from typing import Any

import numpy as np

from clearwood.dataset.row_data import Rows
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.partitions import as_shared_categories
from clearwood.table.table import Table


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
