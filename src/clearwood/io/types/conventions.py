"""Settle a column's decimal mark or date order: by option, its cells, other columns, the model."""

import polars as pl

from clearwood.io.options import option_and_flag
from clearwood.io.text_table import WORKBOOK
from clearwood.io.types import dates
from clearwood.io.types.columns import Readings, TextColumn


def is_plain(column: TextColumn) -> bool:
    """Whether Python can parse all of a column as numbers, and they surely mean those."""
    plain, mark = column.python_numbers, column.context.options.decimal
    if plain is None:
        return False
    if plain.dtype == pl.Int64 or mark == ".":
        return True
    return column.shows_point or not column.texts.str.contains(".", literal=True).any()


def decimal_mark(column: TextColumn, advice: str) -> str:
    context, separator = column.context, column.context.table.separator
    if is_plain(column):
        return context.options.decimal or "."
    readings = context.number_readings(column.plain_numbers)
    mark = next(iter(readings))
    column.check_numbers(mark, advice)
    if doubt := _first_doubt(column, readings):
        shown, has_point = set(context.marks_shown), "." in doubt
        trained = _trained(column, readings)
        if has_point and separator == WORKBOOK:
            trained = ""  # The reader wrote this point, whatever the training file used.
        # Spreadsheets save semicolons and tabs in any locale, so there 1.234 may be 1234.
        if has_point and separator not in ("\t", ";") and not trained:
            shown.add(".")
        if (trained, separator) in ((",", ","), (".", ";")):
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
        context.table.conventions[column.pick.name] = mark
    return mark


def date_order(column: TextColumn, advice: str) -> str:
    context = column.context
    readings = context.time_readings(column.times)
    column.check_times(next(iter(readings)), advice)
    if doubt := _first_doubt(column, readings):
        possible = {key: readings[key] for key in readings if key in context.orders_possible}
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
            context.table.conventions[column.pick.name] = order + _punctuation(text)
    return order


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


def _first_doubt(column: TextColumn, readings: Readings) -> str | None:
    """The first value on which the readings differ."""
    one, *others = readings.values()
    for other in others:
        for text in column.values.filter(one.ne_missing(other)).head(1):
            return str(text)
    return None
