"""A file of any length, read a batch of rows at a time."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import IO, NamedTuple

import polars as pl

from clearwood.errors import ClearwoodError, listing
from clearwood.io.batches.samples import Witnesses
from clearwood.io.folders import is_many_files
from clearwood.io.notes import Notes
from clearwood.io.options import ReadOptions
from clearwood.io.read import data_path, is_parquet, parquet_columns, read_cells
from clearwood.io.request import Request
from clearwood.io.source import opened
from clearwood.io.text_table import TextTable
from clearwood.io.types.inference import typed_table
from clearwood.table.column import Column
from clearwood.table.names import match_name, name_hint

CHARACTERS_PER_BATCH = 1 << 22
CELLS_PER_PARQUET_BATCH = 1 << 21


class Batch(NamedTuple):
    features: pl.DataFrame  # just what `read_file` gives for these rows
    kept: pl.DataFrame  # the columns to pass on, as the file has them: text stays text
    conventions: Mapping[str, str] = {}


def read_batches(
    path: str | os.PathLike[str],
    options: ReadOptions,
    expected: Sequence[Column],
    keep: Sequence[str] = (),
) -> Iterator[Batch]:
    """There is at least one batch. A mistake in a text file is reported before the first."""
    file, names = data_path(path), [column.name for column in expected]
    request = Request(names, (), expected)
    if is_many_files(file):
        raise ClearwoodError(
            f"predict takes one file at a time, and {path} is a folder or pattern."
        )
    with opened(file) as content:
        if is_parquet(content, file, options):
            yield from _parquet_batches(content, str(file), request, keep)
            return
        asked = Request([*names, *keep], (), expected)
        # Typing a column has a fixed cost, which a wide table's batch needs more rows to repay.
        scale = min(1 + len(names) // 100, 8)
        pieces = read_cells(content, file, options, asked, CHARACTERS_PER_BATCH * scale)
        yield from text_batches(pieces, options, request, keep)


def _parquet_batches(
    content: IO[bytes], source: str, request: Request, keep: Sequence[str]
) -> Iterator[Batch]:
    with parquet_columns(
        content, source, Request([*request.names, *keep], (), request.expected)
    ) as columns:
        names = columns.collect_schema().names()
        picks, kept = request.picks(names, source), _positions(keep, names, source)
        n_rows = columns.select(pl.len()).collect().item()
        size = max(1, CELLS_PER_PARQUET_BATCH // max(len(names), 8))
        for start in range(0, max(n_rows, 1), size):
            batch = columns.slice(start, size).collect().get_columns()
            features = [batch[pick.position].alias(pick.name) for pick in picks]
            yield Batch(pl.DataFrame(features), pl.DataFrame([batch[at] for at in kept]))


def text_batches(
    pieces: Iterator[TextTable], options: ReadOptions, request: Request, keep: Sequence[str]
) -> Iterator[Batch]:
    first, *second = islice(pieces, 2)
    kept, notes = _positions(keep, first.names, first.source), Notes(first.source)
    if second:
        used = [pick.position for pick in request.picks(first.names, first.source)]
        pairs = _with_witnesses(chain([first], second, pieces), {*used, *kept}, options)
    else:
        pairs = iter([(first, first)])
    for cells, with_witnesses in pairs:
        features, conventions = typed_table(with_witnesses, options, request, notes)
        texts = {cells.names[at]: cells.columns[at].replace("", None) for at in kept}
        yield Batch(features.tail(len(cells.lines)), pl.DataFrame(texts), conventions)
    notes.report()


def _with_witnesses(
    pieces: Iterator[TextTable], wanted: set[int], options: ReadOptions
) -> Iterator[tuple[TextTable, TextTable]]:
    """The last row can change how the first is read, so the pieces wait on disk for it."""
    witnesses, sizes = Witnesses(options.missing), []
    with tempfile.TemporaryFile() as spool:
        for cells in pieces:
            witnesses.add(cells)
            stored = {str(at): cells.columns[at] for at in wanted} | {"line": cells.lines}
            packed = pl.DataFrame(stored).write_ipc(None, compression="lz4")
            sizes.append(spool.write(packed.getbuffer()))
        spool.seek(0)
        for size in sizes:
            frame = pl.read_ipc(spool.read(size))
            unused = pl.Series([None], dtype=pl.String).new_from_index(0, frame.height)
            columns = [frame.get_column(str(at), default=unused) for at in range(len(cells.names))]
            piece = replace(cells, columns=columns, lines=frame["line"])
            yield piece, witnesses.above(piece)


def _positions(keep: Sequence[str], names: Sequence[str], source: str) -> list[int]:
    if absent := [name for name in keep if match_name(name, names) is None]:
        hint = name_hint(absent[0], names)
        raise ClearwoodError(f"{source} has no column {listing(absent)} to keep.{hint}")
    picks = (Request([name]).picks(names, source)[0] for name in keep)
    return list(dict.fromkeys(pick.position for pick in picks))
