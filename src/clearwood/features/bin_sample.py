"""The rows that decide a column's bins: all of them, or a sample and the column's extremes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.features.bin_edges import Floats, ValueCounts, value_counts

_FEWEST_EXTREMES = 1000  # at each end
_EXTREMES_PER_STRETCH = 10  # so the sample takes over only where it has rows enough
_BLOCK = 1 << 16  # rows


class BinSample:
    """One row from each of `size` equal stretches of a table, or every row of a shorter one."""

    def __init__(self, dataset: Dataset, size: int, seed: int) -> None:
        n_rows = dataset.n_rows_in_all
        self._dataset = dataset
        self._stretch = max(n_rows / size, 1)
        self._n_extremes = max(_FEWEST_EXTREMES, int(_EXTREMES_PER_STRETCH * self._stretch))
        self._rows = np.arange(dataset.n_rows) if n_rows <= size else self._drawn(size, seed)
        self._weights = self._weights_of(self._rows)

    def value_counts(self, column: NDArray[Any]) -> ValueCounts:
        """A sample would miss a rare tail, so the rows at each end are counted in full."""
        if self._stretch == 1:
            return value_counts(self._gathered(column[:]), self._weights)
        sampled, extremes, rows = self._scan(column)
        extremes = self._gathered(extremes)
        weights = self._weights_of(rows)
        if len(extremes) < 2 * self._n_extremes:  # the rest of the column is missing
            return value_counts(extremes, weights)
        low, high = np.sort(extremes)[[self._n_extremes - 1, -self._n_extremes]]
        # The peers' other candidates go first, as they would affect the order of a sum.
        is_beyond = (extremes < low) | (extremes > high)
        ends = value_counts(extremes[is_beyond], None if weights is None else weights[is_beyond])
        middle = value_counts(self._gathered(sampled), self._weights)
        inner = slice(middle.values.searchsorted(low), middle.values.searchsorted(high, "right"))
        n_below = ends.values.searchsorted(low)
        middle_weights = middle.weights[inner] * self._stretch
        return ValueCounts(
            np.concatenate([ends.values[:n_below], middle.values[inner], ends.values[n_below:]]),
            np.concatenate([ends.weights[:n_below], middle_weights, ends.weights[n_below:]]),
        )

    def _drawn(self, size: int, seed: int) -> NDArray[np.int64]:
        dataset = self._dataset
        places = (np.arange(size) + np.random.default_rng(seed).random(size)) * self._stretch
        rows = places.astype(np.int64).clip(max=dataset.n_rows_in_all - 1) - dataset.first_row
        return np.asarray(rows[(rows >= 0) & (rows < dataset.n_rows)])

    def _scan(self, column: NDArray[Any]) -> tuple[Floats, Floats, NDArray[np.int64]]:
        """This peer's sampled values, its extremes and their rows, in one reading of the column."""
        sampled = np.empty(len(self._rows))
        extremes = np.empty(0)
        rows = np.empty(0, np.int64)
        low = np.inf
        high = -np.inf
        n_extremes = self._n_extremes
        for start in range(0, self._dataset.n_rows, _BLOCK):
            block = np.ascontiguousarray(column[start : start + _BLOCK], np.float64)
            own = slice(*self._rows.searchsorted((start, start + _BLOCK)))
            sampled[own] = block[self._rows[own] - start]
            found = np.flatnonzero((block < low) | (block > high))
            extremes, rows = np.append(extremes, block[found]), np.append(rows, found + start)
            if len(extremes) > 4 * n_extremes:
                in_order = np.sort(extremes)
                low, high = in_order[n_extremes - 1], in_order[-n_extremes]
                # The rows keep their order, so that sums of weights do not depend on the peers.
                kept = (extremes < low) | (extremes > high)
                for bound in (low, high):
                    kept[np.flatnonzero(extremes == bound)[: 2 * n_extremes]] = True
                extremes, rows = extremes[kept], rows[kept]
        return sampled, extremes, rows

    def _gathered(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate(self._dataset.peers.gather(values))

    def _weights_of(self, rows: NDArray[np.int64]) -> Floats | None:
        return self._gathered(self._dataset.weight[rows]) if self._dataset.is_weighted else None
