"""Columns of plain decimals, whose text a long file need not keep.

Where a column's first cells show its decimal point and are too varied to be versions, the spelling
of a later number decides nothing. So polars may parse such a column as it splits the file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from clearwood.io.options import ReadOptions
from clearwood.io.request import Pick, Request, unnamed
from clearwood.io.text_table import TextTable
from clearwood.io.types import numbers
from clearwood.io.types.columns import Context, TextColumn
from clearwood.table.column import Kind
from clearwood.table.names import folded

_FEWEST_ROWS = 200  # in the first piece, so that its first half holds no totals


class NeedsText(Exception):
    """The text of parsed columns matters after all, so the file is split again."""


@dataclass
class Decimals:
    options: ReadOptions
    request: Request
    positions: list[int] | None = None  # They are chosen from the first piece.
    # Those that the splitter may parse. It gives up at the first word, such as NA, among them.
    direct: list[int] = field(default_factory=list)

    def parsed(self, piece: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """With the chosen columns as Float64."""
        if self.positions is None:
            self.positions = self._choose(piece, names) if piece.height >= _FEWEST_ROWS else []
            self.direct = self.positions
        if not self.positions or piece.to_series(self.positions[0]).dtype == pl.Float64:
            return piece
        columns = piece.get_columns()
        for at in self.positions:
            column = self._column(piece, at)
            read = column.python_numbers
            # Whole numbers are parsed again, since Int64 has no -0.
            if read is not None and read.dtype != pl.Float64:
                read = column.texts.cast(pl.Float64)
            if read is None or not numbers.are_small(read):
                raise NeedsText
            columns[at] = read
        return pl.DataFrame(columns)

    def _choose(self, piece: pl.DataFrame, names: Sequence[str]) -> list[int]:
        others = (
            each.name
            for each in self.request.expected
            if each.kind is not Kind.NUMBER or each.convention
        )
        as_text = set(map(folded, [*self.request.categorical, *others]))
        # The first column stays text, as it labels any totals.
        allowed = [
            at for at, name in enumerate(names) if at and folded(name or unnamed(at)) not in as_text
        ]
        columns = {at: self._column(piece.head(_FEWEST_ROWS // 2), at) for at in allowed}
        return [
            at
            for at, column in columns.items()
            if column.shows_point and column.is_varied and column.python_numbers is not None
        ]

    def _column(self, piece: pl.DataFrame, at: int) -> TextColumn:
        return TextColumn(
            self._context, Pick(at, "", False, None), piece.to_series(at), piece["line"]
        )

    @cached_property
    def _context(self) -> Context:
        return Context(TextTable("", [], iter(()).__iter__), self.options)
