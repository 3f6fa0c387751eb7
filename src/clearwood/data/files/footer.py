"""Totals and notes below a table, which would pass for rows of it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.data.files import numbers
from clearwood.data.files.header import Row, is_value
from clearwood.data.schema import Label
from clearwood.errors import ClearwoodError, counted, notice

MOST_FOOTER_ROWS = 12

_TOTAL = "(?i)^((grand )?totals?|sum|summe|gesamt|итого|合计|总计|合計):?$"
_STATISTICS: dict[str, Callable[[NDArray[np.float64]], Any]] = {
    "average": np.mean,
    "mean": np.mean,
    "median": np.median,
    "count": len,
    "min": np.min,
    "max": np.max,
}
_STATISTIC = f"(?i)^({'|'.join(_STATISTICS)}):?$"
_SUBTOTAL = "(?i)^(.+ total|sub-?total|zwischensumme|小计):?$"
_FEWEST_ADDENDS = 8  # with fewer, a row may equal the sums by chance


@dataclass
class Footer:
    place: str
    categories: set[Label]  # the model's, which are data wherever they stand
    # The first line of each word for a total or statistic among the table's rows.
    _seen: dict[str, int] = field(default_factory=dict)
    _has_all_rows: bool = True

    def pass_by(self, rows: pl.DataFrame) -> None:
        """Take note of rows that are too far from the end to be in the footer."""
        self._has_all_rows = False
        self._remember(rows)

    def cut_from(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The file's last rows without the footer, which is reported."""
        filled = rows.with_row_index("at").filter("is_filled")
        self._remember(filled)
        tail = filled.tail(MOST_FOOTER_ROWS).select("at", "line", "cells").rows()
        start = len(tail)
        for index in range(len(tail) - 1, 0, -1):
            (at_above, _, _), (at, line, row) = tail[index - 1 : index + 1]
            label, *rest = filter(None, row)
            if label in self.categories or self._seen.get(label, line) < line:
                break
            has_figures = bool(rest) and all(map(is_value, rest))
            is_set_apart = at > at_above + 1 and at_above <= tail[max(index - 2, 0)][0] + 1
            above = filled["cells"].head(index - len(tail))
            if has_figures and (re.match(_TOTAL, label) or re.match(_STATISTIC, label)):
                # The word alone proves nothing: Total is a firm, and Max a person.
                if is_set_apart or self._summarises(above, label.lower().rstrip(":"), row):
                    start = index
            elif re.search(r":$" if rest else r"[^\W\d][ :]", label):  # a note
                start = index if is_set_apart else start
            else:
                start = index if self._has_all_rows and _adds_up(above, row) else start
                break
        if start < len(tail):
            rows = rows.head(tail[start - 1][0] + 1)
            left_out = counted(len(tail) - start, "row")
            notice(f"{self.place} {tail[start][1]}: left out {left_out} of totals or notes.")
        self._check_kept({*(next(filter(None, row)) for _, _, row in tail[start:])})
        return rows

    def _summarises(self, above: pl.Series, word: str, row: Row) -> bool:
        """Whether the row's figures could be what its `word` says of the rows above."""
        is_summary = above.list.eval(pl.element().str.contains(f"{_TOTAL}|{_STATISTIC}"))
        data, fits = above.filter(~is_summary.list.any()), []
        for at in (at for at, cell in enumerate(row) if is_value(cell)):
            texts = pl.concat([pl.Series([row[at]]), data.list.get(at, null_on_oob=True)])
            read = min((_floats(texts, mark) for mark in numbers.MARKS), key=pl.Series.null_count)
            if read[0] is not None and len(parts := read[1:].drop_nulls()):
                fits.append(self._could_be(word, read[0], parts.to_numpy()))
        return not fits or (any(fits) if re.match(_TOTAL, word) else all(fits))

    def _could_be(self, word: str, figure: float, parts: NDArray[np.float64]) -> bool:
        """Up to rounding. Rows that have passed by leave only bounds to go by."""
        exact = _STATISTICS.get(word, np.sum)(parts)
        if math.isclose(figure, exact, rel_tol=0.02, abs_tol=0.05 if figure % 1 else 0.5):
            return True
        if word not in _STATISTICS:
            return not parts.min() <= figure <= parts.max()
        if self._has_all_rows:
            return False
        return bool({"min": figure < exact, "max": figure > exact}.get(word, True))

    def _remember(self, rows: pl.DataFrame) -> None:
        cells, pattern = pl.col("cells"), f"{_TOTAL}|{_STATISTIC}|{_SUBTOTAL}"
        labels = (
            rows.filter(cells.list.first().str.contains(f"^$|{pattern}"))
            .select(cells.list.filter(pl.element() != "").list.first(), "line")
            .filter(cells.str.contains(pattern))
        )
        for label, line in labels.unique("cells", keep="first", maintain_order=True).rows():
            self._seen.setdefault(label, line)

    def _check_kept(self, left_out: set[str]) -> None:
        has_total = any(re.match(_TOTAL, label) for label in left_out)
        for label, line in self._seen.items():
            if label in left_out or label in self.categories:
                continue
            if has_total and (re.match(_SUBTOTAL, label) or re.match(_TOTAL, label)):
                raise ClearwoodError(
                    f"{self.place} {line} looks like a subtotal, {label!r}. Remove the subtotals "
                    "or, if they are rows like any other, the totals at the end."
                )
            if re.match(_TOTAL, label):
                notice(f"{self.place} {line} starts with {label!r}, and was kept as data.")


def _adds_up(above: pl.Series, row: Row) -> bool:
    """Whether a row has the sums of the columns, with no label or one of its own."""
    words, n_addends = [cell for cell in row if cell and not is_value(cell)], 0
    if len(words) > 1 or not (words or "" in row):
        return False
    for at, cell in enumerate(row):
        if is_value(cell):
            if not (count := _count_addends(above.list.get(at, null_on_oob=True), cell)):
                return False
            n_addends += count
    return n_addends >= _FEWEST_ADDENDS


def _count_addends(column: pl.Series, cell: str) -> int:
    """How many numbers add up to the cell, or 0 if they do not."""
    for mark in numbers.MARKS:
        total, *near = _floats(pl.concat([pl.Series([cell]), column.tail(3)]), mark)
        if total and total > sum(filter(None, near)):  # which spares most tables a full sum
            parts = _floats(column, mark).drop_nulls()
            # Each power of two is the sum of those before it, so the parts must be smaller.
            is_split = ((parts >= 0) & (parts < 0.45 * total)).all()
            if is_split and abs(parts.sum() / total - 1) < 1e-4:
                return int((parts > 0).sum())
    return 0


def _floats(texts: pl.Series, mark: str) -> pl.Series:
    return numbers.plain_numbers(texts, mark).cast(pl.Float64, strict=False)
