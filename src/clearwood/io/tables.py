"""Opening whatever a user passes as a table."""

import os
from collections.abc import Collection, Sequence
from functools import partial

from clearwood.errors import ClearwoodError
from clearwood.io.folders import is_many_files
from clearwood.io.options import ReadOptions
from clearwood.table.column import Column
from clearwood.table.conversion import table_of
from clearwood.table.frames import library_of
from clearwood.table.table import Table, TableLike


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
    return table_of(source, array_names)


def open_lazily(
    source: TableLike,
    options: ReadOptions,
    only: Collection[str] | None,
    categorical: Collection[str],
) -> Table:
    """A table whose columns are read only when they are asked for."""
    from clearwood.io.batches.scan import scan

    found = scan(source, options, only, categorical)
    table = Table(*found.columns(), found.conventions)
    table.is_streamed = True
    if only is not None and isinstance(source, str | os.PathLike):
        table.unread_names = partial(_names_in_file, source, options, only)
    return table


def _from_files(
    source: str | os.PathLike[str],
    options: ReadOptions,
    only: Collection[str] | None,
    categorical: Collection[str],
    expected: Sequence[Column],
) -> Table:
    if is_many_files(source):
        from clearwood.io.batches.scan import scan

        found = scan(source, options, only, categorical, expected)
        frame, conventions = found.collect(found.frame), found.conventions
    else:
        from clearwood.io.read import read_file

        frame, conventions = read_file(
            source, options, only=only, categorical=categorical, expected=expected
        )
    table = Table(frame.columns, frame.get_columns(), conventions)
    if only is not None:
        table.unread_names = partial(_names_in_file, source, options, only)
    return table


def _names_in_file(
    source: str | os.PathLike[str], options: ReadOptions, only: Collection[str]
) -> list[str]:
    from clearwood.io.file_names import names_in_file

    return names_in_file(source, options, only)
