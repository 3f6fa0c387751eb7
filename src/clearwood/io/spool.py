"""Rows that wait on disk in files with no name, which vanish however the process ends."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import polars as pl

_FILES_PER_MERGE = 16


class Spool:
    """Frames that can be gone through many times. A lone frame stays in memory."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        frames = iter(frames)
        self._held = list(islice(frames, 2))
        self._offsets = [0]
        if len(self._held) > 1:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed with the spool)
            weakref.finalize(self, self._file.close)
            for frame in chain(self._held, frames):
                self._file.write(frame.write_ipc(None, compression="lz4").getbuffer())
                self._offsets.append(self._file.tell())
            self._held = []

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield from self._held
        for start, stop in pairwise(self._offsets):
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(stop - start))


def spooled(rows: pl.LazyFrame, rows_per_group: int | None = None) -> pl.LazyFrame:
    """The rows in a Parquet file, which polars closes with the last frame that reads it."""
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
