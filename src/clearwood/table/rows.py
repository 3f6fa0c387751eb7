"""One row, or the rows of a small table, as Python values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clearwood.errors import ClearwoodError, counted, listing
from clearwood.table.frames import library_of
from clearwood.table.sparse import is_sparse

_FEW_ROWS = 24  # With more, it is quicker to work on columns.
_FEW_LABELS = 1000  # pandas converts all that a type declares.
# The types of columns whose values mean the same one by one. A float32 would be widened.
_PLAIN_PANDAS = re.compile(r"float64|u?int\d+|bool|object|str|string|datetime64.*|category")
_PLAIN_POLARS = re.compile(r"Float64|U?Int\d+|Boolean|String|Categorical|Enum|Date|Datetime")


def few_rows(table: Any, names: Sequence[str]) -> list[list[Any]] | None:
    """The named values in each row, if the table is small and has just one column of each name."""
    if type(table) is list:
        return _from_list(table, names) if 0 < len(table) <= _FEW_ROWS else None
    if type(table) is np.ndarray:
        is_small = table.dtype == object and table.ndim == 2 and 0 < len(table) <= _FEW_ROWS
        return _from_list(table.tolist(), names) if is_small else None
    library = library_of(table)
    if library not in ("pandas", "polars") or type(table).__name__ != "DataFrame":
        return None
    if not 0 < len(table) <= _FEW_ROWS:
        return None
    if library == "pandas":
        columns = table.columns.tolist()
        is_plain = all(map(_is_plain_in_pandas, table.dtypes.tolist()))
    else:
        columns = table.columns
        is_plain = all(_PLAIN_POLARS.fullmatch(type(each).__name__) for each in table.dtypes)
    places = {str(name): place for place, name in enumerate(columns)}
    if not (is_plain and len(places) == len(columns) and places.keys() >= set(names)):
        return None
    rows = table.to_numpy(object).tolist() if library == "pandas" else table.rows()
    return [[row[places[name]] for name in names] for row in rows]


def _from_list(rows: list[Any], names: Sequence[str]) -> list[list[Any]] | None:
    if all(type(row) is dict for row in rows):
        try:
            return [[row[name] for name in names] for row in rows]
        except KeyError:
            return None
    are_flat = all(type(row) in (list, tuple) and len(row) == len(names) for row in rows)
    return list(map(list, rows)) if are_flat else None


def _is_plain_in_pandas(dtype: Any) -> bool:
    has_few_labels = len(getattr(dtype, "categories", ())) <= _FEW_LABELS
    return has_few_labels and bool(_PLAIN_PANDAS.fullmatch(dtype.name))


def is_cell(value: Any) -> bool:
    """Whether it is one value rather than a column or a row of them."""
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def single_row(source: Any, names: Sequence[str]) -> dict[Any, Any] | None:
    """The values by name, if `source` is a mapping, Series or flat list of them.

    Values that have no names of their own stand for `names`, in order.
    """
    if type(source) is dict:
        first = source.get(names[0], next(iter(source.values()), ()))
        return source if is_cell(first) else None
    if type(source) is np.ndarray and source.ndim == 2:  # ruled out early, to save time
        return None
    if isinstance(source, Mapping):
        return None if is_sparse(source) else single_row(dict(source), names)
    if isinstance(source, list | tuple):
        if not source or not is_cell(source[0]):
            return None
        fields = getattr(source, "_fields", None)  # of a named tuple
        return _named(source, fields or names)
    if len(getattr(source, "shape", ())) != 1:
        return None
    if isinstance(source, np.ma.MaskedArray):
        return single_row(source.tolist(), names)
    if isinstance(source, np.ndarray):
        return None if source.dtype.names else single_row(list(source), names)
    match library_of(source):
        case "pandas":
            return _from_series(source, names)
        case "polars":
            values = source.to_numpy() if source.dtype.is_float() else source
            return single_row(list(values), names)
    return None


def _from_series(series: Any, names: Sequence[str]) -> dict[Any, Any]:
    values = series.to_numpy()  # `to_dict` would widen a float32
    if type(series.index).__name__ == "RangeIndex" and not names[0].isdecimal():
        return _named(values, names)
    labels = series.index.tolist()
    if not series.index.is_unique:
        for name in names:
            if labels.count(name) > 1:
                raise ClearwoodError(f"The row has more than one value named {name!r}.")
    return _named(values, labels)


def _named(values: Sequence[Any], names: Sequence[Any]) -> dict[Any, Any]:
    if len(values) != len(names):
        raise ClearwoodError(
            f"A flat list is one row. This has {counted(len(values), 'value')}, and the model has "
            f"{counted(len(names), 'feature')}: {listing(names)}."
        )
    return dict(zip(names, values, strict=True))
