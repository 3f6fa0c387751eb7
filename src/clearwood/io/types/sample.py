"""The cells of a long column that settle its type, in memory that does not grow with its length.

A type depends on which shapes of text a column holds, and how often. So a sample keeps the first
distinct values, and beyond those lets the first value of each shape stand for the others.
"""

from collections.abc import Iterable

import polars as pl

from clearwood.io.text_table import MISSING_WORDS, PLACEHOLDERS, TextTable
from clearwood.io.types import dates, numbers

_FIRST_VALUES = 1000
_MOST_WORDS = 100_000  # Far more words are kept, since their spellings are compared.
_TEXT, _RANK = pl.col("text"), pl.int_range(pl.len())
_MERGED = pl.first("line"), pl.sum("count")


def samples_of(
    table: TextTable, positions: Iterable[int], missing: Iterable[str] | None
) -> list[pl.DataFrame]:
    """For each column, values as `text`, the first `line` of each, and its `count` of cells."""
    parts: dict[int, list[pl.DataFrame]] = {position: [] for position in positions}
    gaps = ["", *MISSING_WORDS, *PLACEHOLDERS, *(missing or ())]
    for piece in table.pieces():
        ones = pl.ones(piece.height, pl.Int64, eager=True)
        for position, held in parts.items():
            cells = {"text": piece.to_series(position), "line": piece["line"], "count": ones}
            if cells["text"].dtype == pl.Float64:  # It has been parsed, and needs no sample.
                held[:] = held or [pl.DataFrame(cells).clear()]
                continue
            held.append(pl.DataFrame(cells))
            # Thinning has a cost for the sample too, which only a larger piece repays.
            if sum(map(len, held)) > 4 * max(len(held[0]), _FIRST_VALUES) or len(held) == 1:
                held[:] = [_thinned(pl.concat(held), gaps)]
    return [_thinned(pl.concat(held), gaps) for held in parts.values()]


def _thinned(cells: pl.DataFrame, gaps: list[str]) -> pl.DataFrame:
    distinct = cells.group_by("text", maintain_order=True).agg(_MERGED)
    if distinct.height <= _FIRST_VALUES:
        return distinct
    # Patterns are slow, so plain numbers get their shape from cheaper tests.
    value, other = pl.col("value"), pl.col("other")
    is_word = ~other.str.contains(f"{numbers.NUMBER_LIKE}|{dates.DATE_LIKE}|^[0-9]+:")
    is_kept = (_RANK < _FIRST_VALUES) | _TEXT.is_in(gaps) | (is_word & (_RANK < _MOST_WORDS))
    figures = pl.when(~is_word).then(other)
    return (
        distinct.lazy()
        .with_columns(value=_TEXT.cast(pl.Float64, strict=False))
        .with_columns(other=pl.when(value.is_null()).then(_TEXT))
        .group_by(
            pl.when(is_kept).then(_RANK).alias("kept"),
            mask=figures.str.replace_all("[0-9]", "9"),
            # The first two numbers of a date or time show its order or its units.
            start=figures.str.extract(r"^[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.]|^[0-9]{1,2}:|^\D*0", 0),
            length=pl.when(value.is_not_null()).then(_TEXT.str.len_bytes()),
            point=pl.when(value.is_not_null()).then(_TEXT.str.find(".", literal=True)),
            is_padded=_TEXT.str.starts_with("0"),
            is_integer=_TEXT.cast(pl.Int64, strict=False).is_not_null(),
            is_whole=(value == value.floor()).fill_null(figures.str.contains("[.,]0*$")),
            is_fraction=value.abs() < 1,
            is_clock=_TEXT.str.contains(dates.BARE_CLOCK),
            maintain_order=True,
        )
        .agg(_TEXT.first(), *_MERGED)
        .select(distinct.columns)
        .head(2 * _MOST_WORDS)
        .collect()
    )
