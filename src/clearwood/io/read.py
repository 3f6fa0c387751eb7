"""Read a table's file, whatever its format, as a typed frame."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from clearwood.errors import ClearwoodError, listing, notice
from clearwood.io.formats import c45
from clearwood.io.formats.arff import is_arff, read_arff
from clearwood.io.formats.delimited import read_delimited
from clearwood.io.formats.excel import read_excel
from clearwood.io.formats.parquet import with_categories
from clearwood.io.options import ReadOptions, option_and_flag
from clearwood.io.request import Request
from clearwood.io.source import WHOLE, opened, start_of, text_pieces
from clearwood.io.text_table import TextTable
from clearwood.io.types.inference import FileTable, typed_table
from clearwood.table.column import Column
from clearwood.table.declared import with_nominals
from clearwood.table.names import match_name

__all__ = ["FileTable", "match_name", "read_file", "read_table"]

_OPTIONS = tuple(each.name for each in fields(ReadOptions))
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods")
# A zip archive, and the container of the old .xls format.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: str | os.PathLike[str], *, categorical: Collection[str] | None = None, **options: Any
) -> pl.DataFrame:
    """Read a CSV or other delimited text, Parquet, Excel, ARFF or C4.5 file as a typed frame.

    Columns named in `categorical` are never read as decimals or dates. The other options are
    the fields of `ReadOptions`: `encoding`, `separator`, `decimal`, `header`, `skip_rows`,
    `date_order`, `sheet`, `missing`, `numeric` and `multiline`. Each is worked out from the file
    unless it is given.
    """
    if not isinstance(path, str | os.PathLike):
        raise ClearwoodError(
            f"read_table needs the path of a file, not a {type(path).__name__}. "
            "A frame needs no reading: pass it wherever a table is wanted."
        )
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise ClearwoodError(
            f"read_table has no option {listing(unknown)}. "
            f"Its options are categorical, {', '.join(_OPTIONS)}."
        )
    names = (
        [categorical]
        if isinstance(categorical, str)
        else list(() if categorical is None else categorical)
    )
    table = read_file(path, ReadOptions(**options), categorical=names).frame
    if absent := [name for name in names if match_name(name, table.columns) is None]:
        raise ClearwoodError(
            f"categorical names {listing(absent)}, but {path} has {listing(table.columns)}."
        )
    return table


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    *,
    only: Collection[str] | None = None,
    categorical: Collection[str] = (),
    expected: Sequence[Column] = (),
) -> FileTable:
    """Read a file for training or, with a model's columns as `expected`, for prediction.

    `only` limits the columns that are typed and returned; one that the file lacks is an error,
    unless there are `expected` columns. Those get the model's type and its spelling of names and
    labels, and its convention where the file leaves that open.
    """
    file, request = data_path(path), Request(only, categorical, expected)
    with opened(file) as content:
        if is_parquet(content, file, options):
            with parquet_columns(content, str(file), request, as_declared=not expected) as columns:
                return FileTable(columns.collect(), {})
        (cells,) = read_cells(content, file, options, request, WHOLE)
    table = typed_table(cells, options, request)
    return table._replace(frame=with_nominals(table.frame))


def data_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    return (
        c45.sibling(file, ".data") if file.suffix.lower() == ".names" and file.is_file() else file
    )


def is_parquet(content: IO[bytes], file: Path, options: ReadOptions) -> bool:
    start = start_of(content, 4)
    content.seek(-len(start), os.SEEK_END)
    if not start == content.read() == b"PAR1" and file.suffix.lower() not in (".parquet", ".pq"):
        return False
    _report_idle(options, file, "Parquet", acting=())
    return True


def read_cells(
    content: IO[bytes], file: Path, options: ReadOptions, request: Request, size: int
) -> Iterator[TextTable]:
    """Delimited text comes about `size` characters at a time. The other formats come whole."""
    source, suffix = str(file), file.suffix.lower()
    if start_of(content, 4) in _WORKBOOK_STARTS or suffix in _WORKBOOK_SUFFIXES:
        _report_idle(
            options, file, "a workbook", acting={*_OPTIONS} - {"encoding", "separator", "multiline"}
        )
        return iter([read_excel(content.read(), source, options, request)])
    later = text_pieces(
        content, options.encoding, source, size, [*request.names, *request.categories]
    )
    start = next(later, "")
    pieces = chain([start], later)
    if suffix == ".arff" or is_arff(start):
        _report_idle(options, file, "ARFF", acting={"encoding"})
        return iter([read_arff("".join(pieces), source)])
    if suffix in (".data", ".test") and (columns := c45.declarations(file, options.encoding)):
        _report_idle(options, file, "in C4.5's format", acting={"encoding"})
        return iter([c45.read_c45("".join(pieces), source, columns, request)])
    _report_idle(options, file, "delimited text", acting={*_OPTIONS} - {"sheet"})
    return read_delimited(pieces, source, options, request)


@contextmanager
def parquet_columns(
    content: IO[bytes], source: str, request: Request, as_declared: bool = False
) -> Iterator[pl.LazyFrame]:
    """The columns asked for. Damage that shows only when they are collected is reported too."""
    try:
        content.seek(0)
        table = pl.scan_parquet(content)
        picks = request.picks(table.collect_schema().names(), source)
        # By position, since polars takes a name such as ^a.*$ for a pattern.
        columns = [pl.nth(pick.position).alias(pick.name) for pick in picks]
        if as_declared:
            # Given a handle, as for a pipe, polars reads the whole file to find its metadata.
            file = Path(source).resolve() if content.name == source else content
            columns = with_categories(picks, table, [file])
        yield table.select(columns)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise ClearwoodError(f"{source} is damaged, or is not Parquet: {reason}") from error


def _report_idle(options: ReadOptions, file: Path, form: str, acting: Collection[str]) -> None:
    # Not an error: the options may be meant for a command's other file, in another format.
    if idle := [option_and_flag(name) for name in options.given() if name not in acting]:
        notice(f"{', '.join(idle)} had no effect on {file}, which is {form}.")
