"""Settle a column's decimal mark or date order: by option, its cells, other columns, the model."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.text_table import WORKBOOK
from clearwood.io.types import dates, numbers
from clearwood.io.types.columns import TextColumn

# What a column's values become under each convention that explains the most of them.
Readings = dict[str, pl.Series]


@dataclass
class Conventions:
    options: ReadOptions
    separator: str
    all_columns: Callable[[], Iterable[pl.Series]]  # It gives the cells of unused columns too.

    def number_readings(self, read: Callable[[str], pl.Series]) -> Readings:
        return _best(read, [self.options.decimal] if self.options.decimal else numbers.MARKS)

    def time_readings(self, times: Readings) -> Readings:
        order = self.options.date_order
        return _best(times.__getitem__, [order] if order else dates.ORDERS)

    def is_plain(self, column: TextColumn) -> bool:
        """Whether Python can parse all of a column as numbers, and they surely mean those."""
        if column.python_numbers is None:
            return False
        if column.python_numbers.dtype == pl.Int64 or self.options.decimal == ".":
            return True
        # One number such as 0.5 shows the column's mark, and it is nearly always among the first.
        firsts = () if self.options.decimal else column.texts.head(50)
        is_shown = any(re.match(numbers.SURE_POINT, text or "") for text in firsts)
        return is_shown or not column.texts.str.contains(".", literal=True).any()

    def decimal_mark(self, column: TextColumn, advice: str) -> str:
        if self.is_plain(column):
            return self.options.decimal or "."
        readings = self.number_readings(column.plain_numbers)
        mark = next(iter(readings))
        column.check_numbers(mark, advice)
        if doubt := _first_doubt(column, readings):
            shown, has_point = set(self._marks_shown), "." in doubt
            trained = _trained(column, readings)
            if has_point and self.separator == WORKBOOK:
                trained = ""  # The reader wrote this point, whatever the training file used.
            # Spreadsheets save semicolons and tabs in any locale, so there 1.234 may be 1234.
            if has_point and self.separator not in ("\t", ";") and not trained:
                shown.add(".")
            if (trained, self.separator) in ((",", ","), (".", ";")):
                trained = ""  # This file was probably not saved as the training file was.
            if len(shown) != 1 and not trained:
                raise column.error(
                    doubt,
                    "may have a decimal mark or a thousands separator, and the file does not "
                    f"settle which. Set {option_and_flag('decimal')} to '.' or ','.",
                )
            mark = shown.pop() if len(shown) == 1 else _follow(column, "decimal", trained, doubt)
        needs_mark = column.values.str.contains("[,.]" if mark == "," else ",").any()
        if needs_mark and (doubt or len(readings) == 1):
            column.context.conventions[column.pick.name] = mark
        return mark

    def date_order(self, column: TextColumn, advice: str) -> str:
        readings = self.time_readings(column.times)
        column.check_times(next(iter(readings)), advice)
        if doubt := _first_doubt(column, readings):
            possible = {key: readings[key] for key in readings if key in self._orders_possible}
            if possible and _first_doubt(column, possible) is None:
                readings = possible
            elif trained := _trained(column, possible or readings, _punctuation(doubt)):
                readings = {trained: readings[_follow(column, "date_order", trained, doubt)]}
            else:
                raise column.error(
                    doubt,
                    f"can be read as more than one date. Set {option_and_flag('date_order')} to "
                    f"{' or '.join(readings)}, or name the column in "
                    f"{option_and_flag('categorical')}.",
                )
        order, *others = readings
        for text in column.values.filter(column.values.str.contains(dates.OPEN_ORDER)).head(1):
            if not others:
                column.context.conventions[column.pick.name] = order + _punctuation(text)
        return order

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks of the columns that can be read only one way."""
        shown: set[str] = set()
        for texts in self._columns_like("[0-9],[0-9]", numbers.NUMBER_LIKE):
            readings = self.number_readings(partial(numbers.plain_numbers, texts))
            if len(readings) == 1:
                shown.update(readings)
        # A workbook's numbers get their point from the reader.
        with_point = self._columns_like(numbers.SURE_POINT, numbers.NUMBER_LIKE)
        if self.separator != WORKBOOK and next(with_point, None) is not None:
            shown.add(".")
        return shown

    @cached_property
    def _orders_possible(self) -> set[str]:
        possible = set(dates.ORDERS)
        for texts in self._columns_like(dates.DATE_LIKE, dates.DATE_LIKE):
            possible.intersection_update(self.time_readings(dates.read_times(texts, dates.ORDERS)))
        return possible

    def _columns_like(self, some: str, most: str) -> Iterator[pl.Series]:
        """The texts like `most` in each column that is mostly so and has one like `some`."""
        for column in self.all_columns():
            if column.str.contains(some).any():
                texts = column.unique()
                alike = texts.filter(texts.str.contains(most))
                if 2 * len(alike) >= len(texts):
                    yield alike


def _follow(column: TextColumn, option: str, trained: str, doubt: str) -> str:
    what = f"took {option_and_flag(option)} to be {trained!r}, as in the training file"
    column.note(what, f"for {doubt!r}")
    return trained


def _trained(column: TextColumn, readings: Readings, punctuation: str = "") -> str:
    """The model's convention for the column, if the file allows it."""
    convention = column.pick.expected.convention.rstrip("%") if column.pick.expected else ""
    return next((each for each in readings if each + punctuation == convention), "")


def _punctuation(date: str) -> str:
    """Kept with an order, as in `dmy.`, since 31.01.2024 says nothing about 02/03/2024."""
    return date.lstrip("0123456789")[0].replace("/", "")


def _best(read: Callable[[str], pl.Series], conventions: Iterable[str]) -> Readings:
    readings = {convention: read(convention) for convention in conventions}
    fewest = min(reading.null_count() for reading in readings.values())
    return {name: reading for name, reading in readings.items() if reading.null_count() == fewest}


def _first_doubt(column: TextColumn, readings: Readings) -> str | None:
    """The first value on which the readings differ."""
    one, *others = readings.values()
    for other in others:
        for text in column.values.filter(one.ne_missing(other)).head(1):
            return str(text)
    return None
