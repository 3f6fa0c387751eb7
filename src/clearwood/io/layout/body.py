"""The rows below a header that are data: not empty ones, nor the footer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from clearwood.errors import ClearwoodError, counted, notice
from clearwood.io.layout.footer import MOST_FOOTER_ROWS, Footer
from clearwood.io.layout.header import Row
from clearwood.io.layout.stray_quotes import IF_QUOTE_IS_TEXT
from clearwood.io.options import option_and_flag
from clearwood.io.request import Request

WIDTH = pl.col("cells").list.len()
IS_FILLED = pl.col("is_filled")
_LINE = pl.col("line")


class NoRows(ClearwoodError):
    """A mistake, unless the file is one part of a table among many."""


@dataclass(frozen=True)
class Body:
    source: str
    place: str
    request: Request
    first_line: int
    width: int
    header: Row | None

    def data_rows(self, pieces: Iterable[tuple[pl.DataFrame, bool]]) -> Iterator[pl.DataFrame]:
        """A piece's last rows wait to see if they end the table."""
        footer, n_empty = Footer(self.place, self.width, self.request.categories), 0
        held: list[pl.DataFrame] = []
        for piece, is_last in pieces:
            rows = pl.concat([*held, piece])
            if is_last and self.width > 1:
                rows = footer.cut_from(rows)
            last_lines = rows.filter(IS_FILLED)["line"].tail(MOST_FOOTER_ROWS).to_list()
            kept = self._without_empty(rows, max(last_lines, default=None))
            if not is_last:
                is_settled = min(last_lines, default=0) > _LINE
                held, kept = [rows.filter(~is_settled)], kept.filter(is_settled)
                footer.pass_by(kept)
            self._refuse_misfits(kept)
            n_empty += kept.height - int(kept["is_filled"].sum())
            if kept.height:
                yield kept
        if kept.is_empty():
            raise NoRows(f"{self.source} has a header but no rows.")
        if n_empty:
            notice(f"Read {counted(n_empty, 'empty row')} in {self.source} as missing values.")
        n_dropped = len(rows.filter(self.width == WIDTH, kept["line"][-1] < _LINE))
        if n_dropped and self.request.expected:
            notice(f"Left out {counted(n_dropped, 'empty row')} at the end of {self.source}.")

    def _without_empty(self, rows: pl.DataFrame, end: int | None) -> pl.DataFrame:
        """Predictions must line up with rows, so there an empty one counts."""
        is_whole, is_inside = self.width == WIDTH, pl.lit(end, pl.Int64) > _LINE
        if self.width == 1:
            # This is how a missing value is written when there is no other column.
            return rows.filter(IS_FILLED | is_whole | is_inside)
        if self.request.expected:
            return rows.filter(IS_FILLED | (is_whole & is_inside.fill_null(True)))
        return rows.filter(IS_FILLED)

    def _refuse_misfits(self, rows: pl.DataFrame) -> None:
        ragged = rows.filter(IS_FILLED, self.width != WIDTH)
        for line, cells in ragged.select("line", "cells").head(1).rows():
            advice = (
                f"Correct the line, or set {option_and_flag('separator')} or "
                f"{option_and_flag('skip_rows')} if the table is split or starts otherwise."
            )
            if any("\n" in cell for cell in cells):
                advice = f"A quote there closes on a later line. {IF_QUOTE_IS_TEXT}"
            raise ClearwoodError(
                f"{self.place} {line} has {counted(len(cells), 'cell')}, but line "
                f"{self.first_line} has {self.width:,}. {advice}"
            )
        if self.header is None or self.width == 1:
            return
        alike = rows.filter(pl.col("cells").list.first() == self.header[0])
        for line in alike.filter(pl.col("cells") == pl.lit(list(self.header)))["line"].head(1):
            raise ClearwoodError(
                f"{self.place} {line} repeats the header. Remove it, or, if the first row holds "
                "values and not names, set header=False (--no-header)."
            )
