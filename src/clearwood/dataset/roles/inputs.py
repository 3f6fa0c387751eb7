"""Reading a table's input columns, and leaving out those that could only mislead."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.roles.identifiers import Identifier, Naming, identifier_in, namings_of
from clearwood.dataset.roles.text import looks_like_text
from clearwood.errors import ClearwoodError, counted, listing, notice
from clearwood.runtime.peers import Peers
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.partitions import as_shared_categories
from clearwood.table.table import Table

Kept = TypeVar("Kept")

_MOST_PLAIN_CATEGORIES = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]*\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?")


class NoFeatures(ClearwoodError):
    pass


@dataclass(frozen=True, kw_only=True)
class InputReader:
    table: Table
    rows: NDArray[np.int64] | None  # The usable rows, if not all are.
    categorical: Collection[str]
    text: Collection[str]
    finds_text: bool
    drops_empty: bool
    possible_identifiers: Collection[str]

    def read(
        self, names: Sequence[str], keep: Callable[[str, Cells], Kept]
    ) -> tuple[dict[str, Kept], dict[str, Identifier]]:
        """What `keep` makes of each feature, and the identifiers that were left out.

        Columns are read one at a time, so that a large table is never held whole.
        """
        peers = self.table.peers
        namings = namings_of(self.table.names)
        features: dict[str, Kept] = {}
        identifiers: dict[str, Identifier] = {}
        empty = []
        for name in names:
            may_be_identifier = name in self.possible_identifiers
            if may_be_identifier and getattr(self.table.stored(name), "is_unique_text", bool)():
                identifiers[name] = Identifier()
                continue
            cells = self._cells(name)
            found = identifier_in(cells, namings[name], peers) if may_be_identifier else None
            if self.drops_empty and not peers.count(len(cells) - cells.n_missing):
                empty.append(name)
            elif self._is_text(name, namings[name], cells):
                cells = replace(
                    cells,
                    is_text=True,
                    is_free_text=name in self.text,
                    is_identifier=bool(found),
                    is_ordered=False,
                )
                features[name] = keep(name, cells)
            elif found:
                identifiers[name] = found
            else:
                features[name] = keep(name, cells)
            del cells
        if empty:
            notice(f"Left out {counted(len(empty), 'column')} with no values: {listing(empty)}.")
        if not features and not identifiers:
            raise NoFeatures("The table has no feature columns to learn from.")
        if not features:
            return {name: keep(name, self._cells(name)) for name in identifiers}, {}
        if identifiers:
            notice(_left_out_notice(identifiers))
        return features, identifiers

    def identifiers_among(self, names: Sequence[str]) -> dict[str, Identifier]:
        """Only the columns whose names say ID are read."""
        namings = namings_of(self.table.names) if names else {}
        return {
            name: found
            for name in names
            if namings[name] is Naming.ID
            and (found := identifier_in(self._cells(name), Naming.ID, self.table.peers))
        }

    def _is_text(self, name: str, naming: Naming, cells: Cells) -> bool:
        may_be = self.finds_text and name not in self.categorical
        may_be = may_be and naming in (Naming.ORDINARY, Naming.NONE)
        return name in self.text or (may_be and looks_like_text(cells, self.table.peers))

    def _cells(self, name: str) -> Cells:
        cells = self.table.cells(name)
        peers = self.table.peers
        if self.rows is not None:
            cells = cells.take(self.rows)
        if name in self.text:
            _require_text(name, cells, peers)
        is_named = name in self.categorical or name in self.text
        if self.drops_empty and not is_named and not self.table.is_file:
            _note_numbers_as_text(name, cells)
        if is_named or (cells.kind is Kind.CATEGORY and peers.size > 1):
            return as_shared_categories(cells, peers)
        return cells


def _require_text(name: str, cells: Cells, peers: Peers) -> None:
    """The words of a number would depend on its storage: 1 is 1.0 in a column with gaps."""
    is_text = bool(cells.labels) and isinstance(cells.labels[0], str)
    if peers.count(not is_text and cells.n_missing < len(cells)):
        raise ClearwoodError(f"text names {name!r}, which does not hold text.")


def _left_out_notice(names: Collection[str]) -> str:
    return (
        f"Left out as row numbers, unique text or IDs: {listing(names)}. "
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
