"""Digits whose spelling matters, such as the code 007 and the version 3.10."""

import re

import polars as pl

from clearwood.errors import listing
from clearwood.io.options import option_and_flag
from clearwood.io.request import spaced
from clearwood.io.types import numbers
from clearwood.io.types.columns import TextColumn

# The part after the point counts up from zero, where a decimal's would soon be 05 or 50.
VERSION = r"^[0-9]+(?:\.[12]?[0-9])?$"
MOST_VERSIONS = 24

_MEASURE_NAME = re.compile(
    r"\b(?:time|hhmm|hours?|min(?:ute)?s?|sec(?:ond)?s?|days|duration|delay|age|amount|count)$"
)
_FEWEST_TO_REPORT = 4  # A tree parts fewer codes as well as it would the numbers.
_IF_NUMBERS = f"if they are numbers, name the column in {option_and_flag('numeric')}"


def is_measure(column: TextColumn) -> bool:
    """Whether the name says that the digits measure something, so that zeros only pad them."""
    return bool(_MEASURE_NAME.search(spaced(column.pick.name)))


def are_padded_codes(column: TextColumn) -> bool:
    """For a column of whole numbers. The cells cannot tell 004 minutes from the code 004."""
    if not numbers.has_leading_zeros(column.texts) or is_measure(column):
        return False
    if len(column.distinct) >= _FEWEST_TO_REPORT:
        padded = column.distinct.filter(column.distinct.str.contains("^0."))
        column.note(
            "read as codes, because of leading zeros", f"{listing(padded, 3)}; {_IF_NUMBERS}"
        )
    return True


def are_versions(column: TextColumn) -> bool:
    """For a column of decimals: whether it has few values, and both 3.1 and 3.10 among them."""
    if column.texts.head(4 * MOST_VERSIONS).n_unique() > MOST_VERSIONS + 1:
        return False
    texts = column.distinct
    if len(texts) > MOST_VERSIONS:
        return False
    known = set(texts)
    twins = [
        (text.rstrip("0"), text)
        for text in texts
        if re.search(r"\.[0-9]*[1-9]0+$", text) and text.rstrip("0") in known
    ]
    if not twins:
        return False
    recurs = column.texts.filter(column.texts.is_in([text for _, text in twins])).is_duplicated()
    is_shaped = texts.str.contains(VERSION).all() and (texts.cast(pl.Float64) >= 1).any()
    if is_shaped and recurs.any():
        column.note("read as versions, which stay apart", f"{listing(twins[0])}; {_IF_NUMBERS}")
        return True
    way_out = f"if they differ, name the column in {option_and_flag('categorical')}"
    column.note("read two spellings as one number", f"{listing(twins[0])}; {way_out}")
    return False
