"""Where a column of numbers is cut into bins, going by all its rows or by a sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.features.midpoints import midpoints
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Kind

# The share of the weight at each end in which bins narrow. With 255 bins, each one there holds
# about a quarter as many rows as lie beyond it.
_TAIL = 0.02
_FEWEST_EXTREMES = 1000  # at each end
_EXTREMES_PER_STRETCH = 10  # so the sample takes over only where it has rows enough
_BLOCK = 1 << 16  # rows


class ValueCounts(NamedTuple):
    """A column's distinct values in rising order, and the weight of the rows that hold each."""

    values: Floats
    weights: Floats


def value_counts(column: NDArray[Any], weights: Floats | None) -> ValueCounts:
    """Missing values are left out."""
    values = np.add(column, 0.0, dtype=np.float64)  # a copy, in which -0 has become 0
    if weights is None:
        values.sort()
    else:
        order = values.argsort()
        values, weights = values[order], weights[order]
    values = values[: values.searchsorted(np.nan)]
    is_first = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_first[1:-1])
    bounds = np.flatnonzero(is_first)
    starts = bounds[:-1]
    if weights is None:
        return ValueCounts(values[starts], np.subtract(bounds[1:], starts, dtype=np.float64))
    return ValueCounts(values[starts], np.add.reduceat(weights[: len(values)], starts))


def bin_edges(counts: ValueCounts, max_bins: int, kind: Kind) -> Floats:
    """A bin for each value if they fit, else bins that narrow in the tails. The last edge is inf.

    Bins take equal steps in the quantile, but in each tail equal steps in its logarithm. Otherwise
    a rare extreme, such as a fraud's amount, would share a bin with hundreds of ordinary rows.
    """
    values, weights = counts
    if len(values) <= max_bins:
        cuts = np.arange(len(values) - 1)
    else:
        widths = _widened_in_tails(weights, _capped(weights, max_bins))
        cuts = _even_cuts(_capped(widths, max_bins), max_bins)
    return np.append(midpoints(values[cuts], values[cuts + 1], kind), np.inf)


def _widened_in_tails(weights: Floats, capped: Floats) -> Floats:
    """In a tail, a value's weight is divided by the share of the tail that lies beyond it.
    Tails are measured in `capped` weights, or one common value would put all the rest in one."""
    upto = np.cumsum(capped)
    widths = weights.copy()
    tail = _TAIL * upto[-1]
    n_low, n_high = upto.searchsorted(tail), len(upto) - 1 - upto.searchsorted(upto[-1] - tail)
    for inward in (slice(n_low), slice(-1, -1 - n_high, -1)):
        beyond = np.cumsum(capped[inward]) - capped[inward] / 2
        widths[inward] = tail * (weights[inward] / beyond)
    return widths


def _capped(widths: Floats, max_bins: int) -> Floats:
    """A value that fills many bins' worth uses up only one."""
    total = widths.sum()
    if widths.max() * max_bins <= total:
        return widths
    in_order = np.sort(widths)
    widest = in_order[-max_bins:]
    # A bin's share if the widest 0, 1, 2, ... values have bins of their own.
    rests = in_order[:-max_bins].sum() + np.cumsum(widest)
    shares = (rests / np.arange(1, max_bins + 1))[::-1]
    fits = np.append(widest[:0:-1] <= shares[:-1], True)
    return np.asarray(np.minimum(widths, shares[np.argmax(fits)]))


def _even_cuts(widths: Floats, max_bins: int) -> NDArray[np.intp]:
    """The positions of the values after which to cut."""
    middles = np.cumsum(widths) - widths / 2
    cuts = middles.searchsorted(np.arange(1, max_bins) * (widths.sum() / max_bins)) - 1
    return np.unique(cuts.clip(0, len(widths) - 2))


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
        peers = self._dataset.peers
        if self._stretch == 1:
            return value_counts(peers.concatenated(column[:]), self._weights)
        sampled, extremes, rows = self._scan(column)
        extremes = peers.concatenated(extremes)
        weights = self._weights_of(rows)
        if len(extremes) < 2 * self._n_extremes:  # the rest of the column is missing
            return value_counts(extremes, weights)
        low, high = np.sort(extremes)[[self._n_extremes - 1, -self._n_extremes]]
        # The peers' other candidates go first, as they would affect the order of a sum.
        is_beyond = (extremes < low) | (extremes > high)
        ends = value_counts(extremes[is_beyond], None if weights is None else weights[is_beyond])
        middle = value_counts(peers.concatenated(sampled), self._weights)
        inner = slice(middle.values.searchsorted(low), middle.values.searchsorted(high, "right"))
        n_below = ends.values.searchsorted(low)
        middle_weights = middle.weights[inner] * self._stretch
        return ValueCounts(
            np.concatenate([ends.values[:n_below], middle.values[inner], ends.values[n_below:]]),
            np.concatenate([ends.weights[:n_below], middle_weights, ends.weights[n_below:]]),
        )

    def _drawn(self, size: int, seed: int) -> Ints:
        dataset = self._dataset
        places = (np.arange(size) + np.random.default_rng(seed).random(size)) * self._stretch
        rows = places.astype(np.int64).clip(max=dataset.n_rows_in_all - 1) - dataset.first_row
        return np.asarray(rows[(rows >= 0) & (rows < dataset.n_rows)])

    def _scan(self, column: NDArray[Any]) -> tuple[Floats, Floats, Ints]:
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

    def _weights_of(self, rows: Ints) -> Floats | None:
        dataset = self._dataset
        return dataset.peers.concatenated(dataset.weight[rows]) if dataset.is_weighted else None
