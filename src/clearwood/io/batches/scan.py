"""Large tables as LazyFrames: a big file, a folder or pattern of files, or the user's own."""

import contextlib
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from clearwood.errors import ClearwoodError
from clearwood.io.batches.reading import CHARACTERS_PER_BATCH, Batch, text_batches
from clearwood.io.batches.spool import spooled, spooled_parts
from clearwood.io.folders import files_of, keys_of
from clearwood.io.formats.parquet import with_categories
from clearwood.io.layout.body import NoRows
from clearwood.io.notes import Notes
from clearwood.io.options import ReadOptions
from clearwood.io.read import is_parquet, read_cells
from clearwood.io.request import Pick, Request
from clearwood.io.source import opened
from clearwood.io.text_table import TextTable
from clearwood.io.types.columns import TextColumn
from clearwood.io.types.conventions import Conventions
from clearwood.runtime.forks import require_polars_threads
from clearwood.table.cells import Cells
from clearwood.table.column import Column, Kind
from clearwood.table.declared import with_nominals
from clearwood.table.frames import cells_of

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_PLAIN_NUMBERS = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)
_FEWEST_ROWS_TO_ESTIMATE = 1_000_000
_ROWS_PER_READ = 1 << 20


@dataclass(frozen=True, eq=False)
class Scan:
    parts: list[pl.LazyFrame]  # one on each Parquet file, all with the same columns and types
    conventions: dict[str, str] | None  # as `Table` has them
    spool: bool = False  # the files are temporary, and no other process can open them

    @property
    def frame(self) -> pl.LazyFrame:
        return pl.concat(self.parts)

    @cached_property
    def bounds(self) -> list[int]:
        """Where each part starts, and where the last ends."""
        return [0, *accumulate(self.collect(part.select(pl.len())).item() for part in self.parts)]

    def stretch(self, start: int, stop: int) -> pl.LazyFrame:
        """Only from the parts that hold it: polars would read all those before it too."""
        first = min(bisect_right(self.bounds, start), len(self.parts)) - 1
        end = max(bisect_left(self.bounds, stop), first + 1)
        return pl.concat(
            part.slice(max(start - begins, 0), stop - max(start, begins))
            for part, begins in zip(self.parts[first:end], self.bounds[first:], strict=False)
        )

    def selecting(self, columns: list[pl.Expr]) -> "Scan":
        return replace(self, parts=[part.select(columns) for part in self.parts])

    def columns(self) -> tuple[list[str], list["ScannedColumn"]]:
        schema = self.parts[0].collect_schema()
        return schema.names(), [ScannedColumn(self, *each) for each in enumerate(schema.dtypes())]

    @staticmethod
    def collect(frame: pl.LazyFrame) -> pl.DataFrame:
        try:
            return frame.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _unreadable(error) from None


@dataclass(frozen=True, eq=False)
class ScannedColumn:
    scan: Scan
    position: int  # not the name, which polars might take for a pattern
    dtype: pl.DataType

    def __len__(self) -> int:
        return self.scan.bounds[-1]

    def read(self, start: int, stop: int) -> pl.Series:
        return Scan.collect(self._alone(int(start), int(stop))).to_series()

    def cells(self) -> Cells:
        """Numbers are read in batches. At once, polars would keep the room for several copies."""
        if self.dtype not in _PLAIN_NUMBERS:
            return cells_of(self.read(0, len(self)))
        values = np.empty(len(self), cells_of(self.read(0, 0)).values.dtype)
        gaps = np.empty(len(self), np.bool_)
        for start in range(0, len(self), _ROWS_PER_READ):
            part = cells_of(self.read(start, stop := start + _ROWS_PER_READ))
            values[start:stop], gaps[start:stop] = part.values, part.missing()
        return Cells(Kind.NUMBER, values, None if self.dtype.is_float() else gaps)

    def is_unique_text(self) -> bool:
        """By an estimate, since listing the values of such a column could take all the memory."""
        if len(self) < _FEWEST_ROWS_TO_ESTIMATE or self.dtype != pl.String:
            return False
        estimate = self._alone(0, len(self)).select(pl.col("c").approx_n_unique())
        return bool(estimate.collect(engine="streaming").item() > 0.95 * len(self))

    def _alone(self, start: int, stop: int) -> pl.LazyFrame:
        return self.scan.stretch(start, stop).select(pl.nth(self.position).alias("c"))


def _on_file(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)


def scan(
    source: Any,
    options: ReadOptions,
    only: Collection[str] | None,
    categorical: Collection[str],
    expected: Sequence[Column] = (),
) -> Scan:
    require_polars_threads("Reading a large table")
    try:
        if isinstance(source, pl.LazyFrame):  # run once, as its query may be slow or unordered
            names = source.collect_schema().names()
            is_named = only is not None and set(only) <= set(names)  # else all, for the message
            wanted = [
                pl.nth(at) for at, name in enumerate(names) if not is_named or name in (only or ())
            ]
            return Scan([spooled(source.select(wanted))], None, spool=True)
        files, request = files_of(source), Request(only, categorical, expected)
        with opened(files[0]) as content:
            if not is_parquet(content, files[0], options):
                return _spooled_text(source, files, options, request)
        whole = Scan(_matched_parquet(source, files), {})
        picks = request.picks(whole.columns()[0], str(source))
        if not expected:
            return whole.selecting(with_categories(picks, whole.frame, files))
        return whole.selecting([pl.nth(pick.position).alias(pick.name) for pick in picks])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _unreadable(error) from None


def _unreadable(error: BaseException) -> ClearwoodError:
    return ClearwoodError(f"Cannot read the table: {str(error).partition(chr(10))[0]}")


def _matched_parquet(source: Any, files: list[Path]) -> list[pl.LazyFrame]:
    """Columns match by name, and take a type that suits every file's."""
    frames = []
    keys = pl.DataFrame([keys_of(source, file) for file in files], infer_schema_length=None)
    for key in keys.get_columns():
        if (numbers := key.cast(pl.Int64, strict=False)).cast(pl.String).eq_missing(key).all():
            keys = keys.with_columns(numbers)
    names: list[str] = []
    sorts: dict[str, object] = {}
    for number, file in enumerate(files):
        frame = _on_file(file)
        schema = frame.collect_schema()
        if set(schema) != set(names := names or schema.names()):
            raise ClearwoodError(f"{file} has other columns than {files[0]}.")
        if len(files) > 1 and not frame.select(pl.len()).collect().item():
            continue  # with no values to go by, its writer may have chosen any types
        for name, dtype in schema.items():
            if dtype != pl.Null and sorts.setdefault(name, _sort_of(dtype)) != _sort_of(dtype):
                raise ClearwoodError(f"In {file}, column {name!r} has another type than before.")
        added = [
            pl.lit(key[number], key.dtype).alias(key.name)
            for key in keys.get_columns()
            if key.name not in schema
        ]
        frames.append(frame.with_columns(added))
    if not frames:
        raise ClearwoodError(f"The files at {source} have no rows.")
    shared = pl.concat(frames, how="diagonal_relaxed").collect_schema()

    def matched(frame: pl.LazyFrame) -> pl.LazyFrame:
        own = {name: pl.nth(at) for at, name in enumerate(frame.collect_schema())}
        return frame.select(own[name].cast(dtype) for name, dtype in shared.items())

    return list(map(matched, frames))


def _sort_of(dtype: pl.DataType) -> object:
    """Types of one sort can share a column. polars would also turn dates into counts of days."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return pl.Float64
    if dtype.base_type() in _TEXT:
        return pl.String
    return pl.Datetime if dtype == pl.Date else dtype.base_type()


def _spooled_text(source: Any, files: list[Path], options: ReadOptions, request: Request) -> Scan:
    """The typed rows in temporary files, just as reading them all at once would give them."""
    pieces = _pieces(source, files, options, request)
    first = next(pieces)
    picks = request.picks(first.names, first.source)
    conventions: dict[str, str] = {}

    def stored(batch: Batch) -> pl.DataFrame:
        # Text stays as spelled: unless a model has, the whole column decides which spelling wins.
        pairs = zip(batch.features.get_columns(), batch.kept.get_columns(), strict=True)
        columns = {
            str(at): text if typed.dtype == pl.String and not picks[at].expected else typed
            for at, (typed, text) in enumerate(pairs)
        }
        conventions.update(batch.conventions)
        return with_nominals(pl.DataFrame(columns))

    batches = text_batches(chain([first], pieces), options, request, [each.name for each in picks])
    raw = Scan(spooled_parts(map(stored, batches)), conventions, spool=True)
    tidied = [
        _tidied(column, pick, options) for column, pick in zip(raw.columns()[1], picks, strict=True)
    ]
    return raw.selecting(tidied)


def _tidied(column: ScannedColumn, pick: Pick, options: ReadOptions) -> pl.Expr:
    """With a column of text's spellings merged, and its words for missing made null."""
    own = pl.nth(column.position).alias(pick.name)
    if pick.expected or column.dtype != pl.String or column.is_unique_text():
        return own
    texts, unheard = column.read(0, len(column)), Notes("")  # the batches have given the notes
    cells = TextTable("", [pick.name], [texts], pl.int_range(len(texts), eager=True))
    conventions = Conventions(cells, options, unheard)
    words = TextColumn(cells, replace(pick, position=0), options, conventions, unheard).as_words()
    changes = pl.DataFrame({"old": texts, "new": words}).filter(texts.ne_missing(words)).unique()
    return own.replace(changes["old"], changes["new"]) if len(changes) else own


def _pieces(
    source: Any, files: list[Path], options: ReadOptions, request: Request
) -> Iterator[TextTable]:
    """Those of all the files, with the first's order of columns. A row's place names its file."""
    names: list[str] = []
    for file in files:
        with opened(file) as content, contextlib.suppress(*[NoRows] * (len(files) > 1)):
            for piece in read_cells(content, file, options, request, CHARACTERS_PER_BATCH):
                keys = {
                    key: value
                    for key, value in keys_of(source, file).items()
                    if key not in piece.names
                }
                own = [*piece.names, *keys]
                added = (
                    pl.Series([value], dtype=pl.String).new_from_index(0, len(piece.lines))
                    for value in keys.values()
                )
                columns = [*piece.columns, *added]
                if own != (names := names or own):
                    if sorted(own) != sorted(names):
                        raise ClearwoodError(f"{file} has other columns than {files[0]}.")
                    columns = [columns[own.index(name)] for name in names]
                piece = replace(piece, names=names, columns=columns)
                if len(files) > 1:
                    piece = replace(
                        piece, source=str(source), lines=piece.lines.cast(pl.String) + f" of {file}"
                    )
                yield piece
    if not names:
        raise ClearwoodError(f"The files at {source} have no rows.")
