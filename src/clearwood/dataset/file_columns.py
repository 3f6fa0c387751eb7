"""Columns that stay in their files until they are read, for tables larger than memory."""

import threading
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.encoding.new_rows import Surprises, encode
from clearwood.table.column import Column
from clearwood.table.frames import cells_of


class Stored(Protocol):
    def __len__(self) -> int: ...

    def read(self, start: int, stop: int) -> Any: ...


@dataclass(eq=False)
class FileColumn:
    """A dataset's column, encoded a batch at a time. It is quick to read from start to end."""

    stored: Stored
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
