"""The few rows of a long file that settle how all of it is read.

A column's decimal mark, date order and type depend on which sorts of text it holds anywhere. So a
piece of the file that is typed together with the first cell of each sort reads as the whole would.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import polars as pl

from clearwood.io.text_table import MISSING_WORDS, PLACEHOLDERS, TextTable
from clearwood.io.types import clocks, codes, dates, numbers

# The first rows are kept too. They show whether a column is mostly numbers, or mostly dates.
_FIRST_CELLS = 20_000
# Most cells are of these two sorts, which one search each can tell.
_WHOLE = r"^-?[1-9][0-9]{0,14}$"
_DECIMAL = r"^-?(?:0|[1-9][0-9]{0,8})\.(?:[0-9]{0,1}|[0-9]{3,5})[1-9]$|^-?0\.[0-9]{2,20}[1-9]$"
# These types need every value of a column to have their shape.
_SHAPES = (codes.VERSION, clocks.CLOCK_LIKE)


class Witnesses:
    def __init__(self, missing: list[str] | None) -> None:
        self._words = ["", *MISSING_WORDS, *PLACEHOLDERS, *(missing or ())]
        self._seen: set[tuple[object, ...]] = set()
        self._found: list[TextTable] = []
        # The columns whose every value so far has one of the shapes, and the values that they have.
        self._shaped: dict[tuple[int, str], Counter[str]] = {}

    def add(self, cells: TextTable) -> None:
        n_first = 0 if self._found else min(len(cells.lines), _FIRST_CELLS // len(cells.names))
        rows = set(range(n_first))
        # All columns as one, or a wide table would cost many calls for every piece.
        for place, *traits in self._first_of_each_sort(pl.concat(cells.columns), len(cells.lines)):
            if tuple(traits) not in self._seen:
                self._seen.add(tuple(traits))
                rows.add(place % len(cells.lines))
        if not self._found:
            self._shaped = {each: Counter() for each in product(range(len(cells.names)), _SHAPES)}
        rows.update(self._rows_that_show_shapes(cells))
        if places := sorted(rows):
            columns = [column.gather(places) for column in cells.columns]
            new = replace(cells, columns=columns, lines=cells.lines.gather(places))
            self._found = [_joined(*self._found, new)]

    def above(self, cells: TextTable) -> TextTable:
        return replace(_joined(*self._found, cells), n_witnesses=len(self._found[0].lines))

    def _rows_that_show_shapes(self, cells: TextTable) -> Iterator[int]:
        """A column's first value of another shape, or its first few values, twice each."""
        for (at, shape), seen in list(self._shaped.items()):
            column = cells.columns[at]
            if column[0] not in (None, *self._words) and not re.match(shape, column[0]):
                others = pl.Series([0])  # One cell settles most columns of a wide table.
            else:
                others = (~column.is_in(self._words) & ~column.str.contains(shape)).arg_true()
            if len(others):
                del self._shaped[at, shape]
                yield others[0]
            elif len(seen) <= codes.MOST_VERSIONS:
                text = pl.col("text")
                values = column.to_frame("text").with_row_index().filter(~text.is_in(self._words))
                firsts = values.filter(pl.int_range(pl.len()).over(text) < 2)
                for row, value in firsts.head(2 * codes.MOST_VERSIONS + 2).rows():
                    seen[value] += 1
                    if seen[value] <= 2:
                        yield row

    def _first_of_each_sort(self, texts: pl.Series, height: int) -> Iterator[tuple[Any, ...]]:
        """The place among the texts, and then the column and the traits that make the sort."""
        is_rest = pl.repeat(True, len(texts), eager=True)
        for pattern in (_WHOLE, _DECIMAL):
            is_usual = texts.str.contains(pattern).fill_null(False)
            places, is_rest = is_usual.arg_true(), is_rest & ~is_usual
            for place in places.filter((places // height).diff().fill_null(1) != 0):
                yield place, place // height, pattern
        text, rest = pl.col("text"), texts.to_frame("text").with_row_index("place").filter(is_rest)
        rest = rest.with_columns(column=pl.col("place") // height)
        rest = rest.unique(["column", "text"], keep="first", maintain_order=True)
        for belongs, traits in (
            (text.is_in(self._words), lambda texts: [texts]),
            (text.cast(pl.Float64, strict=False).is_finite(), _plain_traits),
            (text.str.contains(dates.DATE_LIKE), _date_traits),
            (text.str.contains(rf"\d|(?i:inf|nan)|{numbers.UNIT}"), _number_traits),
            (text.is_not_null(), lambda texts: [texts.str.contains("(?i)^(?:true|false)$")]),
        ):
            is_inside = rest.select(belongs.fill_null(False)).to_series()
            group, rest = rest.filter(is_inside), rest.filter(~is_inside)
            if group.height:
                found = {str(at): each for at, each in enumerate(traits(group["text"]))}
                sorts = group.drop("text").with_columns(**found)
                yield from sorts.unique(["column", *found], keep="first").rows()
            if rest.is_empty():
                return


def _joined(*tables: TextTable) -> TextTable:
    columns = zip(*(table.columns for table in tables), strict=True)
    lines = pl.concat([table.lines for table in tables])
    return replace(tables[0], columns=[pl.concat(each) for each in columns], lines=lines)


def _plain_traits(texts: pl.Series) -> list[pl.Series]:
    """Of numbers as Python spells them."""
    floats = texts.cast(pl.Float64)
    return [
        texts.cast(pl.Int64, strict=False).is_null(),
        texts.str.contains(".", literal=True),
        texts.str.contains(numbers.SURE_POINT),
        texts.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}(?:[eE].+)?$"),  # perhaps thousands
        texts.str.contains(r"^0[0-9]+$"),  # a code
        texts.str.contains(r"^0[0-9]{3}$"),  # perhaps a time of day
        texts.str.contains(r"^(?:0|-?[1-9][0-9]*)(?:\.(?:0|00|0000+))?$"),  # a whole number's label
        floats == floats.floor(),
        floats.abs() >= 1,  # too much for a percentage that has no sign
        floats.abs() >= 2.0**53,
    ]


def _number_traits(texts: pl.Series) -> list[pl.Series]:
    patterns = (numbers.NUMBER_LIKE, numbers.SURE_POINT, "[0-9],[0-9]", "[.]", ",")
    readings = [numbers.plain_numbers(texts, mark) for mark in numbers.MARKS]
    return [
        *_disagreements(readings),
        *(numbers.to_numbers(each).abs() >= 1 for each in readings),
        *map(texts.str.contains, patterns),
        texts.str.normalize("NFKC").str.extract(f"({numbers.UNIT})"),
        texts.cast(pl.Float64, strict=False).is_null(),
        clocks.sorts(texts),
    ]


def _date_traits(texts: pl.Series) -> list[pl.Series]:
    is_open = texts.str.contains(dates.OPEN_ORDER)
    orders = dates.ORDERS if is_open.any() else dates.ORDERS[:1]
    readings = [dates.read_times(texts, order) for order in orders]
    return [
        *_disagreements((readings * 3)[:3]),
        *(is_open, dates.kinds(texts), dates.lacks_century(texts)),
    ]


def _disagreements(readings: list[pl.Series]) -> list[pl.Series]:
    """Which conventions fail on each text, and which pairs of them read it differently."""
    pairs = combinations(readings, 2)
    return [*(each.is_null() for each in readings), *(a.ne_missing(b) for a, b in pairs)]
