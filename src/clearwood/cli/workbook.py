"""A table as an Excel workbook, in which users' text stays text."""

import math
import tempfile
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any, BinaryIO

import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.limits import require_at_most
from clearwood.runtime.extras import require

# These limits are Excel's own.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_EXACT = 10**15
_FIRST_YEAR = 1901  # Its calendar is wrong in 1900, and has no year before.
_ADVICE = "Write to .csv or .parquet."
_TIME_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    xlsxwriter = require("xlsxwriter", extra="excel", purpose="Writing a workbook")
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {
            kind: book.add_format({"num_format": form}) for kind, form in _TIME_FORMATS.items()
        }
        n_rows = 0
        for index, frame in enumerate(frames):
            require_at_most(_MOST_COLUMNS, frame.width, "The sheet would have", "columns", _ADVICE)
            end = max(n_rows - 1, 0) + frame.height
            require_at_most(_MOST_ROWS, end, "The sheet would have at least", "rows", _ADVICE)
            if index == 0:
                sheet.set_column(0, frame.width - 1, len(_TIME_FORMATS[datetime]))
            for row in chain([] if index else [frame.columns], frame.iter_rows()):
                for column, value in enumerate(row):
                    _write_cell(sheet, (n_rows, column), value, formats)
                n_rows += 1
        try:
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise ClearwoodError(f"Cannot write the workbook: {error}") from error


def _write_cell(sheet: Any, place: tuple[int, int], value: Any, formats: dict[type, Any]) -> None:
    """What Excel has no type for, or would round, is text: 16 digits, infinity, a time's zone."""
    if value is None or value != value:
        return
    is_time = type(value) in formats and not getattr(value, "tzinfo", None)
    if isinstance(value, bool):
        sheet.write_boolean(*place, value)
    elif isinstance(value, int | float | Decimal) and _is_held(value):
        sheet.write_number(*place, value)
    elif is_time and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR:
        sheet.write_datetime(*place, value, formats[type(value)])
    elif isinstance(value, list | dict | bytes):
        raise ClearwoodError("A workbook cannot hold lists or bytes. Write to .parquet.")
    else:
        text = str(value)
        require_at_most(_MOST_CHARACTERS, len(text), "A cell would have", "characters", _ADVICE)
        if text.startswith("<r>"):  # XlsxWriter would take it for its own markup.
            sheet.write_rich_string(*place, text[0], text[1], text[2:])
        else:
            sheet.write_string(*place, text)


def _is_held(number: int | float | Decimal) -> bool:
    return math.isfinite(number) if isinstance(number, float) else -_EXACT < number < _EXACT
