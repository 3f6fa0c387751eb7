"""NDCG: how near each query's order is to the best, with the first places counting most.

A row's gain is 2^relevance - 1, and place k, from 1, is discounted by 1 / log2(k + 1).
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from clearwood.dataset.row_data import RowData
from clearwood.runtime.kernel import Floats, Ints, kernel, subkernel

SCORED_PLACES = 10


class Queries(NamedTuple):
    """Some rows, laid out query by query."""

    rows: Ints
    bounds: Ints  # where each query starts among those, and then where the last ends
    gains: Floats  # by row, in the table's order
    discounts: Floats  # by place
    ideal_gains: Floats  # each query's, from the highest down

    def ideal(self, n_places: int) -> Floats:
        """Each query's discounted gain in so many places, in the best order."""
        starts = self.bounds[:-1]
        places = np.arange(len(self.rows)) - starts.repeat(np.diff(self.bounds))
        terms = self.ideal_gains * self.discounts[places] * (places < n_places)
        return np.asarray(np.add.reduceat(terms, starts))


# Boosting asks for the same rows in every round.
_LAID_OUT: WeakKeyDictionary[RowData[Floats], Queries] = WeakKeyDictionary()


def queries_of(rows: RowData[Floats]) -> Queries:
    if (known := _LAID_OUT.get(rows)) is not None:
        return known
    numbers = np.asarray(rows.queries)
    order = numbers.argsort(kind="stable")
    bounds = np.flatnonzero(np.diff(numbers[order], prepend=-1, append=-1))
    gains = np.exp2(rows.target) - 1
    discounts = 1 / np.log2(np.arange(np.diff(bounds).max()) + 2)
    found = Queries(order, bounds, gains, discounts, gains[np.lexsort((-gains, numbers))])
    _LAID_OUT[rows] = found
    return found


def ndcg_by_query(scores: Floats, queries: Queries, n_places: int) -> Floats:
    """NaN for a query with no relevant row. Rows that tie share their places."""
    found = np.empty(len(queries.bounds) - 1)
    size = len(queries.discounts)
    scores = np.array(scores, order="C")
    _fill_ndcg(scores, queries, n_places, np.empty(size, np.int64), np.empty(size), found)
    return found


def ndcg(outputs: Floats, rows: RowData[Floats], _: None) -> float | None:
    """The mean over the queries that have a relevant row, each by its rows' mean weight."""
    queries = queries_of(rows)
    figures = ndcg_by_query(outputs[:, 0], queries, SCORED_PLACES)
    totals = np.add.reduceat(rows.weight[queries.rows], queries.bounds[:-1])
    weights = totals / np.diff(queries.bounds)
    is_scored = ~np.isnan(figures)
    if not is_scored.any():
        return None
    return float(np.average(figures[is_scored], weights=weights[is_scored]))


@kernel
def _fill_ndcg(
    scores: Floats, queries: Queries, n_places: int, ranked: Ints, keys: Floats, out: Floats
) -> None:
    for query in range(len(out)):
        size = rank_query(scores, queries, query, ranked, keys)
        actual = ideal = 0.0
        place = 0
        while place < min(size, n_places):
            first = place
            gain = discount = 0.0
            while place < size and (place == first or keys[place] == keys[first]):
                gain += queries.gains[ranked[place]]
                if place < n_places:
                    discount += queries.discounts[place]
                    ideal_gain = queries.ideal_gains[queries.bounds[query] + place]
                    ideal += ideal_gain * queries.discounts[place]
                place += 1
            actual += gain / (place - first) * discount
        out[query] = actual / ideal if ideal else np.nan


@subkernel
def rank_query(scores: Floats, queries: Queries, query: int, ranked: Ints, keys: Floats) -> int:
    """Give `ranked` a query's rows, highest score first, and `keys` their scores, by Shell's sort.
    Returns their number."""
    start = queries.bounds[query]
    size: int = queries.bounds[query + 1] - start
    for place in range(size):
        ranked[place] = queries.rows[start + place]
        keys[place] = scores[ranked[place]]
    gap = 1
    while gap < size // 12:
        gap = 5 * gap + 1
    while gap:
        for end in range(gap, size):
            row, key = ranked[end], keys[end]
            place = end
            while place >= gap and keys[place - gap] < key:
                ranked[place], keys[place] = ranked[place - gap], keys[place - gap]
                place -= gap
            ranked[place], keys[place] = row, key
        gap //= 5
    return size
