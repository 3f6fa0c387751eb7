"""Delimited text: find the separator, and split the text into rows of cells.

polars' CSV reader pads a short row with nulls, knows no line numbers and refuses blanks beside a
quote, so the splitting is done with its string functions.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from clearwood.errors import notice
from clearwood.io.layout.body import WIDTH
from clearwood.io.layout.stray_quotes import joined_by_mistake
from clearwood.io.layout.table_area import find_tables
from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.request import Request
from clearwood.io.source import with_last
from clearwood.io.text_table import TextTable
from clearwood.table.names import folded

# Commas are common inside cells, so they lose a tie to tabs and semicolons.
_SEPARATORS = ("\t", ";", ",", "|")
_BLANKS = " "
_NO_SEPARATOR = "\x1f"
_QUOTED = r'"(?:[^"]|"")*"'
_SAMPLE_LINES = 100
# In a file read in pieces, a quote that has not closed after this many characters is text.
_LONGEST_CELL = 1 << 24
_LINE, _RECORD = pl.col("line"), pl.col("record")


def read_delimited(
    pieces: Iterator[str], source: str, options: ReadOptions, request: Request
) -> Iterator[TextTable]:
    """A table for each piece of the text, or for several where they must be seen together."""
    start = _start(pieces, options.skip_rows or 0)
    separator = options.separator_character or _likely_separator(start, request)
    rows = _rows_by_piece(chain([start], pieces), separator, source, options)
    for cells in find_tables(rows, source, options, request, separator):
        yield cells
    # "home town" above "New York" looks just like two columns.
    if separator == _BLANKS and len(cells.names) == 2 and options.separator is None:
        notice(
            f"Split {source} into two columns at its blanks. "
            f"If it is one column, set {option_and_flag('separator')} to ','."
        )


def _start(pieces: Iterator[str], to_skip: int) -> str:
    """Enough of the text below the skipped lines to show the separator."""
    text = ""
    for piece in pieces:
        *skipped, rest = piece.split("\n", min(to_skip, len(piece)))
        to_skip -= len(skipped)
        text += "" if to_skip else rest
        if len(_first_lines(text)) < len(text):
            break
    return text


def _rows_by_piece(
    pieces: Iterable[str], separator: str, source: str, options: ReadOptions
) -> Iterator[pl.DataFrame]:
    """A record with a quote that may close in a later piece waits for that piece."""
    held, above = "", options.skip_rows or 0
    for piece, is_last in with_last(pieces):
        text, held = held + piece, ""
        has_quotes = '"' in text
        may_span = has_quotes and options.multiline is not False
        records = _records(text.removesuffix("\n"), separator, may_span)
        if may_span and not is_last and (line := _line_of_open_quote(text, separator)):
            first = records.filter(line >= _LINE)["line"][-1]
            records, held = records.filter(first > _LINE), text.split("\n", first - 1)[-1]
        rows = _with_cells(records.with_columns(_LINE + above), separator, has_quotes)
        if may_span and options.multiline is None:
            rows = _with_stray_quotes_as_text(rows, separator, source)
        yield rows.drop("record")
        above += text.count("\n") - held.count("\n")


def _with_stray_quotes_as_text(rows: pl.DataFrame, separator: str, source: str) -> pl.DataFrame:
    spans = rows.filter(_RECORD.str.contains("\n", literal=True))
    if spans.is_empty():
        return rows
    lines = spans.select(_RECORD.str.split("\n"), start=_LINE, width=WIDTH).explode("record")
    lines = lines.with_columns(line=pl.col("start") + pl.int_range(pl.len()).over("start"))
    lines = _with_cells(lines, separator, has_quotes=True)
    starts = joined_by_mistake(spans, lines, separator, source).implode()
    parted = lines.filter(pl.col("start").is_in(starts)).select(rows.columns).cast(rows.schema)
    return pl.concat([rows.filter(~_LINE.is_in(starts)), parted]).sort("line")


def _line_of_open_quote(text: str, separator: str) -> int | None:
    """Only the last quote that is not doubled can be open, and only if it starts a cell."""
    before, quote, after = text.replace('""', "").rpartition('"')
    marks = " \t\n" if separator == _BLANKS else f"{separator}\n"
    starts_cell = (before if separator == _BLANKS else before.rstrip(" "))[-1:] in marks
    return before.count("\n") + 1 if quote and starts_cell and len(after) < _LONGEST_CELL else None


def _records(text: str, separator: str, may_span: bool) -> pl.DataFrame:
    """Each `record`, and the `line` it starts on."""
    if may_span:
        cell, between = _grammar(separator)
        edge = r"[ \t]*" if separator == _BLANKS else ""
        pattern = f"{edge}(?:{cell}(?:{between}{cell})*)?{edge}\n"
        records = pl.Series([text + "\n"]).str.extract_all(pattern).explode().str.strip_suffix("\n")
    else:
        records = pl.Series([text]).str.split("\n").explode()
    height = _RECORD.str.count_matches("\n", literal=True) + 1
    return records.to_frame("record").with_columns(line=height.cum_sum() - height + 1)


def _with_cells(records: pl.DataFrame, separator: str, has_quotes: bool) -> pl.DataFrame:
    """A blank line has no `cells`."""
    is_blank = _RECORD.str.strip_chars(" \t".replace(separator, "") + " ") == ""
    cells = pl.when(is_blank).then(pl.lit([], pl.List(pl.String)))
    cells_of_each = cells.otherwise(_cells(_RECORD, separator, has_quotes))
    return records.lazy().with_columns(cells=cells_of_each).collect()


def _grammar(separator: str) -> tuple[str, str]:
    """Patterns for a cell and for what parts two. A quote that encloses no whole cell is text."""
    if separator == _BLANKS:
        return rf"(?:{_QUOTED}|[^ \t\n]+)", r"[ \t]+"
    between = rf"\x{{{ord(separator):x}}}"
    return rf"(?: *{_QUOTED} *|[^{between}\n]*)", between


def _cells(record: pl.Expr, separator: str, has_quotes: bool) -> pl.Expr:
    cell, between = _grammar(separator)
    text = pl.element()
    if separator == _BLANKS:
        cells = (record + " ").str.extract_all(cell + between)
    elif has_quotes:
        cells = (record + separator).str.extract_all(cell + between)
        text = text.str.strip_suffix(separator)
    else:
        cells = record.str.split(separator)
    cells = cells.list.eval(text.str.strip_chars())
    return cells.list.eval(_unquoted(pl.element())) if has_quotes else cells


def _unquoted(text: pl.Expr) -> pl.Expr:
    inside = text.str.strip_prefix('"').str.strip_suffix('"')
    return (
        pl.when(inside.str.len_bytes() + 2 == text.str.len_bytes())
        .then(inside.str.replace_all('""', '"', literal=True).str.strip_chars())
        .otherwise(text)
    )


def _likely_separator(text: str, request: Request) -> str:
    """The separator that gives the most of the first lines one width."""
    sample = _first_lines(text)
    lines = [line for line in re.sub(_QUOTED, "x", sample).split("\n") if line.strip()]
    if not lines or folded(lines[0]) in map(folded, request.names):
        is_title = any(each in line for line in lines[1:2] for each in _SEPARATORS)
        if not is_title:
            return _NO_SEPARATOR
    shares = {each: _agreement([line.count(each) for line in lines]) for each in _SEPARATORS}
    best = max(_SEPARATORS, key=shares.__getitem__)
    gaps = [len(line.split()) - 1 for line in lines]
    # One word above phrases is a single column's name, unless a gap or a header shows it a title.
    has_names = not re.search(r"\d", "".join(lines[1:2])) and re.search(r"\s\d", lines[-1])
    blanks_share = _agreement(gaps) if gaps[0] or has_names or "\n\n" in sample.strip() else 0
    commas_are_decimal = not re.search(r"\D,|,\D", sample) and "," not in lines[0]
    if best == "," and commas_are_decimal and blanks_share == 1:
        return _BLANKS
    if best in lines[0] or shares[best] >= 0.5:
        return best
    return _BLANKS if blanks_share > 0.6 else _NO_SEPARATOR


def _first_lines(text: str) -> str:
    start = re.match(rf"\s*(?:.*\n?){{,{_SAMPLE_LINES}}}", text)
    return start.group() if start else ""


def _agreement(counts: list[int]) -> float:
    """The share of lines that have the most common count above zero."""
    return max(Counter(filter(None, counts)).values(), default=0) / len(counts)
