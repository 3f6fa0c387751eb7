"""Find the table among a file's rows: below any title, without empty rows, with its header."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile

import polars as pl

from clearwood.errors import ClearwoodError, notice
from clearwood.io.layout.body import IS_FILLED, WIDTH, Body
from clearwood.io.layout.header import Row, Verdict, expects_no_header, is_value, judge
from clearwood.io.layout.header_rows import is_second_row, joined_names, with_index_names
from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.request import Request, unnamed
from clearwood.io.source import with_last
from clearwood.io.text_table import TextTable, line_word, to_columns
from clearwood.limits import MAX_COLUMNS, require_at_most

_SAMPLE_ROWS = 60
_HEADER_CHOICES = "header=True (--header) or header=False (--no-header)"


def find_tables(
    pieces: Iterable[pl.DataFrame],
    source: str,
    options: ReadOptions,
    request: Request,
    separator: str,
) -> Iterator[TextTable]:
    """The table in pieces of rows, which have each row's `line` and its list of `cells`."""
    place = f"{source}, {line_word(separator)}"
    is_filled = pl.col("cells").list.count_matches("") < WIDTH
    later = with_last(piece.with_columns(is_filled=is_filled) for piece in pieces)
    rows, is_whole = next(later)
    while not is_whole and rows["is_filled"].sum() < _SAMPLE_ROWS:
        more, is_whole = next(later)
        rows = pl.concat([rows, more])
    top = rows.filter(IS_FILLED).head(_SAMPLE_ROWS)
    if top.is_empty():
        skipped = f" below the rows that {option_and_flag('skip_rows')} skips"
        raise ClearwoodError(f"{source} is empty{skipped if options.skip_rows else ''}.")
    require_at_most(MAX_COLUMNS, top.select(WIDTH.max()).item(), f"{source} has", "columns")
    lines, sample = top["line"].to_list(), top["cells"].to_list()
    start = _title_height(lines, sample, request) if options.skip_rows is None else 0
    if start:
        notice(
            f"Took {source} above {line_word(separator)} {lines[start]} for a title and skipped "
            f"it. If that is wrong, set {option_and_flag('skip_rows')}."
        )
    first, first_line = sample[start], lines[start]
    below = [row for row in sample[start + 1 :] if len(row) == len(first)]
    has_header, end = options.header, first_line
    header: Row | None = first
    if has_header is None and below[1:] and is_second_row(first, below[0], below[1:], request):
        header, end = joined_names(first, below[0]), lines[sample.index(below[0], start)]
        if named := with_index_names(header, below[1]):
            header, end = named, lines[sample.index(below[1], start)]
        notice(
            f"{place} {end} was taken for a second row of the header. "
            "If it holds values, set header=True (--header)."
        )
    elif has_header is None:
        header = first if _has_header(first, below, request, f"{place} {first_line}") else None
    elif not has_header:
        header = None
    # A band of merged cells just above the names is sparse enough to have passed for a title.
    band = sample[start - 1] if start and lines[start - 1] == first_line - 1 else []
    if header and len(band) == len(header) and _filled(band) > 1:
        header = joined_names(band, header)
    if header or start:
        rows = rows.filter(pl.col("line") >= end + bool(header))
    body = Body(source, place, request, first_line, len(first), header)
    for data in body.data_rows(chain([(rows, is_whole)], later)):
        names, columns = _named(header or [""] * len(first), data["cells"], request, is_whole)
        yield TextTable(source, names, columns, data["line"], separator)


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
    # pandas leaves the names of an index empty, which may be most of the header.
    after_index = list(dropwhile(lambda cell: not cell, row))
    if len(row) >= width > 1 and after_index and all(after_index):
        return False
    return 2 * (_filled(row) + (not any(row[:1]))) <= width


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


def _named(
    header: Row, rows: pl.Series, request: Request, is_whole: bool
) -> tuple[list[str], list[pl.Series]]:
    """Names and columns, without the unnamed, empty ones that spare separators leave. One piece
    of a table cannot tell which those are."""
    asked = set(request.names)
    names, columns = [], []
    for at, (name, column) in enumerate(zip(header, to_columns(rows, len(header)), strict=True)):
        if name or not is_whole or unnamed(at) in asked or (column != "").any():
            names.append(name or unnamed(at))
            columns.append(column)
    return names, columns
