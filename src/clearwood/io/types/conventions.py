"""Settle a column's decimal mark or date order: by option, its cells, other columns, the model."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice

import polars as pl

from clearwood.io.notes import Notes
from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.request import Pick
from clearwood.io.text_table import WORKBOOK, TextTable
from clearwood.io.types import dates, numbers

# What a column's distinct texts become under each convention that explains the most of them.
Readings = dict[str, pl.Series]
Parser = Callable[[pl.Series, str], pl.Series]

_SURE_POINT = re.compile(numbers.SURE_POINT)


class Conventions:
    def __init__(self, cells: TextTable, options: ReadOptions, notes: Notes) -> None:
        self.cells = cells
        self.notes = notes
        self.used: dict[str, str] = {}
        self.marks = ["."] if cells.declared else _given_or(options.decimal, numbers.MARKS)
        self.orders = _given_or(options.date_order, dates.ORDERS)

    def number_readings(self, texts: pl.Series) -> Readings:
        return _best(texts, numbers.plain_numbers, self.marks)

    def time_readings(self, texts: pl.Series) -> Readings:
        if texts.str.contains(dates.OPEN_ORDER).any():
            return _best(texts, dates.read_times, self.orders)
        # One reading serves for every order, and is evidence for none.
        return dict.fromkeys(self.orders, dates.read_times(texts, self.orders[0]))

    def reads_as_python(self, texts: pl.Series) -> bool:
        """Whether texts that Python can parse as numbers surely mean those numbers."""
        if self.marks == ["."]:
            return True
        # One number such as 0.5 shows the column's mark, and it is nearly always among the first.
        if "." in self.marks and any(_SURE_POINT.match(text or "") for text in texts.head(50)):
            return True
        return not texts.str.contains(".", literal=True).any()

    def settle_numbers(self, pick: Pick, texts: pl.Series, readings: Readings) -> pl.Series:
        if doubt := _first_doubt(texts, readings):
            shown, has_point = set(self._marks_shown), "." in doubt
            separator, trained = self.cells.separator, _trained(pick, readings)
            if has_point and separator == WORKBOOK:
                trained = ""  # the point is ours, whatever the training file used
            # Spreadsheets save semicolons and tabs in any locale, so there 1.234 may be 1234.
            if has_point and separator not in ("\t", ";") and not trained:
                shown.add(".")
            if (trained, separator) in ((",", ","), (".", ";")):
                trained = ""  # this file was probably not saved as the training file was
            if len(shown) != 1 and not trained:
                raise self.cells.error(
                    pick.position,
                    doubt,
                    "may have a decimal mark or a thousands separator, and the file does not "
                    f"settle which. Set {option_and_flag('decimal')} to '.' or ','.",
                )
            mark = shown.pop() if len(shown) == 1 else self._follow(pick, trained, doubt)
            readings = {mark: readings[mark]}
        return self._record(pick, texts, readings, "[,.]" if "," in readings else ",")

    def settle_times(self, pick: Pick, texts: pl.Series, readings: Readings) -> pl.Series:
        if doubt := _first_doubt(texts, readings):
            possible = {key: readings[key] for key in readings if key in self._orders_possible}
            if possible and _first_doubt(texts, possible) is None:
                readings = possible
            elif trained := _trained(pick, possible or readings, _punctuation(doubt)):
                readings = {trained: readings[self._follow(pick, trained, doubt)]}
            else:
                raise self.cells.error(
                    pick.position,
                    doubt,
                    f"can be read as more than one date. Set {option_and_flag('date_order')} to "
                    f"{' or '.join(readings)}, or name the column in "
                    f"{option_and_flag('categorical')}.",
                )
        return self._record(pick, texts, readings, dates.OPEN_ORDER)

    def _follow(self, pick: Pick, trained: str, doubt: str) -> str:
        name = "decimal" if trained in numbers.MARKS else "date_order"
        what = f"took {option_and_flag(name)} to be {trained!r}, as in the training file"
        self.notes.add(what, pick.name, f"for {doubt!r}")
        return trained

    def _record(self, pick: Pick, texts: pl.Series, readings: Readings, telling: str) -> pl.Series:
        """The agreed reading. Its convention is kept if it is the only one, and a text needs it."""
        if len(readings) == 1 and len(needing := texts.filter(texts.str.contains(telling))):
            (convention,) = readings
            punctuation = _punctuation(needing[0]) if convention in dates.ORDERS else ""
            self.used[pick.name] = convention + punctuation
        return first(readings)

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks of the columns that can be read only one way."""
        shown: set[str] = set()
        for texts in self._columns_like("[0-9],[0-9]", numbers.NUMBER_LIKE):
            readings = self.number_readings(texts)
            if len(readings) == 1:
                shown.update(readings)
        if self.cells.separator != WORKBOOK:  # whose numbers get their point from us
            with_point = self._columns_like(numbers.SURE_POINT, numbers.NUMBER_LIKE)
            shown.update("." for _ in islice(with_point, 1))
        return shown

    @cached_property
    def _orders_possible(self) -> set[str]:
        possible = set(self.orders)
        for texts in self._columns_like(dates.DATE_LIKE, dates.DATE_LIKE):
            possible.intersection_update(self.time_readings(texts))
        return possible

    def _columns_like(self, some: str, most: str) -> Iterable[pl.Series]:
        """The texts like `most` in each column that is mostly so and has one like `some`."""
        for column in (each[: self.cells.n_witnesses] for each in self.cells.columns):
            if column.str.contains(some).any():
                texts = column.unique()
                alike = texts.filter(texts.str.contains(most))
                if 2 * len(alike) >= len(texts):
                    yield alike


def first(readings: Readings) -> pl.Series:
    """One of the readings, for when they agree or only their nulls matter."""
    return next(iter(readings.values()))


def _trained(pick: Pick, readings: Readings, punctuation: str = "") -> str:
    """The model's convention for the column, if the file allows it."""
    convention = pick.expected.convention.rstrip("%") if pick.expected else ""
    return next((each for each in readings if each + punctuation == convention), "")


def _punctuation(date: str) -> str:
    """Kept with an order, as in `dmy.`, since 31.01.2024 says nothing about 02/03/2024."""
    return date.lstrip("0123456789")[0].replace("/", "")


def _given_or(given: str | None, choices: Iterable[str]) -> list[str]:
    return [given] if given else list(choices)


def _best(texts: pl.Series, parse: Parser, conventions: Iterable[str]) -> Readings:
    readings = {convention: parse(texts, convention) for convention in conventions}
    fewest = min(reading.null_count() for reading in readings.values())
    return {name: reading for name, reading in readings.items() if reading.null_count() == fewest}


def _first_doubt(texts: pl.Series, readings: Readings) -> str | None:
    """The first text on which the readings differ."""
    one, *others = readings.values()
    for other in others:
        for text in texts.filter(one.ne_missing(other)).head(1):
            return str(text)
    return None
