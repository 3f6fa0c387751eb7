"""Reading a table's feature columns, and leaving out those that could only mislead."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from clearwood.data.agreeing import as_shared_categories
from clearwood.data.cells import Cells
from clearwood.data.identifiers import is_identifier
from clearwood.data.schema import Kind
from clearwood.data.table import Table
from clearwood.errors import ClearwoodError, counted, listing, notice

_MOST_PLAIN_CATEGORIES = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]*\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?")


def feature_cells(
    table: Table,
    names: Sequence[str],
    rows: NDArray[np.int64] | None,
    categorical: Collection[str],
    *,
    drops_empty: bool,
    drops_identifiers: bool,
) -> Iterator[tuple[str, Cells]]:
    """One column at a time, so that the caller need not hold them all."""
    peers, empty, identifiers = table.peers, [], []

    def read(name: str) -> Cells:
        cells = table.cells(name) if rows is None else table.cells(name).take(rows)
        if drops_empty and name not in categorical and not table.is_file:
            _note_numbers_as_text(name, cells)
        if name in categorical or (cells.kind is Kind.CATEGORY and peers.size > 1):
            return as_shared_categories(cells, peers)
        return cells

    for name in names:
        may_be_identifier = drops_identifiers and name not in categorical
        if may_be_identifier and getattr(table.stored(name), "is_unique_text", bool)():
            identifiers.append(name)
            continue
        cells = read(name)
        if drops_empty and not peers.count(len(cells) - cells.n_missing):
            empty.append(name)
        elif may_be_identifier and is_identifier(name, cells, peers):
            identifiers.append(name)
        else:
            yield name, cells
        del cells
    if empty:
        notice(f"Left out {counted(len(empty), 'column')} with no values: {listing(empty)}.")
    if len(empty) == len(names):
        raise ClearwoodError("The table has no feature columns to learn from.")
    if len(identifiers) + len(empty) == len(names):
        yield from ((name, read(name)) for name in identifiers)
    elif identifiers:
        notice(
            f"Left out as row numbers, unique text or IDs: {listing(identifiers)}. "
            "To use such a column, list it in features (--features)."
        )


def _note_numbers_as_text(name: str, cells: Cells) -> None:
    """One stray word makes pandas keep a whole column as text."""
    if cells.is_declared or len(cells.labels) <= _MOST_PLAIN_CATEGORIES:
        return
    labels = [label for label in cells.labels[:1000] if isinstance(label, str)]
    words = [label for label in labels if not _NUMBER_OR_DATE.fullmatch(label)]
    if len(words) < 0.1 * len(labels):
        such_as = f", apart from {listing(words, 3)}" if words else ""
        notice(
            f"Column {name!r} holds numbers or dates as text{such_as}, so each value is a "
            "category. Convert the column, or list it in categorical."
        )
