"""Picking rows by conditions such as 'colour=green' or 'density<=0.38'."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.new_rows import Surprises, encode
from clearwood.errors import ClearwoodError, listing
from clearwood.table.cells import from_objects
from clearwood.table.column import Column, Kind
from clearwood.table.labels import UNMATCHED, positions_in
from clearwood.table.names import match_name
from clearwood.table.table import Table

Where = str | Sequence[str] | Mapping[str, Any]

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


def rows_where(table: Table, where: Where) -> NDArray[np.bool_]:
    """The rows that meet every condition. A missing value meets none."""
    texts = [where] if isinstance(where, str) else where
    if isinstance(where, Mapping) and all(np.ndim(value) == 0 for value in where.values()):
        conditions = [(name, "=", value) for name, value in where.items()]
    elif isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        conditions = [_parsed(table, text) for text in texts]
    else:
        raise ClearwoodError(
            'where takes text such as "size<=3", a list of such, or {column: value}.'
        )
    chosen = np.ones(table.n_rows, np.bool_)
    for name, sign, value in conditions:
        cells = table.cells(name)
        given = from_objects([value])
        if cells.kind is not Kind.CATEGORY:
            wanted = encode(given, Column(name, cells.kind), Surprises())[0]
        elif sign in ("=", "==", "!="):
            wanted = _category_code(name, cells.labels, value)
        else:
            raise ClearwoodError(
                f"Column {name!r} holds categories, so use = or != and not {sign}."
            )
        chosen &= _OPERATORS[sign](cells.floats(), wanted) & ~cells.missing()
    return chosen


def _parsed(table: Table, text: str) -> tuple[str, str, Any]:
    """Names and values may hold signs too, so the sign is the first after a column's name."""
    signs = list(re.finditer("|".join(_OPERATORS), text))
    if not signs:
        raise ClearwoodError(
            f"where needs a column, a sign and a value, as in size<=3, not {text!r}."
        )
    sign = next((each for each in signs if table.find(text[: each.start()].strip())), signs[0])
    return table.require(text[: sign.start()].strip()), sign[0], text[sign.end() :].strip()


def _category_code(name: str, labels: Sequence[Any], value: Any) -> int:
    spelled = match_name(value, list(map(str, labels))) if isinstance(value, str) else None
    code = positions_in(labels, [spelled or value])[0]
    if code == UNMATCHED:
        raise ClearwoodError(f"Column {name!r} has no value {value!r}. It has {listing(labels)}.")
    return code
