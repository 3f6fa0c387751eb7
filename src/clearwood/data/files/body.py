"""The rows below a header that are data: not empty ones, dashes or totals."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from clearwood.data.files.header import Row, is_value
from clearwood.data.files.names import Request
from clearwood.data.files.options import option_and_flag
from clearwood.errors import ClearwoodError, counted, notice

WIDTH = pl.col("cells").list.len()
IS_FILLED = pl.col("is_filled")
_LINE = pl.col("line")
_TOTAL = "(?i)^((grand )?totals?|sum|summe|gesamt|итого|合计|总计|合計):?$"


class NoRows(ClearwoodError):
    """A mistake, unless the file is one part of a table among many."""


@dataclass
class Body:
    source: str
    place: str
    request: Request
    first_line: int
    width: int
    header: Row | None
    _n_rows: int = 0
    _n_empty: int = 0
    _underline: int | None = None
    _totals_above: set[tuple[int, str]] = field(default_factory=set)

    def data_rows(self, pieces: Iterable[tuple[pl.DataFrame, bool]]) -> Iterator[pl.DataFrame]:
        """A piece's last filled row, and what follows it, wait to see if they end the table."""
        held: list[pl.DataFrame] = []
        for piece, is_last in pieces:
            refuse_ragged(piece, self.first_line, self.width, self.place)
            rows = pl.concat([*held, piece])
            end = rows.select(_LINE.filter(IS_FILLED).max()).item()
            kept = self._without_empty(rows, end)
            if is_last:
                n_whole, n_kept = (len(each.filter(self.width == WIDTH)) for each in (rows, kept))
                yield self._last(kept, n_dropped=n_whole - n_kept)
                return
            is_settled = pl.col("line") < (end or 0)
            held, kept = [rows.filter(~is_settled)], kept.filter(is_settled)
            if kept.height and (kept := self._taken(kept, is_last=False)).height:
                self._remember_totals(kept)
                yield kept

    def _without_empty(self, rows: pl.DataFrame, end: int | None) -> pl.DataFrame:
        """Predictions must line up with rows, so there an empty one counts."""
        is_whole, is_inside = self.width == WIDTH, pl.lit(end, pl.Int64) > _LINE
        if self.width == 1:
            # This is how a missing value is written when there is no other column.
            return rows.filter(is_whole | is_inside)
        if self.request.expected:
            return rows.filter(IS_FILLED | (is_whole & is_inside.fill_null(True)))
        return rows.filter(IS_FILLED)

    def _taken(self, rows: pl.DataFrame, is_last: bool) -> pl.DataFrame:
        """Count the rows, and drop one of dashes just below the header."""
        is_first = not self._n_rows
        self._n_rows += rows.height
        self._n_empty += rows.height - int(rows["is_filled"].sum())
        if self.header is None or self.width == 1:
            return rows
        self._refuse_second_header(rows, self.header)
        line, first = rows.select("line", "cells").row(0)
        is_alone = is_last and rows.height == 1
        if is_first and not is_alone and re.fullmatch("[-–—=]{2,}", "".join(first)):
            self._underline = line
            return rows.slice(1)
        return rows

    def _last(self, rows: pl.DataFrame, n_dropped: int) -> pl.DataFrame:
        if rows.is_empty():
            raise NoRows(f"{self.source} has a header but no rows.")
        rows = self._taken(rows, is_last=True)
        if self._n_empty:
            empty = counted(self._n_empty, "empty row")
            notice(f"Read {empty} in {self.source} as missing values.")
        if n_dropped and self.request.expected:
            notice(f"Left out {counted(n_dropped, 'empty row')} at the end of {self.source}.")
        if self._underline:
            notice(f"{self.place} {self._underline} holds only dashes and was left out.")
        return self._without_totals(rows)

    def _refuse_second_header(self, rows: pl.DataFrame, header: Row) -> None:
        alike = rows.filter(pl.col("cells").list.first() == header[0])
        for line in alike.filter(pl.col("cells") == pl.lit(list(header)))["line"].head(1):
            raise ClearwoodError(
                f"{self.place} {line} repeats the header. Remove it, or, if the first row holds "
                "values and not names, set header=False (--no-header)."
            )

    def _remember_totals(self, rows: pl.DataFrame) -> None:
        cells = rows.filter(IS_FILLED)["cells"].explode()
        places = cells.str.contains(_TOTAL).arg_true()
        self._totals_above.update(zip(places % self.width, cells.gather(places), strict=True))

    def _without_totals(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop a last row that is the word Total, seen nowhere above it, followed by numbers."""
        line, last = rows.select("line", "cells").row(-1)
        label, *sums = [cell for cell in last if cell] or [""]
        is_short = self._n_rows - bool(self._underline) < 3
        if is_short or not (re.match(_TOTAL, label) and sums and all(map(is_value, sums))):
            return rows
        at = last.index(label)
        is_above = (at, label) in self._totals_above or label in rows["cells"].list.get(at)[:-1]
        if is_above or any(label in column.labels for column in self.request.expected):
            return rows
        notice(f"{self.place} {line} was left out as a row of totals.")
        return rows.head(-1)


def refuse_ragged(rows: pl.DataFrame, first_line: int, width: int, place: str) -> None:
    for line, found in rows.filter(IS_FILLED, width != WIDTH).select("line", WIDTH).head(1).rows():
        raise ClearwoodError(
            f"{place} {line} has {counted(found, 'cell')}, but line {first_line} has {width:,}. "
            f"Correct the line, or set {option_and_flag('separator')} or "
            f"{option_and_flag('skip_rows')} if the table is split or starts otherwise."
        )
