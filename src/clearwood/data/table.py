"""Any table that a user may pass, behind one face: named columns, converted when asked for."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.data.agreeing import with_shared_kind
from clearwood.data.alignment import aligned, index_of
from clearwood.data.cells import Cells
from clearwood.data.files.names import name_hint
from clearwood.data.files.options import ReadOptions
from clearwood.data.folders import is_many_files
from clearwood.data.frames import cells_of, library_of
from clearwood.data.schema import Column, Kind
from clearwood.data.sparse import is_sparse, sparse_columns
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.limits import MAX_COLUMNS, require_at_most
from clearwood.runtime.forks import require_polars_threads
from clearwood.runtime.peers import ALONE

# A path, a pandas or polars frame, an Arrow table, a dict of columns or an array, dense or sparse.
TableLike = Any

_ROWS_PER_COUNT = 4096


class Table:
    def __init__(
        self,
        names: Sequence[Any],
        columns: Sequence[Any],
        file_conventions: Mapping[str, str] | None = None,
    ) -> None:
        _check_width(len(names))
        self.names = [str(name) for name in names]
        self._columns = dict(zip(self.names, columns, strict=True))
        self._doubled = {name for name, count in Counter(self.names).items() if count > 1}
        self.file_conventions = file_conventions  # None if the table is not from a file
        if len({len(column) for column in columns}) > 1:
            raise ClearwoodError("The table's columns have different lengths.")
        self.peers = ALONE  # on a cluster, the other workers hold the rest of the rows
        self.matrix: Any = None  # the array of floats whose columns these are, if there is one
        self.index: Any = None  # that of the pandas frame whose columns these are
        # The file, its options and the names asked for, if its other columns were not read.
        self.part_of: tuple[Any, ReadOptions, Collection[str]] | None = None
        self.n_rows = len(columns[0]) if len(columns) else 0

    @property
    def is_file(self) -> bool:
        return self.file_conventions is not None

    def find(self, name: object) -> str | None:
        """The table's spelling of a name. Only in a file may the letter case differ."""
        if str(name) in self._columns:
            return str(name)
        if not self.is_file:
            return None
        from clearwood.data.files.read import match_name

        return match_name(str(name), self.names)

    def require(self, name: object) -> str:
        found = self.find(name)
        if found is None:
            raise ClearwoodError(f"The table has no column {name!r}.{self.hint_for(name)}")
        if found in self._doubled:
            raise ClearwoodError(f"The table has more than one column named {found!r}.")
        return found

    def hint_for(self, absent: object) -> str:
        """Sentences that give the nearest name, and all the names."""
        names = self.names
        if self.part_of:
            from clearwood.data.file_names import names_in_file

            names = list(dict.fromkeys([*names_in_file(*self.part_of), *names]))
        return name_hint(str(absent), names)

    def cells(self, name: object) -> Cells:
        name = self.require(name)
        cells, convention = cells_of(self._columns[name]), (self.file_conventions or {}).get(name)
        cells = with_shared_kind(name, cells, self.peers)
        return replace(cells, convention=convention) if convention else cells

    def stored(self, name: str) -> Any:
        """The column as it was given."""
        return self._columns[self.require(name)]

    def renamed(self, names: Sequence[str]) -> "Table":
        return Table(names, [self._columns[self.require(name)] for name in self.names])

    def with_column(self, name: str, values: Any) -> "Table":
        return Table([*self.names, name], [*(self._columns[each] for each in self.names), values])

    def name_for(self, target: Any, features: Collection[str]) -> str:
        """The name of a target that is one of the columns, or a free one for its own sequence."""
        if isinstance(target, str | int):
            return self.require(target)
        name = getattr(target, "name", None)
        name = name if name and isinstance(name, str) else "y"
        while name in features:
            name += "_"
        return name

    def beside(self, values: Any, role: str) -> Cells:
        """A column given by name, or as its own sequence with one value per row."""
        if isinstance(values, str | int):
            return self.cells(values)
        if len(getattr(values, "shape", (0,))) != 1 or not hasattr(values, "__len__"):
            raise ClearwoodError(f"The {role} must be a column's name or one value per row.")
        if len(values) != self.n_rows:
            raise ClearwoodError(
                f"The {role} has {counted(len(values), 'value')} for {counted(self.n_rows, 'row')}."
            )
        return cells_of(aligned(values, self.index, f"The {role}"))


def open_table(
    source: TableLike,
    options: ReadOptions | None = None,
    *,
    only: Collection[str] | None = None,
    categorical: Collection[str] = (),
    expected: Sequence[Column] = (),
    array_names: Sequence[str] | None = None,
) -> Table:
    """`only`, `categorical` and `expected` guide the file reader. `array_names` are the names that
    a bare array's columns stand for; by default x0, x1, ..."""
    if isinstance(source, Table):
        return source
    if library_of(source) == "dask":
        raise ClearwoodError(
            "This needs all the rows on one machine, so compute() the Dask frame first."
        )
    if isinstance(source, str | os.PathLike):
        return _from_files(source, options or ReadOptions(), only, categorical, expected)
    if isinstance(source, Mapping) and not is_sparse(source):
        return _from_mapping(source)
    if hasattr(source, "collect") and library_of(source) == "polars":
        require_polars_threads("A LazyFrame")
        source = source.collect()
    if len(getattr(source, "shape", ())) == 2:
        _check_width(source.shape[1])  # before anything is made for each column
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

        return open_table(pl.DataFrame(source))
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        names = list(dict.fromkeys(name for row in source for name in row))
        return Table(names, [[row.get(name) for row in source] for name in names])
    return _from_array(source, array_names)


def open_lazily(
    source: TableLike,
    options: ReadOptions,
    only: Collection[str] | None,
    categorical: Collection[str],
) -> Table:
    """A table whose columns are read only when they are asked for."""
    from clearwood.data.scanning import scan

    found = scan(source, options, only, categorical)
    table = Table(*found.columns(), found.conventions)
    if only is not None and isinstance(source, str | os.PathLike):
        table.part_of = source, options, only
    return table


def _from_files(
    source: str | os.PathLike[str],
    options: ReadOptions,
    only: Collection[str] | None,
    categorical: Collection[str],
    expected: Sequence[Column],
) -> Table:
    if is_many_files(source):
        from clearwood.data.scanning import scan

        found = scan(source, options, only, categorical, expected)
        frame, conventions = found.collect(found.frame), found.conventions
    else:
        from clearwood.data.files.read import read_file

        frame, conventions = read_file(
            source, options, only=only, categorical=categorical, expected=expected
        )
    table = Table(frame.columns, frame.get_columns(), conventions)
    if only is not None:
        table.part_of = source, options, only
    return table


def _from_mapping(source: Mapping[Any, Any]) -> Table:
    if not all(hasattr(each, "__len__") and not isinstance(each, str) for each in source.values()):
        raise ClearwoodError("A table given as a dict needs a list of values for each column.")
    index = next((found for found in map(index_of, source.values()) if found is not None), None)
    columns = [aligned(values, index, f"Column {name!r}") for name, values in source.items()]
    table = Table(list(source), columns)
    table.index = index
    return table


def _check_width(n_columns: int) -> None:
    require_at_most(MAX_COLUMNS, n_columns, "The table has", "columns")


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
