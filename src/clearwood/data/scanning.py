"""Large tables as LazyFrames: a big file, a folder or pattern of files, or the user's own."""

import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from clearwood.data.files.batches import CHARACTERS_PER_BATCH, text_batches
from clearwood.data.files.columns import TextColumn
from clearwood.data.files.conventions import Conventions
from clearwood.data.files.names import Request
from clearwood.data.files.notes import Notes
from clearwood.data.files.options import ReadOptions
from clearwood.data.files.read import is_parquet, read_cells
from clearwood.data.files.source import opened
from clearwood.data.files.text_table import TextTable
from clearwood.errors import ClearwoodError

_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt")
_FEWEST_ROWS_TO_ESTIMATE = 1_000_000


class _Spool:
    """A temporary folder that lasts as long as some column refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="clearwood-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True, eq=False)
class Scan:
    frame: pl.LazyFrame  # on Parquet files, so that any column and stretch is cheap to read
    conventions: dict[str, str] | None  # as `Table` has them
    spool: _Spool | None = None

    def columns(self) -> tuple[list[str], list["ScannedColumn"]]:
        names, n_rows = (
            self.frame.collect_schema().names(),
            self.collect(self.frame.select(pl.len())).item(),
        )
        return names, [ScannedColumn(self, position, n_rows) for position in range(len(names))]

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
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def read(self, start: int = 0, stop: int | None = None) -> pl.Series:
        length = None if stop is None else int(stop - start)
        return Scan.collect(self._alone.slice(int(start), length)).to_series()

    def is_unique_text(self) -> bool:
        """By an estimate, since listing the values of such a column could take all the memory."""
        if self.n_rows < _FEWEST_ROWS_TO_ESTIMATE or self._alone.collect_schema()["c"] != pl.String:
            return False
        estimate = self._alone.select(pl.col("c").approx_n_unique()).collect(engine="streaming")
        return bool(estimate.item() > 0.95 * self.n_rows)

    @property
    def _alone(self) -> pl.LazyFrame:
        return self.scan.frame.select(pl.nth(self.position).alias("c"))


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """The file, or a folder's tables, or a pattern's matches, in order of their names."""
    path = Path(source).expanduser()
    if path.is_dir():
        found = [each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES]
        found = [
            each
            for each in found
            if not any(part[0] in "._" for part in each.relative_to(path).parts)
        ]
    elif not path.exists() and glob.has_magic(str(path)):
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207 (it is absolute)
    else:
        return [path]
    if not (files := sorted((each for each in found if each.is_file()), key=_in_natural_order)):
        raise ClearwoodError(f"There are no Parquet or CSV files at {source}.")
    return files


def _in_natural_order(path: Path) -> str:
    """part.2 comes before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def scan(
    source: Any, options: ReadOptions, only: Collection[str] | None, categorical: Collection[str]
) -> Scan:
    try:
        if isinstance(source, pl.LazyFrame):  # run once, as its query may be slow or unordered
            spool, names = _Spool(), source.collect_schema().names()
            wanted = [pl.nth(at) for at, name in enumerate(names) if only is None or name in only]
            source.select(wanted).sink_parquet(spool.path / "rows.parquet")
            return Scan(pl.scan_parquet(spool.path / "rows.parquet", glob=False), None, spool)
        files, request = files_of(source), Request(only, categorical)
        with opened(files[0]) as content:
            if not is_parquet(content, files[0], options):
                return _spooled_text(files, options, request)
        frame = pl.scan_parquet(
            [each.resolve() for each in files], glob=False, hive_partitioning=Path(source).is_dir()
        )
        picks = request.picks(frame.collect_schema().names(), str(source))
        return Scan(frame.select(pl.nth(pick.position).alias(pick.name) for pick in picks), {})
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _unreadable(error) from None


def _unreadable(error: BaseException) -> ClearwoodError:
    return ClearwoodError(f"Cannot read the table: {str(error).partition(chr(10))[0]}")


def _spooled_text(files: list[Path], options: ReadOptions, request: Request) -> Scan:
    """The typed rows in temporary files, just as reading them all at once would give them."""
    spool, pieces = _Spool(), _pieces(files, options, request)
    first = next(pieces)
    picks = request.picks(first.names, first.source)
    conventions: dict[str, str] = {}
    parts: list[Path] = []
    for batch in text_batches(
        chain([first], pieces), options, request, [each.name for each in picks]
    ):
        # The spellings of a category are merged into the commonest, which takes the whole column.
        pairs = zip(batch.features.get_columns(), batch.kept.get_columns(), strict=True)
        columns = [text if typed.dtype == pl.String else typed for typed, text in pairs]
        parts.append(spool.path / f"{len(parts)}.parquet")
        pl.DataFrame({str(at): each for at, each in enumerate(columns)}).write_parquet(
            parts[-1], compression="lz4"
        )
        conventions |= batch.conventions
    raw = Scan(pl.scan_parquet(parts, glob=False), conventions, spool)
    typed = []
    for pick, column, dtype in zip(
        picks, raw.columns()[1], raw.frame.collect_schema().dtypes(), strict=True
    ):
        own = pl.nth(column.position)
        if dtype == pl.String and not column.is_unique_text():
            texts = column.read().alias("")
            cells = TextTable(
                first.source, [pick.name], [texts], pl.int_range(len(texts), eager=True)
            )
            words = TextColumn(
                cells,
                replace(pick, position=0),
                options,
                Conventions(cells, options, Notes("")),
                Notes(""),
            ).as_words()
            changes = (
                pl.DataFrame({"old": texts, "new": words}).filter(texts.ne_missing(words)).unique()
            )
            own = own.replace(changes["old"], changes["new"]) if len(changes) else own
        typed.append(own.alias(pick.name))
    return Scan(raw.frame.select(typed), conventions, spool)


def _pieces(files: list[Path], options: ReadOptions, request: Request) -> Iterator[TextTable]:
    names = None
    for file in files:
        with opened(file) as content:
            for piece in read_cells(content, file, options, request, CHARACTERS_PER_BATCH):
                if piece.names != (names := names or piece.names):
                    raise ClearwoodError(f"{file} has other columns than {files[0]}.")
                yield piece
