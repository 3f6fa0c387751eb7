"""Find the table among a file's rows: below any title, without empty rows, with its header."""

import re
from collections import Counter

import polars as pl

from clearwood.data.files.header import Row, Verdict, expects_no_header, is_value, judge
from clearwood.data.files.names import Request, unnamed
from clearwood.data.files.options import ReadOptions, option_and_flag
from clearwood.data.files.text_table import Numerals, TextTable, to_columns
from clearwood.errors import ClearwoodError, counted, notice

_SAMPLE_ROWS = 60
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|итого|合计|总计|合計):?", re.IGNORECASE)
_HEADER_CHOICES = "header=True (--header) or header=False (--no-header)"
_WIDTH = pl.col("cells").list.len()
_IS_FILLED = pl.col("is_filled")


def find_table(
    rows: pl.DataFrame,
    source: str,
    options: ReadOptions,
    request: Request,
    *,
    line_word: str,
    numerals: Numerals,
) -> TextTable:
    """The table in `rows`, which has each row's `line` and its list of `cells`."""
    place = f"{source}, {line_word}"
    rows = rows.with_columns(is_filled=pl.col("cells").list.count_matches("") < _WIDTH)
    top = rows.filter(_IS_FILLED).head(_SAMPLE_ROWS)
    if top.is_empty():
        below = (
            f" below the rows that {option_and_flag('skip_rows')} skips"
            if options.skip_rows
            else ""
        )
        raise ClearwoodError(f"{source} is empty{below}.")
    lines, sample = top["line"].to_list(), top["cells"].to_list()
    start = _title_height(lines, sample, request) if options.skip_rows is None else 0
    if start:
        notice(
            f"Took {source} above {line_word} {lines[start]} for a title and skipped it. "
            f"If that is wrong, set {option_and_flag('skip_rows')}."
        )
    first, first_line = sample[start], lines[start]
    _refuse_ragged(rows.filter(_IS_FILLED, pl.col("line") >= first_line), place)
    has_header = options.header
    if has_header is None:
        has_header = _has_header(first, sample[start + 1 :], request, f"{place} {first_line}")
    if has_header or start:
        rows = rows.filter(pl.col("line") >= first_line + has_header)
    rows = _data_rows(rows, len(first), request, source)
    if has_header:
        _refuse_second_header(rows, first, place)
        rows = _without_underline(rows, place)
    rows = _without_totals(rows, request, place)
    names, columns = _named(first if has_header else None, rows["cells"], request)
    return TextTable(source, names, columns, rows["line"], line_word, numerals)


def _title_height(lines: list[int], sample: list[Row], request: Request) -> int:
    """How many of the first rows are a title. In doubt none is, and a ragged row is reported."""
    width = Counter(len(row) for row in sample if len(row) > 1).most_common(1)
    full = [at for at, row in enumerate(sample) if width and len(row) == width[0][0]]
    if not full:
        return 0
    # Empty columns at the sides can make a table look far wider than it is.
    used = [any(column) for column in zip(*(sample[at] for at in full), strict=True)]
    is_sparse = [_is_sparse(row[used.index(True) :], sum(used)) for row in sample]
    start = next((at for at in full if not is_sparse[at]), 0)
    if start == 0:
        return 0
    below = [sample[at] for at in full if at > start]
    verdict = judge(sample[start], below, request)
    is_set_apart = lines[start] > lines[start - 1] + 1
    if verdict is Verdict.NAMES:
        return start
    if verdict is Verdict.VALUES:
        is_prose = all(_filled(row) == 1 and row[0] for row in sample[:start])
        return start if is_set_apart and is_prose and not is_value(sample[0][0]) else 0
    return start if below and (is_set_apart or all(is_sparse[:start])) else 0


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_sparse(row: Row, width: int) -> bool:
    # pandas leaves the first name empty, which is half the header of a two-column file.
    return 2 * (_filled(row) + (not any(row[:1]))) <= width


def _refuse_ragged(rows: pl.DataFrame, place: str) -> None:
    first_line, width = rows.select("line", _WIDTH).row(0)
    for line, found in rows.select("line", _WIDTH).filter(pl.col("cells") != width).head(1).rows():
        raise ClearwoodError(
            f"{place} {line} has {counted(found, 'cell')}, but line {first_line} has {width:,}. "
            f"Correct the line, or set {option_and_flag('separator')} or "
            f"{option_and_flag('skip_rows')} if the "
            "table is split or starts otherwise."
        )


def _has_header(first: Row, below: list[Row], request: Request, place: str) -> bool:
    verdict = judge(first, below, request)
    way_out = f"If that is wrong, set {_HEADER_CHOICES}."
    if verdict is Verdict.UNCLEAR:
        raise ClearwoodError(
            f"{place} counts 0, 1, 2, which may be column names or values. Set {_HEADER_CHOICES}."
        )
    if verdict is Verdict.VALUES and not expects_no_header(request):
        notice(f"{place} holds values, so the columns are named column_1 and so on. {way_out}")
    columns = zip(first, *below, strict=True)
    recurs = verdict is Verdict.WORDS and all(name in rest for name, *rest in columns)
    if verdict is Verdict.NUMBERED or (recurs and first not in below):
        notice(f"{place} was taken for the header, though it looks like values. {way_out}")
    return verdict is not Verdict.VALUES


def _data_rows(rows: pl.DataFrame, width: int, request: Request, source: str) -> pl.DataFrame:
    """The rows that are data. Predictions must line up with rows, so there an empty one counts."""
    is_whole = width == _WIDTH
    is_inside = pl.col("line") < pl.col("line").filter(_IS_FILLED).max()
    if width == 1:
        # This is how a missing value is written when there is no other column.
        keep = is_whole | is_inside
    elif request.expected:
        keep = _IS_FILLED | (is_whole & is_inside.fill_null(True))
    else:
        keep = _IS_FILLED
    kept = rows.filter(keep)
    if kept.is_empty():
        raise ClearwoodError(f"{source} has a header but no rows.")
    if empty := kept.height - kept["is_filled"].sum():
        notice(f"Read {counted(int(empty), 'empty row')} in {source} as missing values.")
    dropped = rows.filter(is_whole).height - kept.filter(is_whole).height
    if dropped and request.expected:
        notice(f"Left out {counted(dropped, 'empty row')} at the end of {source}.")
    return kept


def _refuse_second_header(rows: pl.DataFrame, header: Row, place: str) -> None:
    if len(header) == 1:
        return
    alike = rows.filter(pl.col("cells").list.first() == header[0])
    for line in alike.filter(pl.col("cells") == pl.lit(list(header)))["line"].head(1):
        raise ClearwoodError(
            f"{place} {line} repeats the header. Remove it, or, if the first row holds values "
            "and not names, set header=False (--no-header)."
        )


def _without_underline(rows: pl.DataFrame, place: str) -> pl.DataFrame:
    """Drop a row of dashes just below the header."""
    line, first = rows.select("line", "cells").row(0)
    if rows.height == 1 or len(first) == 1 or not re.fullmatch("[-–—=]{2,}", "".join(first)):
        return rows
    notice(f"{place} {line} holds only dashes and was left out.")
    return rows.slice(1)


def _without_totals(rows: pl.DataFrame, request: Request, place: str) -> pl.DataFrame:
    """Drop a last row that is the word Total, seen nowhere above it, followed by numbers."""
    line, last = rows.select("line", "cells").row(-1)
    label, *sums = [cell for cell in last if cell] or [""]
    if rows.height < 3 or not (_TOTAL.fullmatch(label) and sums and all(map(is_value, sums))):
        return rows
    is_category = any(label in column.labels for column in request.expected)
    if is_category or (rows["cells"].list.get(last.index(label)) == label).sum() > 1:
        return rows
    notice(f"{place} {line} was left out as a row of totals.")
    return rows.head(-1)


def _named(
    header: Row | None, rows: pl.Series, request: Request
) -> tuple[list[str], list[pl.Series]]:
    """Names and columns, without the unnamed, empty ones that spare separators leave."""
    width = len(header or rows[0])
    asked = set(request.names)
    names, columns = [], []
    for at, column in enumerate(to_columns(rows, width)):
        name = header[at] if header else ""
        if name or unnamed(at) in asked or (column != "").any():
            names.append(name or unnamed(at))
            columns.append(column)
    return names, columns
