"""Settle a column's decimal mark or date order: by option, its own cells, then other columns."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice

import polars as pl

from clearwood.data.files import dates, numbers
from clearwood.data.files.cells import Cells, Numerals
from clearwood.data.files.options import ReadOptions, option

# What a column's distinct texts become under each convention that explains the most of them.
Readings = dict[str, pl.Series]
Parser = Callable[[pl.Series, str], pl.Series]

_SURE_POINT = re.compile(numbers.SURE_POINT)


class Conventions:
    def __init__(self, cells: Cells, options: ReadOptions) -> None:
        self.cells = cells
        self.marks = ["."] if cells.declared else _given_or(options.decimal, numbers.MARKS)
        self.orders = _given_or(options.date_order, dates.ORDERS)

    def number_readings(self, texts: pl.Series) -> Readings:
        return _best(texts, numbers.plain_numbers, self.marks)

    def time_readings(self, texts: pl.Series) -> Readings:
        # Most files put the year first, and then one reading serves.
        is_open = not texts.str.contains("^[0-9]{4}").all()
        return _best(texts, dates.read_times, self.orders if is_open else self.orders[:1])

    def reads_as_python(self, texts: pl.Series) -> bool:
        """Whether texts that Python can parse as numbers surely mean those numbers."""
        if self.marks == ["."]:
            return True
        # One number such as 0.5 shows the column's mark, and it is nearly always among the first.
        if "." in self.marks and any(_SURE_POINT.match(text or "") for text in texts.head(50)):
            return True
        return not texts.str.contains(".", literal=True).any()

    def settle_numbers(self, position: int, texts: pl.Series, readings: Readings) -> pl.Series:
        doubt = _first_doubt(texts, readings)
        if doubt is None:
            return first(readings)
        shown = set(self._marks_shown)
        if "." in doubt and self.cells.numerals is not Numerals.LOCAL:
            shown.add(".")
        if len(shown) == 1:
            return readings[shown.pop()]
        raise self.cells.error(
            position,
            doubt,
            "may have a decimal mark or a thousands separator, and the file does not settle "
            f"which. Set {option('decimal')} to '.' or ','.",
        )

    def settle_times(self, position: int, texts: pl.Series, readings: Readings) -> pl.Series:
        doubt = _first_doubt(texts, readings)
        if doubt is None:
            return first(readings)
        possible = {order: readings[order] for order in readings if order in self._orders_possible}
        if possible and _first_doubt(texts, possible) is None:
            return first(possible)
        raise self.cells.error(
            position,
            doubt,
            f"can be read as more than one date. Set {option('date_order')} to "
            f"{' or '.join(readings)}, or name the column in {option('categorical')}.",
        )

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks of the columns that can be read only one way."""
        shown: set[str] = set()
        for texts in self._columns_like("[0-9],[0-9]", numbers.NUMBER_LIKE):
            readings = self.number_readings(texts)
            if len(readings) == 1:
                shown.update(readings)
        if self.cells.numerals is not Numerals.STORED:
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
        for column in self.cells.columns:
            if column.str.contains(some).any():
                texts = column.unique()
                alike = texts.filter(texts.str.contains(most))
                if 2 * len(alike) >= len(texts):
                    yield alike


def first(readings: Readings) -> pl.Series:
    """One of the readings, for when they agree or only their nulls matter."""
    return next(iter(readings.values()))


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
