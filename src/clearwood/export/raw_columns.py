"""A file's columns as a database would hold them, which is without the reader's tidying."""

import csv
import io
from collections.abc import Sequence
from contextvars import copy_context
from pathlib import Path

import polars as pl

from clearwood.errors import NOTICES
from clearwood.export.categories import holds_text
from clearwood.io.options import ReadOptions
from clearwood.io.paths import WHOLE, opened, text_pieces
from clearwood.io.read import data_path, is_parquet, read_cells
from clearwood.io.request import Request
from clearwood.io.text_table import WORKBOOK
from clearwood.table.column import Column, Kind


def raw_text_columns(path: Path, options: ReadOptions, inputs: Sequence[Column]) -> list[pl.Series]:
    """Each column that would be loaded as text. Only empty cells and stated words are missing."""
    context = copy_context()
    context.run(NOTICES.set, [])  # the first reading of the file has given them
    texts = context.run(_texts, data_path(path), options, inputs)
    return [each.set(each.is_in(["", *(options.missing or ())]), None) for each in texts]


def _texts(path: Path, options: ReadOptions, inputs: Sequence[Column]) -> list[pl.Series]:
    request = Request([column.name for column in inputs], expected=inputs)
    with opened(path) as content:
        if is_parquet(content, path, options):
            return []
        cells = read_cells(content, path, options, request, WHOLE)
    piece = pl.concat(cells.pieces())
    picks = request.picks(cells.names, cells.source)
    if cells.declared or cells.separator == WORKBOOK:
        # These formats have types of their own for everything but words.
        worded = {each.name for each in inputs if each.kind is Kind.CATEGORY and holds_text(each)}
        picks = [pick for pick in picks if pick.name in worded]
    elif cells.separator != " ":
        with opened(path) as content:
            text = "".join(text_pieces(content, options.encoding, str(path), WHOLE))
        records = _records(text, cells.separator, piece["line"])
        return [
            _with_blanks(piece.to_series(pick.position), records, pick.position).alias(pick.name)
            for pick in picks
        ]
    return [piece.to_series(pick.position).alias(pick.name) for pick in picks]


def _records(text: str, separator: str, lines: pl.Series) -> list[list[str]]:
    """Each row as a plain CSV loader splits it, or nothing where such a loader loses its way."""
    reader = csv.reader(io.StringIO(text), delimiter=separator)
    by_line, line = {}, 1
    try:
        for record in reader:
            by_line[line], line = record, reader.line_num + 1
    except csv.Error:  # a cell is longer than the module allows
        pass
    return [by_line.get(line, []) for line in lines]


def _with_blanks(stripped: pl.Series, records: list[list[str]], position: int) -> pl.Series:
    """The reader strips the blanks round a cell, and a database keeps them."""
    whole = pl.Series(
        [each[position] if each[position:] else None for each in records], dtype=pl.String
    )
    has_blanks = (whole != whole.str.strip_chars()).fill_null(False)
    return whole.zip_with(has_blanks, stripped)
