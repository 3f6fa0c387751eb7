"""A dataset whose features stay in their files. Binning then keeps a byte for each cell."""

import os
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.encoding.new_rows import Surprises, encode
from clearwood.dataset.encoding.training_rows import encode_for_training, without_empty_branches
from clearwood.dataset.roles.examples import examples_and_inputs
from clearwood.dataset.roles.roles import Roles
from clearwood.dataset.roles.target import Task
from clearwood.io.paths import PARQUET_SUFFIXES, TEXT_SUFFIXES, is_many_files
from clearwood.table.column import Column
from clearwood.table.frames import cells_of, library_of
from clearwood.table.table import Table, TableLike

LARGE_FILE_BYTES = 1 << 27
_CELLS_PER_BATCH = 1 << 24
if TYPE_CHECKING:
    from clearwood.io.scan import ScannedColumn


def is_large(source: TableLike) -> bool:
    if not isinstance(source, str | os.PathLike):
        return library_of(source) == "polars" and hasattr(source, "collect")
    path = Path(source).expanduser()
    is_streamable = path.suffix.lower() in (*PARQUET_SUFFIXES, *TEXT_SUFFIXES)
    return is_many_files(path) or (
        is_streamable and path.is_file() and path.stat().st_size > LARGE_FILE_BYTES
    )


def streamed_dataset(table: Table, roles: Roles, likely_task: Task | None) -> Dataset:
    """One column at a time is read whole, to settle what it is, and then let go."""
    examples, inputs = examples_and_inputs(
        table,
        roles,
        likely_task,
        lambda name, cells: encode_for_training(name, without_empty_branches(cells), table.peers)[
            0
        ],
    )
    columns = list(inputs.values())
    size = max(_CELLS_PER_BATCH // len(columns), 1024)
    dataset = examples.for_training()
    stored: Any = tuple(
        FileColumn(table.stored(each.name), each, examples.rows.source_rows, size)
        for each in columns
    )
    return replace(dataset, schema=replace(dataset.schema, inputs=tuple(columns)), features=stored)


@dataclass(eq=False)
class FileColumn:
    """A dataset's column, encoded a batch at a time. It is quick to read from start to end."""

    stored: "ScannedColumn"
    column: Column
    rows: NDArray[np.int64] | None  # rising positions in the file, if not all of them
    batch_size: int
    _batch: tuple[int, NDArray[Any]] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __len__(self) -> int:
        return len(self.stored if self.rows is None else self.rows)

    def __getitem__(self, chosen: Any) -> NDArray[np.float64]:
        """A slice without a step, or rising positions."""
        is_range = isinstance(chosen, slice)
        size = self.batch_size
        if is_range:
            start, stop, _ = chosen.indices(len(self))
        else:
            start, stop = (int(chosen[0]), int(chosen[-1]) + 1) if len(chosen) else (0, 0)
        values = np.empty(max(stop - start, 0) if is_range else len(chosen))
        filled = 0
        for first in range(start // size * size, stop, size):
            own = (
                slice(max(start - first, 0), stop - first)
                if is_range
                else chosen[slice(*chosen.searchsorted((first, first + size)))] - first
            )
            part = self._read(first)[own]
            values[filled : (filled := filled + len(part))] = part
        if stop == len(self):
            self._batch = None
        return values

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def take(self, rows: NDArray[Any]) -> "FileColumn":
        positions = np.arange(len(self)) if self.rows is None else self.rows
        return FileColumn(self.stored, self.column, positions[rows], self.batch_size)

    def _read(self, first: int) -> NDArray[Any]:
        with self._lock:
            if (batch := self._batch) is None or batch[0] != first:
                if self.rows is None:
                    cells = cells_of(self.stored.read(first, first + self.batch_size))
                else:
                    own = self.rows[first : first + self.batch_size]
                    cells = cells_of(self.stored.read(own[0], own[-1] + 1)).take(own - own[0])
                # A copy, since polars keeps the address space of all that it has held at once.
                batch = self._batch = first, np.array(encode(cells, self.column, Surprises()))
            return batch[1]
