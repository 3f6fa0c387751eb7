"""JSON Lines, and JSON that is a list of records. Their values are then typed as text is."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.io.text_table import JSON, TextTable
from clearwood.limits import MAX_COLUMNS, MAX_SPARSE_FILE_CELLS, require_at_most

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

# Numbers stay as they are spelled, so that a long one loses no digit.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_NOT_BLANK = re.compile(r"\S")


def is_json(start: str) -> bool:
    return re.match(r'\s*(?:(?:\[\s*)?\{\s*(?:"[^\n]*"\s*:|\})|\[\s*\[)', start) is not None


def read_records(text: str, source: str) -> TextTable:
    try:
        records = [dict(_cells(record)) for record in _records(text, source)]
        names = list(dict.fromkeys(name for record in records for name in record))
        if not names:
            raise ClearwoodError(f"{source} has no rows.")
        require_at_most(MAX_COLUMNS, len(names), f"{source} has", "columns")
        n_cells = len(records) * len(names)
        require_at_most(MAX_SPARSE_FILE_CELLS, n_cells, f"{source} has", "cells, counting gaps")
        columns = {
            str(at): pl.Series(name, [record.get(name) for record in records], pl.String)
            for at, name in enumerate(names)
        }
    except (json.JSONDecodeError, RecursionError, UnicodeError) as error:
        raise ClearwoodError(f"{source} is not valid JSON: {error}.") from error
    tidied = pl.all().str.strip_chars().str.normalize("NFC")
    piece = pl.DataFrame(columns).select(tidied, line=pl.int_range(1, len(records) + 1))
    return TextTable(source, [name.strip() for name in names], [piece].__iter__, JSON)


def _records(text: str, source: str) -> list[dict[str, Any]]:
    values, end = [], 0
    while start := _NOT_BLANK.search(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        values.append(value)
    is_alone = len(values) == 1
    records = values[0] if is_alone and isinstance(values[0], list) else values
    if not all(isinstance(each, dict) for each in records) or (is_alone and _wraps(values[0])):
        raise ClearwoodError(
            f"{source} is JSON, but not a list of records or JSON Lines. Save it with an object "
            "for each row, as pandas does with orient='records'."
        )
    return records


def _wraps(value: Any) -> bool:
    """Whether a file's only object holds a table, by columns or as a list, and is not one row."""
    fields = value.values() if isinstance(value, dict) else ()
    has_rows = any(isinstance(each, list) and any(map(_is_nested, each)) for each in fields)
    return has_rows or (bool(fields) and all(map(_is_nested, fields)))


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _cells(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """An inner object's fields get names such as address.city. A list is one text."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        elif value is None or isinstance(value, str):
            yield prefix + key, value
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)
