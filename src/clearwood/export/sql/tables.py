"""Data inside a query. It is written in strings, as a database parses a long VALUES slowly."""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from clearwood.export.sql.dialects import Dialect, PostgreSQL, SQLite, without_nul

Columns = Mapping[str, Sequence[Any]]
# A common table expression: its heading, such as "cw_rows AS", and its SELECT.
Cte = tuple[str, str]


class Lookup(NamedTuple):
    """After the join to the table, `value` is a key's entry, or NULL if it has none."""

    table: Cte
    join: str
    value: str


def table_of(dialect: Dialect, columns: Columns, exact: Collection[str] = ()) -> str:
    """A SELECT of these rows. The doubles of the `exact` columns keep their last bit."""
    if isinstance(dialect, SQLite):
        return _from_json(dialect, columns, exact)
    arrays = (f"UNNEST({array_of(dialect, each)}) AS {name}" for name, each in columns.items())
    return "SELECT " + ",\n  ".join(arrays)


def array_of(dialect: Dialect, values: Sequence[Any]) -> str:
    """For DuckDB or PostgreSQL."""
    if values and isinstance(values[0], str):
        used = set("".join(values))
        separator = next(each for each in map(chr, count(ord("|"))) if each not in used)
        return f"STRING_TO_ARRAY({dialect.text(separator.join(values))}, '{separator}')"
    listed = ",".join(map(repr, values))
    listed = f"{{{listed}}}" if isinstance(dialect, PostgreSQL) else f"[{listed}]"
    kind = dialect.double if values and isinstance(values[0], float) else "INTEGER"
    return f"CAST('{listed}' AS {kind}[])"


def lookup_in(dialect: Dialect, name: str, entries: Mapping[Any, Any], key: str) -> Lookup:
    """Keys and values are each text or numbers. The table's columns begin with its name."""
    keys, values = f"{name}_key", f"{name}_value"
    if not isinstance(dialect, PostgreSQL):
        columns = {keys: _uniform(entries), values: _uniform(entries.values())}
        table = f"{name} AS MATERIALIZED", table_of(dialect, columns, exact=columns)
        return Lookup(table, f"LEFT JOIN {name} ON {keys} = {key}", values)

    # PostgreSQL would expect each join to multiply the rows, and plan for billions. So the table
    # is a single row of constants, which it searches by halving.
    if isinstance(next(iter(entries)), str):
        row = f"CAST({_json(dialect, entries, entries)} AS JSONB) AS {values}"
        value = f"CAST({values} ->> {key} AS {dialect.double})"
    else:
        rising, found = map(_uniform, zip(*sorted(entries.items()), strict=True))
        place = f"WIDTH_BUCKET(CAST({key} AS {dialect.double}), {keys})"
        if isinstance(found[0], str):  # an array of text would be read from its start
            held, entry = f"CAST({_json(dialect, found, found)} AS JSONB)", f" ->> ({place} - 1)"
        else:
            held, entry = array_of(dialect, found), f"[{place}]"
        row = f"{array_of(dialect, rising)} AS {keys},\n  {held} AS {values}"
        value = f"CASE WHEN {keys}[{place}] = {key} THEN {values}{entry} END"
    return Lookup((f"{name} AS NOT MATERIALIZED", f"SELECT {row}"), f"CROSS JOIN {name}", value)


def _uniform(values: Iterable[Any]) -> list[Any]:
    return [each if isinstance(each, str) else float(each) for each in values]


def _json(dialect: Dialect, content: Any, texts: Iterable[str]) -> str:
    """JSON would escape a NUL in its `texts`, and the database would then cut or refuse it."""
    for text in texts:
        without_nul(text)
    return dialect.text(json.dumps(content, ensure_ascii=False, separators=(",", ":")))


def _from_json(dialect: SQLite, columns: Columns, exact: Collection[str]) -> str:
    """SQLite indexes a column for a join only if it has a type, which a cast gives it."""
    cells: list[Sequence[Any]] = []
    texts: list[str] = []

    def cell(values: Sequence[Any]) -> str:
        cells.append(values)
        return f"JSON_EXTRACT(value, '$[{len(cells) - 1}]')"

    def read(values: Sequence[Any], is_exact: bool) -> str:
        if isinstance(values[0], str):
            texts.extend(values)
            return f"CAST({cell(values)} AS TEXT)"
        if not is_exact:
            return cell(values)
        if all(abs(each) < 1e11 and round(each, 4) == each for each in values):
            return f"CAST({cell(values)} AS REAL)"
        # It can read a longer decimal as the next double, so those are given in binary.
        wholes, powers = zip(*map(_binary, values), strict=True)
        return f"CAST({cell(wholes)} * POW(2, {cell(powers)}) AS REAL)"

    listed = [f"{read(values, name in exact)} AS {name}" for name, values in columns.items()]
    rows = _json(dialect, list(zip(*cells, strict=True)), texts)
    return "SELECT " + ",\n  ".join(listed) + f"\nFROM JSON_EACH({rows})"


def _binary(value: float) -> tuple[int, int]:
    """(m, e) such that the value is m * 2 ** e."""
    if math.isinf(value):
        return int(math.copysign(1, value)), 9999
    numerator, denominator = value.as_integer_ratio()
    spare = max(numerator.bit_length() - 53, 0)
    return numerator >> spare, spare + 1 - denominator.bit_length()
