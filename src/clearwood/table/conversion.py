"""A frame, a dict, a list of rows or an array as a Table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clearwood.errors import ClearwoodError, counted, listing
from clearwood.runtime.forks import require_polars_threads
from clearwood.table.alignment import aligned, index_of
from clearwood.table.cells import Cells
from clearwood.table.column import Kind
from clearwood.table.frames import library_of
from clearwood.table.sparse import is_sparse, sparse_columns
from clearwood.table.table import Table, check_width

_ROWS_PER_COUNT = 4096


def table_of(source: Any, array_names: Sequence[str] | None = None) -> Table:
    """`array_names` are the names that a bare array's columns stand for; by default x0, x1, ..."""
    if isinstance(source, Mapping) and not is_sparse(source):
        return _from_mapping(source)
    if hasattr(source, "collect") and library_of(source) == "polars":
        require_polars_threads("A LazyFrame")
        source = source.collect()
    if len(getattr(source, "shape", ())) == 2:
        check_width(source.shape[1])  # before anything is made for each column
    if hasattr(source, "columns"):
        match library_of(source):
            case "pandas":
                table = Table(source.columns, [column for _, column in source.items()])
                table.index = source.index
                return table
            case "polars":
                return Table(source.columns, source.get_columns())
            case "pyarrow":
                return Table(source.column_names, source.columns)
    if hasattr(source, "__arrow_c_stream__") and not library_of(source):
        import polars as pl

        return table_of(pl.DataFrame(source))
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        names = list(dict.fromkeys(name for row in source for name in row))
        return Table(names, [[row.get(name) for row in source] for name in names])
    return _from_array(source, array_names)


def _from_mapping(source: Mapping[Any, Any]) -> Table:
    if not all(hasattr(each, "__len__") and not isinstance(each, str) for each in source.values()):
        raise ClearwoodError("A table given as a dict needs a list of values for each column.")
    index = next((found for found in map(index_of, source.values()) if found is not None), None)
    columns = [aligned(values, index, f"Column {name!r}") for name, values in source.items()]
    table = Table(list(source), columns)
    table.index = index
    return table


def _from_array(source: Any, names: Sequence[str] | None) -> Table:
    # As objects, so that a list of rows that mix text and numbers does not become all text.
    if isinstance(source, np.ma.MaskedArray):
        source = np.where(
            np.ma.getmaskarray(source),
            np.nan,
            source.data.astype(float if source.dtype.kind == "f" else object),
        )
    elif isinstance(source, tuple) and any(hasattr(part, "shape") for part in source):
        raise ClearwoodError("Give one table that holds the target too, rather than a pair (X, y).")
    array = (
        source
        if is_sparse(source)
        else np.asarray(source, None if hasattr(source, "dtype") else object)
    )
    if array.dtype.names:
        return Table(array.dtype.names, [array[name] for name in array.dtype.names])
    if array.ndim != 2:
        raise ClearwoodError(
            "A table must be a file's path, a frame, a dict of columns or a two-dimensional "
            f"array with rows of one length. This {type(source).__name__} is none of those."
        )
    if names is not None and array.shape[1] != len(names):
        raise ClearwoodError(
            f"The array has {counted(array.shape[1], 'column')}, and the model has "
            f"{counted(len(names), 'feature')}: {listing(names)}."
        )
    table = Table(names or [f"x{index}" for index in range(array.shape[1])], _columns_of(array))
    if isinstance(array, np.ndarray) and array.dtype.kind == "f":
        table.matrix = array
    return table


def _columns_of(array: Any) -> list[Any]:
    if is_sparse(array):
        columns: list[Any] = list(sparse_columns(array))
        counts = [np.isnan(column.stored).sum() for column in columns]
    elif array.dtype in (np.float32, np.float64):
        columns, counts = list(array.T), np.zeros(array.shape[1], np.int64)  # type: ignore[assignment]
        for start in range(0, len(array), _ROWS_PER_COUNT):
            counts += (
                np.isnan(array[start : start + _ROWS_PER_COUNT]).view(np.uint8).sum(0, np.uint16)
            )
    else:
        return list(array.T)
    return [
        Cells(Kind.NUMBER, each, counted_gaps=int(n))
        for each, n in zip(columns, counts, strict=True)
    ]
