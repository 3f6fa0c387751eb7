"""The columns that complete a target: a ranking's queries, and the events of survival times."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.row_data import RowData, Rows
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.table import Table

_MOST_RELEVANCE = 31  # A row's gain is 2^relevance - 1.
_EVENT_WORDS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def with_outcomes(rows: RowData[Cells], table: Table, query: Any, event: Any) -> RowData[Cells]:
    """`query` and `event` are each a name, a value for each row of the table, or None."""
    if query is not None:
        _check_target(
            rows.target, "A relevance", f"from 0 to {_MOST_RELEVANCE}", 0, _MOST_RELEVANCE
        )
        cells = _known(table, query, "query", rows)
        rows = replace(rows, queries=np.unique(cells.values, return_inverse=True)[1])
    if event is not None:
        _check_target(rows.target, "A survival time", "above 0", np.finfo(float).tiny, np.inf)
        rows = replace(rows, events=_events(_known(table, event, "event", rows)))
    return rows


def with_whole_queries(rows: RowData[Cells]) -> RowData[Cells]:
    """With groups and times that no hold-out can split a query by."""
    if (queries := rows.queries) is None:
        return rows
    if rows.groups is not None and (_highest_in(queries, rows.groups) != rows.groups).any():
        raise ClearwoodError("A query has rows in more than one group, so it cannot stay whole.")
    return replace(
        rows,
        groups=queries if rows.groups is None else rows.groups,
        times=None if rows.times is None else _highest_in(queries, rows.times),
    )


def check_learnable(rows: RowData[NDArray[np.float64]]) -> None:
    if rows.events is not None and not rows.events.any():
        raise ClearwoodError("No row has an event. From censored times alone, none can be learned.")
    if rows.queries is not None and (_highest_in(rows.queries, rows.target) == rows.target).all():
        raise ClearwoodError("No query has rows that differ in relevance, so none can be ranked.")


def _highest_in(queries: Rows, values: NDArray[Any]) -> NDArray[Any]:
    """For each row, the highest value in its query. None is below 0."""
    highest = np.zeros(queries.max() + 1, values.dtype)
    np.maximum.at(highest, queries, values)
    return highest[queries]


def _check_target(target: Cells, noun: str, wanted: str, lowest: float, highest: float) -> None:
    if target.kind is not Kind.NUMBER:
        raise ClearwoodError(f"{noun} must be a number {wanted}.")
    values = target.floats().astype(np.float64)
    if len(bad := values[(values < lowest) | (values > highest)]):
        raise ClearwoodError(
            f"{noun} must be {wanted}, unlike that of {counted(len(bad), 'row')}, such as "
            f"{bad[0]:g}."
        )


def _known(table: Table, given: Any, role: str, rows: RowData[Cells]) -> Cells:
    cells = table.beside(given, role).take(rows.positions)
    if cells.n_missing:
        raise ClearwoodError(f"The {role} is missing in {counted(cells.n_missing, 'row')}.")
    return cells


def _events(cells: Cells) -> NDArray[np.bool_]:
    cells = cells.as_categories(keeps_declared=False)
    words = [str(label).lower().removesuffix(".0") for label in cells.labels]
    if not set(words) <= set(_EVENT_WORDS):
        raise ClearwoodError(
            "The event must be true, yes or 1 where it happened, and false, no or 0 where the time "
            f"is censored. It holds {listing(cells.labels, 4)}."
        )
    return np.array([_EVENT_WORDS[word] for word in words]).take(cells.values)
