"""A column of a sparse matrix, made dense only a piece at a time. What is not stored is zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class SparseColumn:
    """Offers the few ways in which a dataset's columns are read."""

    rows: NDArray[Any]  # rising
    stored: NDArray[Any]
    length: int

    dtype = np.dtype(np.float64)

    @classmethod
    def of(cls, dense: NDArray[Any]) -> "SparseColumn":
        return cls(np.flatnonzero(dense), dense[dense != 0], len(dense))

    def __len__(self) -> int:
        return self.length

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, chosen: Any) -> NDArray[np.float64]:
        if not isinstance(chosen, slice):
            return np.asarray(self[:][chosen])
        start, stop, _ = chosen.indices(self.length)
        first, last = self.rows.searchsorted((start, stop))
        dense = np.zeros(stop - start)
        dense[self.rows[first:last] - start] = self.stored[first:last]
        return dense


def n_zeros_implied(column: Any) -> int:
    """The zeros that a column does not store."""
    return column.length - len(column.rows) if isinstance(column, SparseColumn) else 0


def taken(column: Any, rows: NDArray[Any]) -> Any:
    """column[rows], which stays sparse if the column is, or in its file."""
    if hasattr(column, "stored") and hasattr(column, "take"):
        return column.take(rows)
    return SparseColumn.of(column[rows]) if isinstance(column, SparseColumn) else column[rows]


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsc") and len(getattr(value, "shape", ())) == 2


def sparse_columns(matrix: Any) -> list[SparseColumn]:
    by_column = matrix.tocsc(copy=True)  # a copy, because summing duplicates changes it
    by_column.sum_duplicates()
    starts, rows, stored = by_column.indptr, by_column.indices, by_column.data
    return [
        SparseColumn(rows[start:stop], stored[start:stop], matrix.shape[0])
        for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
    ]
