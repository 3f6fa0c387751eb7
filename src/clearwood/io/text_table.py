"""A table whose cells are still text: what every format but Parquet is first read as."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.table.column import Column

MISSING_WORDS = (
    *("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "Null", "null", "\\N"),
    *("NaN", "nan", "NaT", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Missing among numbers, dates or booleans, but a category among words.
PLACEHOLDERS = ("None", "none", "NONE", "na", "Na", "N/a", "n.a.", "-", "--", "–", "—", ".")
WORKBOOK = "workbook"  # in place of a separator


@dataclass(frozen=True)
class TextTable:
    source: str
    names: list[str]
    columns: list[pl.Series]  # stripped text; an empty cell is "" or null
    lines: pl.Series  # where in the file each row is, counted from 1
    separator: str = ","  # which hints at the decimal mark
    # By position, in formats that declare their columns. A category without labels is free text.
    declared: Mapping[int, Column] = field(default_factory=dict)
    # In a piece of a long file: how many rows at the top stand for the whole of it.
    n_witnesses: int | None = None

    def error(self, position: int, value: str, problem: str) -> ClearwoodError:
        """An error about the first cell of a column that holds `value`."""
        row = self.columns[position].index_of(value) or 0
        return ClearwoodError(
            f"{self.source}, {line_word(self.separator)} {self.lines[row]}, "
            f"column {self.names[position]!r}: {value!r} {problem}"
        )


def line_word(separator: str) -> str:
    return "row" if separator == WORKBOOK else "line"


def to_columns(rows: pl.Series, width: int) -> list[pl.Series]:
    """Lists of `width` cells each, as columns."""
    return (
        rows.list.to_struct(fields=[str(at) for at in range(width)]).struct.unnest().get_columns()
    )
