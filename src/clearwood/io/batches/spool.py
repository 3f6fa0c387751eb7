"""Rows that wait on disk in files with no name, which vanish however the process ends."""

import tempfile
from collections.abc import Iterable

import polars as pl

_FILES_PER_MERGE = 16


def spooled(rows: pl.LazyFrame, rows_per_group: int | None = None) -> pl.LazyFrame:
    """polars opens its own handle on the file, and closes it with the last frame that reads it."""
    with tempfile.TemporaryFile() as file:
        rows.sink_parquet(file, compression="lz4", row_group_size=rows_per_group)
        file.seek(0)
        return pl.scan_parquet(file)


def spooled_parts(batches: Iterable[pl.DataFrame]) -> list[pl.LazyFrame]:
    """The rows in order. Parts of one size are merged, as a process may hold few files open."""
    parts: list[pl.LazyFrame] = []
    rows_per_group = 1
    for count, batch in enumerate(batches, 1):
        rows_per_group = max(rows_per_group, batch.height)
        parts.append(spooled(batch.lazy()))
        while count % _FILES_PER_MERGE == 0:
            latest = slice(-_FILES_PER_MERGE, None)
            parts[latest] = [spooled(pl.concat(parts[latest]), rows_per_group)]
            count //= _FILES_PER_MERGE
    return parts
