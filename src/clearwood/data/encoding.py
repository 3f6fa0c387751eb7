"""Encoding new rows as a model's schema says."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells, from_distinct
from clearwood.data.labels import UNMATCHED, positions_in
from clearwood.data.schema import Column, Kind
from clearwood.data.times import DAY
from clearwood.errors import ClearwoodError, counted, listing, notice


@dataclass
class Surprises:
    """What new rows hold that training did not, gathered to be reported once."""

    unseen: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def report(self) -> None:
        parts = [
            f"{heading}: {'; '.join(found[:5])}{'; ...' if found[5:] else ''}."
            for heading, found in (
                ("Categories not seen in training were treated as missing", self.unseen),
                ("Missing values in columns that had none in training", self.gaps),
            )
            if found
        ]
        if parts:
            notice(" ".join(parts))


def encode(cells: Cells, column: Column, surprises: Surprises) -> NDArray[np.floating[Any]]:
    n_missing = cells.n_missing
    if n_missing and not column.had_missing:
        surprises.gaps.append(f"{counted(n_missing, 'row')} of {column.name!r}")
    if n_missing == len(cells):
        return np.full(len(cells), np.nan)
    if column.kind is Kind.CATEGORY:
        return _encode_categories(cells, column, surprises)
    if cells.kind is Kind.CATEGORY:
        cells = _parsed(cells.as_categories(), column)
    if cells.kind.is_time != column.kind.is_time:
        found, wanted = ("dates", "numbers") if cells.kind.is_time else ("numbers", "dates")
        raise ClearwoodError(
            f"Column {column.name!r} holds {found}, but held {wanted} in training."
        )
    if (cells.kind is Kind.INSTANT) != (column.kind is Kind.INSTANT):
        raise ClearwoodError(
            f"The times in column {column.name!r} must have a time zone both in training and "
            "here, or in neither."
        )
    return np.floor(cells.floats() / DAY) * DAY if column.kind is Kind.DATE else cells.floats()


def _encode_categories(cells: Cells, column: Column, surprises: Surprises) -> NDArray[np.float64]:
    if cells.kind is not Kind.CATEGORY:
        cells = cells.as_categories()
    codes = cells.recoded(positions_in(column.labels, cells.labels))
    unseen = cells.values[(codes == UNMATCHED) & ~cells.missing()]
    if len(unseen):
        values = listing(sorted(cells.labels[code] for code in np.unique(unseen)), 3)
        surprises.unseen.append(f"{counted(len(unseen), 'row')} of {column.name!r} ({values})")
    return np.where(codes == UNMATCHED, np.nan, codes)


def _parsed(cells: Cells, column: Column) -> Cells:
    """Text or categories, as the numbers or ISO 8601 times that they spell."""
    values: list[Any] = []
    for label in cells.labels:
        try:
            values.append(
                datetime.fromisoformat(str(label)) if column.kind.is_time else float(label)
            )
        except ValueError:
            wanted = "a date such as 2024-01-31" if column.kind.is_time else "a number"
            raise ClearwoodError(f"{label!r} in column {column.name!r} is not {wanted}.") from None
    parsed = from_distinct(cells.recoded(range(len(values))), values)
    return parsed if parsed.kind is not Kind.CATEGORY else Cells(column.kind, parsed.floats())
