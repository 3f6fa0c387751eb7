"""Which values stand for a category, when a column is not stored as it was in training."""

import re
from datetime import datetime

from clearwood.table.column import Column
from clearwood.table.labels import UNMATCHED, positions_in, value_of
from clearwood.table.times import microseconds

EXACT_INTEGERS = 2**53  # a double holds every whole number up to this
_TIME_LABEL = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{6})?Z?)?")


def holds_text(column: Column) -> bool:
    return all(isinstance(label, str) for label in column.labels)


def holds_booleans(column: Column) -> bool:
    return set(map(type, column.labels)) == {bool}


def needs_text(column: Column) -> bool:
    """Whether doubles cannot stand for the labels. They would merge long codes."""
    is_long = (isinstance(label, int) and abs(label) >= EXACT_INTEGERS for label in column.labels)
    return holds_text(column) or any(is_long)


def spelled_numbers(column: Column) -> dict[float, int]:
    """For labels of text: the code that each number or boolean matches, as 7 matches '007'."""
    values = [value_of(str(label)) for label in column.labels]
    numbers = [value for value in values if not isinstance(value, str) and value == value]
    codes = positions_in(column.labels, numbers)
    return {each: code for each, code in zip(numbers, codes, strict=True) if code != UNMATCHED}


def spelled_times(column: Column) -> dict[int, int]:
    """For dates that were taken as categories: the code of each, by its microseconds."""
    labels = [str(label) for label in column.labels]
    if not all(map(_TIME_LABEL.fullmatch, labels)):
        return {}
    try:
        return {microseconds(datetime.fromisoformat(text)): at for at, text in enumerate(labels)}
    except ValueError:
        return {}
