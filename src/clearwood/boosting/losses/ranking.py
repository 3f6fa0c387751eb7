"""LambdaMART's loss, for rows that compete within a query."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from clearwood.boosting.losses.loss import Derivatives, Loss, Rows, Share
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.ensemble import Link
from clearwood.metrics.ranking import Queries, ndcg_by_query, queries_of, rank_query
from clearwood.runtime.arithmetic import exp
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel, subkernel

_PAIRED_PLACES = 30  # A pair counts if one of its rows is this high, which bounds a query's work.
_LOWEST_SCORE = -300.0  # below the query's highest, so that no odds are zero


@dataclass(frozen=True)
class LambdaRank(Loss):
    """Each pair of a query's rows has a logistic loss on the difference of their scores, weighted
    by the change in NDCG were they to swap places. The value that is reported is 1 - NDCG."""

    link = Link.IDENTITY
    metric = "ndcg"
    is_by_row = False
    ideals: Floats = field(default_factory=lambda: np.empty(0))  # by query; 0 if it is held out

    def adapted(self, raw: Floats, rows: Rows, is_held: Flags) -> Self:
        if len(self.ideals):
            return self
        queries = queries_of(rows)
        is_learned = ~is_held[queries.rows[queries.bounds[:-1]]]
        return replace(self, ideals=queries.ideal(_PAIRED_PLACES) * is_learned)

    def best_constant(self, dataset: Dataset) -> Floats:
        return np.zeros(1)

    def by_row(self, raw: Floats, rows: Rows) -> Floats:
        """A query's rows share its loss. Every place is scored, which is steadier than ten."""
        queries = queries_of(rows)
        sizes = np.diff(queries.bounds)
        losses = np.nan_to_num(1 - ndcg_by_query(raw[0], queries, len(queries.discounts)))
        shares = np.empty(len(rows.target))
        shares[queries.rows] = (losses * sizes.mean() / sizes).repeat(sizes)
        return shares

    def fill_derivatives(self, raw: Floats, rows: Rows, out: Derivatives) -> None:
        queries = queries_of(rows)
        shape = out.n_shares, 2 * len(queries.discounts)
        scratch = np.empty(shape, np.int64), np.empty((5, *shape))
        out.compute(self._derivatives, raw, queries, self.ideals, *scratch)

    @staticmethod
    @kernel
    def _derivatives(
        share: Share, raw: Floats, queries: Queries, ideals: Floats, rows: Ints, scratch: Floats
    ) -> None:
        """A thread takes the queries that start in its share."""
        ranked, odds, gains = rows[share.rank], scratch[0, share.rank], scratch[1, share.rank]
        gradients, hessians = scratch[2, share.rank], scratch[3, share.rank]
        pulls = scratch[4, share.rank]
        pairs, max_abs = share.pairs[0], share.max_abs[0]
        for query in range(len(ideals)):
            if not share.start <= queries.bounds[query] < share.stop:
                continue
            size = rank_query(raw[0], queries, query, ranked, odds)
            highest = odds[0]
            for place in range(size):
                odds[place] = exp(max(odds[place] - highest, _LOWEST_SCORE))
                gains[place] = queries.gains[ranked[place]]
                gradients[place] = hessians[place] = 0.0

            total = 0.0
            for upper in range(min(size, _PAIRED_PLACES) if ideals[query] else 0):
                below = slice(upper + 1, size)
                total += _add_pairs(
                    (odds[upper], gains[upper], queries.discounts[upper]),
                    (odds[below], gains[below], queries.discounts[below]),
                    gradients[upper:size],
                    hessians[upper:size],
                    pulls,
                )

            # A query with many wrong pairs pulls only as their logarithm, lest it drown the others.
            scale = math.log2(1 + 2 * total / ideals[query]) / (2 * total) if total else 0.0
            for place in range(size):
                row = ranked[place]
                weight = scale * (share.weight[row] if len(share.weight) else 1.0)
                pairs[2 * row] = weight * gradients[place]
                pairs[2 * row + 1] = weight * hessians[place]
                max_abs[0] = max(max_abs[0], abs(pairs[2 * row]))
                max_abs[1] = max(max_abs[1], pairs[2 * row + 1])


@subkernel
def _add_pairs(
    upper: tuple[float, float, float],
    lower: tuple[Floats, Floats, Floats],
    gradients: Floats,
    hessians: Floats,
    pulls: Floats,
) -> float:
    """Pair one row with each of those below it. Both have odds, gains and discounts, and the
    derivatives start with the one row's. Returns the total size of the pulls."""
    own_odds, own_gain, own_discount = upper
    odds, gains, discounts = lower
    # The sums are left to a second loop, so that this one is vectorised.
    for row in range(len(odds)):
        change = (own_gain - gains[row]) * (own_discount - discounts[row])
        overtakes = odds[row] / (odds[row] + own_odds)
        pulls[row] = change * (overtakes if change > 0 else 1 - overtakes)
        pulls[len(odds) + row] = abs(change) * overtakes * (1 - overtakes)
    gradient = hessian = total = 0.0
    for row in range(len(odds)):
        pull, curvature = pulls[row], pulls[len(odds) + row]
        gradients[row + 1] += pull
        hessians[row + 1] += curvature
        gradient -= pull
        hessian += curvature
        total += abs(pull)
    gradients[0] += gradient
    hessians[0] += hessian
    return total
