"""Weka's ARFF files."""

import re
from dataclasses import replace

import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.io.text_table import TextTable
from clearwood.limits import MAX_ARFF_CELLS, require_at_most
from clearwood.table.column import Column, Kind

_DECLARATION = re.compile(
    r"""(@attribute (?:'.*?'|".*?"|\S+))\s+(numeric|real|integer|date)\b\s*(.*)""", re.IGNORECASE
)
_JAVA_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"},
    **{"mm": "%M", "ss": "%S", "SSS": "%3f", "Z": "%z", "X": "%#z", "XXX": "%#z", "EEE": "%a"},
}


def is_arff(text: str) -> bool:
    return re.match(r"\s*+(?:%.*\n\s*+)*+@relation\s", text, re.IGNORECASE) is not None


def read_arff(text: str, source: str) -> TextTable:
    import arff

    # Its own pattern takes exponential time on a list of values with a mistake in it.
    arff._RE_TYPE_NOMINAL = re.compile(r"\{.*\}$")
    lines = [line.strip() for line in text.split("\n")]
    start = next((at for at, line in enumerate(lines) if line.lower().startswith("@data")), 0)
    header, types = _as_strings(lines[:start])
    numbered = enumerate(lines[start + 1 :], start + 2)
    row_lines = [at for at, line in numbered if line and not line.startswith("%")]
    n_cells = len(row_lines) * len(types)
    require_at_most(MAX_ARFF_CELLS, n_cells, f"{source} has", "cells, counting any left out as 0")
    try:
        content = arff.load(header + lines[start:])
    except (arff.ArffException, ValueError, IndexError) as error:
        raise ClearwoodError(f"{source} is not valid ARFF: {_reason(error)}") from error
    if not content["data"]:
        raise ClearwoodError(f"{source} has a header but no rows.")
    cells = TextTable(
        source,
        names=[name for name, _ in content["attributes"]],
        columns=[pl.Series(each, dtype=pl.String) for each in zip(*content["data"], strict=True)],
        lines=pl.Series(row_lines),
        declared={
            at: _declared(name, values, types[at][0])
            for at, (name, values) in enumerate(content["attributes"])
        },
    )
    columns = [
        _iso_dates(cells, at, pattern) if kind == "date" and pattern else cells.columns[at]
        for at, (kind, pattern) in enumerate(types)
    ]
    return replace(cells, columns=columns)


def _as_strings(header: list[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The header with numbers and dates declared as strings, and each attribute's real type.

    liac-arff knows no dates, truncates 2.5 in an integer attribute and rounds long integers.
    """
    lines, types = [], []
    for line in header:
        line = re.sub(r"(?i)^(@attribute|@relation)\s*", r"\1 ", line)
        found = _DECLARATION.fullmatch(line)
        if line.lower().startswith("@attribute"):
            types.append((found[2].lower(), found[3]) if found else ("", ""))
        lines.append(f"{found[1]} string" if found else line)
    return lines, types


def _declared(name: str, values: str | list[str | None], type_name: str) -> Column:
    if type_name:
        return Column(name, Kind.DATETIME if type_name == "date" else Kind.NUMBER)
    labels = () if isinstance(values, str) else dict.fromkeys(filter(None, values))
    return Column(name, Kind.CATEGORY, tuple(labels))


def _iso_dates(cells: TextTable, position: int, java_pattern: str) -> pl.Series:
    """A column in its declared date format, respelled as ISO 8601."""
    quoted = re.fullmatch(r"""(["'])(.*)\1""", java_pattern)
    pattern = re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda part: part[1] or _JAVA_DATE_FIELDS.get(part[0], part[0]),
        quoted[2].replace("\\'", "'") if quoted else java_pattern,
    )
    texts = cells.columns[position]
    try:
        times = texts.str.to_datetime(pattern, strict=False, time_unit="us")
    except pl.exceptions.PolarsError:
        times = pl.Series(dtype=pl.Datetime).clear(len(texts))
    for text in texts.filter(times.is_null()).drop_nulls().head(1):
        raise cells.error(position, text, f"cannot be read as a date in the form {java_pattern}.")
    return (times if "%M" in pattern else times.dt.date()).dt.to_string("iso")


def _reason(error: Exception) -> str:
    try:
        return str(error)
    except (TypeError, ValueError):
        # liac-arff formats its message with the row inside it, which fails on a percent sign.
        return f"a bad row at line {getattr(error, 'line', '?')}."
