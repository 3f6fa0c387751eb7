"""Choose each column's type: the one a model or the file states, else the one its cells show."""

import re
from typing import NamedTuple

import polars as pl

from clearwood.errors import ClearwoodError, listing
from clearwood.io.notes import Notes
from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.request import Request, require_names
from clearwood.io.text_table import TextTable
from clearwood.io.types import clocks, codes, dates, numbers
from clearwood.io.types.columns import TextColumn
from clearwood.io.types.conventions import Conventions, first
from clearwood.table.column import Column, Kind
from clearwood.table.names import folded

_FIX_CELL = f"Correct it, or list it in {option_and_flag('missing')} if it means missing."
_FIX_COLUMN = (
    f"{_FIX_CELL} If the column holds categories, name it in {option_and_flag('categorical')}."
)
# Up to this many distinct whole numbers, beside a word, may be categories: 1 to 12 and "more".
_FEW = 12
# Such as 12 kg, '1.5, 1.2.24, 2024-01, 3. Mai 2024 and Jan 2024.
_NEARLY_TYPED = (
    r"^[-+'<>]?[0-9][-0-9.,/:]*[- ]?[\p{L}°²³/]{0,9}\.?(?:[- ][0-9]{2,4})?$"
    r"|^\p{L}{3,9}[- ](?:19|20)[0-9]{2}$"
)
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(?:date|datum)(?![a-z])|дата|日期")


class FileTable(NamedTuple):
    frame: pl.DataFrame
    # The decimal mark or date order of each column whose reading depended on one.
    conventions: dict[str, str]


def typed_table(
    cells: TextTable, options: ReadOptions, request: Request, gathered: Notes | None = None
) -> FileTable:
    """What is assumed is reported, unless it is being `gathered` over the pieces of a file."""
    notes, options = gathered or Notes(cells.source), ReadOptions() if cells.declared else options
    conventions = Conventions(cells, options, notes)
    require_names(_numeric_names(options), cells.names, cells.source)
    frame = pl.DataFrame(
        {
            pick.name: _read(TextColumn(cells, pick, options, conventions, notes))
            for pick in request.picks(cells.names, cells.source)
        }
    )
    if gathered is None:
        notes.report()
    return FileTable(frame, conventions.used)


def _read(column: TextColumn) -> pl.Series:
    read, words = _typed(column), column.options.missing
    return numbers.without(read, words) if words and read.dtype.is_numeric() else read


def _typed(column: TextColumn) -> pl.Series:
    declared = column.cells.declared.get(column.pick.position)
    if column.pick.expected:
        return _as_expected(column, column.pick.expected)
    if declared and declared.kind is Kind.CATEGORY:
        labels = [str(label) for label in declared.labels]
        return column.as_enum(labels) if labels else column.texts
    if column.pick.is_categorical:
        return _as_categories(column)
    if declared and declared.kind is Kind.NUMBER:
        return column.as_numbers("The file declares this column numeric.")
    if declared:
        return column.as_times(None, "The file declares this column as dates.")
    if folded(column.pick.name) in _numeric_names(column.options):
        return column.as_numbers(_FIX_CELL)
    return _inferred(column)


def _numeric_names(options: ReadOptions) -> list[str]:
    """An item such as "a,b" may be one name or two."""
    return [folded(name) for item in options.numeric or () for name in (item, *item.split(","))]


def _as_expected(column: TextColumn, expected: Column) -> pl.Series:
    if expected.kind is Kind.NUMBER:
        return _as_expected_numbers(column, expected.convention)
    if expected.kind.is_time:
        return column.as_times(expected.kind, f"The model expects dates here. {_FIX_CELL}")
    label_types = set(map(type, expected.labels))
    if label_types == {bool}:
        booleans = column.as_booleans()
        return column.as_labels(["true", "false"]) if booleans is None else booleans
    if not label_types or not label_types <= {int, float}:
        return column.as_labels([str(label) for label in expected.labels])
    try:
        read = column.as_numbers("")
    except ClearwoodError:
        return column.texts
    if float in label_types:
        return read.cast(pl.Float64)
    # pandas writes 1 as 1.0 in a column with gaps.
    whole = read.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(read).all() else read


def _as_expected_numbers(column: TextColumn, trained: str) -> pl.Series:
    # Where the training file had times of day, 0930 is no count of seconds.
    must_be_clocks = trained == clocks.BARE or (
        trained == clocks.HOURS and numbers.has_leading_zeros(column.texts)
    )
    if must_be_clocks:
        for text in column.values.filter(clocks.sorts(column.values).is_null()).head(1):
            raise column.error(text, "is not a time of day, such as 09:30 or 0930.")
    may_be_clocks = must_be_clocks or (column.python_numbers is None and column.has_colons)
    if may_be_clocks and (times := column.as_clocks(trained)) is not None:
        return times.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
    return column.as_numbers(f"The model expects numbers here. {_FIX_CELL}")


def _as_categories(column: TextColumn) -> pl.Series:
    texts = column.texts.str.replace(numbers.ZERO_FRACTION, "${1}")
    integers = texts.cast(pl.Int64, strict=False)
    if integers.cast(pl.String).eq_missing(texts).all():
        return integers
    booleans = column.as_booleans() if len(column.values) == len(column.distinct) else None
    return column.as_words() if booleans is None else booleans


def _inferred(column: TextColumn) -> pl.Series:
    plain = column.python_numbers
    if plain is not None and plain.dtype == pl.Int64:
        if codes.are_padded_codes(column):
            return column.texts
        if _DATE_NAME.search(column.pick.name) and column.texts.str.contains(dates.SERIAL).all():
            column.note("read as numbers what may be dates", "if so, format the cells as dates")
        return plain
    if plain is not None and codes.are_versions(column):
        return column.texts
    if plain is not None and numbers.rounded_integers(column.texts, plain).is_empty():
        return plain
    values = column.values
    if values.is_empty():
        return column.texts
    if not values.str.contains(r"\d").any():
        booleans = column.as_booleans()
        return column.as_words() if booleans is None else booleans
    if column.has_colons and (times := column.as_clocks()) is not None:
        return times
    if _holds_times(column):
        return column.as_times(None, _FIX_COLUMN)
    if _holds_numbers(column):
        return column.as_numbers(_FIX_COLUMN)
    if len(values) > _FEW and 10 * values.str.contains(_NEARLY_TYPED).sum() > 9 * len(values):
        column.note("read as text what may be numbers or dates", listing(values, 3))
    return column.as_words()


def _holds_times(column: TextColumn) -> bool:
    if not column.values.str.contains(dates.DATE_LIKE).any():
        return False
    is_time = first(column.time_readings).is_not_null()
    # Dates in another order are mistakes to report, and never categories.
    for order in () if is_time.all() else dates.ORDERS:
        is_time |= dates.read_times(column.values, order).is_not_null()
    return _is_meant(column, is_time, is_measured=True)


def _holds_numbers(column: TextColumn) -> bool:
    values = column.values
    if not values.str.contains(numbers.NUMBER_LIKE).any():
        return False
    plain = first(column.number_readings)
    has_fractions = plain.str.contains(".", literal=True).any()
    if not has_fractions:
        is_long = plain.str.contains("^[-+]?[0-9]+$") & plain.cast(pl.Int64, strict=False).is_null()
        if is_long.any() or (numbers.has_leading_zeros(values) and not codes.is_measure(column)):
            return False
    # Numbers in the other decimal convention are mistakes to report, and never categories.
    is_number = plain.is_not_null()
    for mark in numbers.MARKS if plain.has_nulls() else ():
        is_number |= numbers.plain_numbers(values, mark).is_not_null()
    return _is_meant(column, is_number, is_measured=has_fractions or is_number.sum() > _FEW)


def _is_meant(column: TextColumn, parses: pl.Series, *, is_measured: bool) -> bool:
    """Whether the values that do not parse are strays, and not categories like 2, 3, 4, 5more."""
    words = column.values.filter(~parses)
    n_words, n_parsed = len(words), len(parses) - len(words)
    if n_words == 0 or n_parsed == 0:
        return n_words == 0
    word_rows = int(column.texts.is_in(words.implode()).sum())
    n_rows, are_words = column.texts.count(), not words.str.contains(r"\d").any()
    is_lone = word_rows == 1 and (n_rows > 5 if are_words else n_parsed >= 5)
    is_rare = is_lone or 100 * word_rows <= n_rows
    has_few_words = n_words < n_parsed and (are_words or n_words <= max(3, n_parsed // 10))
    if is_rare or (is_measured and has_few_words):
        return True
    if n_parsed > n_words and (are_words or n_parsed > _FEW):
        column.note("read as text a mix of words with numbers or dates", listing(words, 3))
    return False
