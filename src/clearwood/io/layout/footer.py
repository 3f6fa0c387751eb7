"""Totals and notes below a table, which would pass for rows of it."""

import re
from copy import deepcopy
from itertools import takewhile

import polars as pl

from clearwood.errors import ClearwoodError, counted, notice
from clearwood.io.layout.header import Row, is_value
from clearwood.io.layout.totals import Figure, Sums
from clearwood.io.types import numbers
from clearwood.table.column import Label

MOST_FOOTER_ROWS = 12

_TOTAL = "(?i)^((grand )?totals?|sum|summe|gesamt|итого|合计|总计|合計):?$"
_SUMMARY = f"{_TOTAL}|^(average|mean|median|count|min|max):?$"
_SUBTOTAL = "(?i)^(.+ total|sub-?total|zwischensumme|小计):?$"
_FEWEST_ADDENDS = 8  # With fewer, a figure may equal the sum by chance.
# Each power of two is about the sum of those before it, so a sum's parts must be smaller.
_LARGEST_SHARE = 0.45


class Footer:
    def __init__(self, place: str, width: int, categories: set[Label]) -> None:
        self._place = place
        self._categories = categories  # The model's categories are data wherever they stand.
        self._sums = Sums(width)
        self._first_lines: dict[str, int] = {}  # Of each word for a total or statistic.

    def pass_by(self, rows: pl.DataFrame) -> None:
        """Take note of rows that are too far from the end to be in the footer."""
        self._sums.add(_without_subtotals(rows["cells"]))
        self._remember(rows)

    def cut_from(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The file's last rows without the footer, which is reported."""
        filled = rows.with_row_index("at").filter("is_filled")
        self._remember(filled)
        tail = filled.tail(MOST_FOOTER_ROWS).select("at", "line", "cells").rows()
        start, n_summaries = len(tail), 0
        for index in range(len(tail) - 1, 0, -1):
            (at_above, _, _), (at, line, row) = tail[index - 1 : index + 1]
            label, *rest = filter(None, row)
            if label in self._categories or self._first_lines.get(label, line) < line:
                break
            above = filled["cells"].head(index - len(tail))
            if re.match(_SUMMARY, label) and rest and all(map(is_value, rest)):
                n_summaries += 1
                if self._summarises(above, row, is_alone=n_summaries == 1):
                    start = index
            elif re.search(r":$" if rest else r"[^\W\d][ :]", label):  # It may be a note.
                is_set_apart = at > at_above + 1 and at_above <= tail[max(index - 2, 0)][0] + 1
                start = index if is_set_apart else start
            else:
                start = index if self._adds_up(above, row) else start
                break
        if start < len(tail):
            rows = rows.head(tail[start - 1][0] + 1)
            left_out = counted(len(tail) - start, "row")
            notice(f"{self._place} {tail[start][1]}: left out {left_out} of totals or notes.")
        self._check_kept({_label(row) for _, _, row in tail[start:]})
        return rows

    def _summarises(self, above: pl.Series, row: Row, is_alone: bool) -> bool:
        """Whether the figures are what the row's word says of the rows above. The word alone
        proves nothing: Total is a firm, and Max a person."""
        word = _label(row).lower().rstrip(":").replace("average", "mean")
        last = reversed(above.tail(MOST_FOOTER_ROWS).to_list())
        n_summaries = len(list(takewhile(lambda each: re.match(_SUMMARY, _label(each)), last)))
        # The last rows of the data may have such words too.
        return any(
            _bear_out(self._sums_with(above.head(len(above) - n)).figures(row), word, is_alone)
            for n in range(n_summaries + 1)
        )

    def _adds_up(self, above: pl.Series, row: Row) -> bool:
        """Whether a row has the sums of the columns, with no label or one of its own."""
        words = [cell for cell in row if cell and not is_value(cell)]
        if len(words) > 1 or not (words or "" in row) or not _exceeds(row, above[-1].to_list()):
            return False
        figures = self._sums_with(above).figures(row)
        return sum(each.n_addends for each in figures) >= _FEWEST_ADDENDS and all(
            "sum" in each.equals and 0 < each.largest_share < _LARGEST_SHARE for each in figures
        )

    def _sums_with(self, rows: pl.Series) -> Sums:
        sums = deepcopy(self._sums)
        sums.add(_without_subtotals(rows))
        return sums

    def _remember(self, rows: pl.DataFrame) -> None:
        cells, pattern = pl.col("cells"), f"{_SUMMARY}|{_SUBTOTAL}"
        labels = (
            rows.filter(cells.list.first().str.contains(f"^$|{pattern}"))
            .select(cells.list.filter(pl.element() != "").list.first(), "line")
            .filter(cells.str.contains(pattern))
        )
        for label, line in labels.unique("cells", keep="first", maintain_order=True).rows():
            self._first_lines.setdefault(label, line)

    def _check_kept(self, left_out: set[str]) -> None:
        has_total = any(re.match(_TOTAL, label) for label in left_out)
        for label, line in self._first_lines.items():
            if label in left_out or label in self._categories:
                continue
            if has_total and (re.match(_SUBTOTAL, label) or re.match(_TOTAL, label)):
                raise ClearwoodError(
                    f"{self._place} {line} looks like a subtotal, {label!r}. Remove the subtotals "
                    "or, if they are rows like any other, the totals at the end."
                )
            if re.match(_TOTAL, label):
                notice(
                    f"{self._place} {line} starts with {label!r}, and was kept as data: it is not "
                    "a last row with the columns' sums."
                )


def _bear_out(figures: list[Figure], word: str, is_alone: bool) -> bool:
    if not re.match(_TOTAL, word):
        # A row of data may well equal the largest or smallest values.
        is_telling = bool(figures) and not (is_alone and word in ("min", "max"))
        return is_telling and all(word in each.equals for each in figures)
    sums = [each for each in figures if "sum" in each.equals]
    if sum(each.n_addends for each in sums) >= _FEWEST_ADDENDS:
        return True  # The other figures may be rates, which do not add up.
    return bool(sums) and all(each.equals & {"sum", "mean", "count"} for each in figures)


def _without_subtotals(rows: pl.Series) -> pl.Series:
    """A total does not count them, nor a table's other totals."""
    return rows.filter(~rows.list.first().str.contains(f"{_TOTAL}|{_SUBTOTAL}").fill_null(False))


def _label(row: Row) -> str:
    return next(filter(None, row))


def _exceeds(row: Row, previous: Row) -> bool:
    """Whether each number is far above the previous row's. This spares most tables a full sum."""
    pairs = pl.DataFrame(list(zip(row, previous, strict=False)), ["own", "above"], orient="row")
    for mark in numbers.MARKS:
        own, above = (numbers.plain_numbers(each, mark).cast(pl.Float64) for each in pairs)
        if own.count() and (above < _LARGEST_SHARE * own).all():
            return True
    return False
