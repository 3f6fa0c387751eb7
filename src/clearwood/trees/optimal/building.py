"""From the search's choices to a `Tree`."""

from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.features.codes import Codes
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.trees.growth.buffers import place_thresholds
from clearwood.trees.impurity import SQUARED_ERROR, TIE_TOLERANCE, variance_of, weighted_impurity
from clearwood.trees.optimal.search import Search, first_best


class _Subtree(NamedTuple):
    rows: Ints
    depth: int
    n_splits: int
    blocks: tuple[int, ...]


class TreeBuilder:
    def __init__(self, dataset: Dataset, codes: Codes, rows: Ints, criterion: int) -> None:
        """`rows` are those of the dataset that were searched. Other rows here are among those."""
        self._schema = dataset.schema
        self._codes = codes
        self._rows = rows
        self._target = dataset.target[rows]
        self._weights = dataset.weight[rows]
        self._criterion = criterion

    def built(self, search: Search, depth: int, n_splits: int) -> Tree:
        pending = [_Subtree(np.arange(len(self._rows)), depth, n_splits, ())]
        nodes = np.zeros(2 * n_splits + 1, NODE)
        values = np.zeros((len(nodes), self._schema.n_outputs))
        losses = np.zeros(len(nodes))
        tests = np.zeros(n_splits, TEST)
        codes_above = np.zeros(n_splits, np.int64)
        lookups = np.zeros(0, LOOKUP)
        for index, (rows, depth, n_splits, blocks) in enumerate(pending):  # grows with each split
            node = nodes[index]
            node.weight = self._weights[rows].sum()
            values[index], node.risk, losses[index] = self._figures(rows)
            if not n_splits:
                continue
            frontier = search.best(rows, depth, blocks)
            n_splits = first_best(frontier.scores[: n_splits + 1])  # none that gain nothing
            if not n_splits:
                continue
            feature, is_low = search.split(rows, frontier.root_cuts[n_splits])
            if is_low.all() or not is_low.any():
                continue
            codes = self._codes.of(feature)[self._rows[rows]]
            n_low = int(frontier.low_splits[n_splits])
            branches = [
                _Subtree(rows[is_low], depth - 1, n_low, frontier.blocks),
                _Subtree(rows[~is_low], depth - 1, n_splits - 1 - n_low, frontier.blocks),
            ]
            if not is_low[codes.argmin()]:  # The lowest value or first category goes first.
                is_low = ~is_low
                branches.reverse()

            node.first_child, node.n_children = len(pending), 2
            node.first_test, node.n_tests = len(pending) // 2, 1
            is_missing = codes == self._codes.n_codes[feature]
            node.fallback = self._fallback(rows, is_low, is_missing)
            test = tests[node.first_test]
            test.feature, test.first_lookup = feature, len(lookups)
            if self._codes.is_category[feature]:
                present, firsts = np.unique(codes[~is_missing], return_index=True)
                added = np.zeros(len(present), LOOKUP)
                added["code"], added["branch"] = present, ~is_low[~is_missing][firsts]
                test.n_lookups = len(added)
                lookups = np.concatenate([lookups, added]).view(LOOKUP)
            else:
                test.threshold = codes[is_low & ~is_missing].max()
                codes_above[node.first_test] = codes[~is_low].min()
            pending += branches

        nodes = nodes[: len(pending)]
        tests = tests[: len(pending) // 2]
        splits = np.flatnonzero(nodes["n_children"])
        firsts = nodes["first_child"][splits]
        nodes["gain"][splits] = (losses[splits] - losses[firsts] - losses[firsts + 1]).clip(0)
        place_thresholds(tests, codes_above, self._schema, self._codes, False)
        return Tree(nodes, values[: len(nodes)], tests, lookups)

    def _figures(self, rows: Ints) -> tuple[Floats | float, float, float]:
        """The rows' value as a leaf, its risk, and its loss by the criterion."""
        target = self._target[rows]
        weights = self._weights[rows]
        if self._criterion == SQUARED_ERROR:
            mean, variance = variance_of(target, weights)
            return mean, variance * weights.sum(), variance * weights.sum()
        totals = np.bincount(target.astype(np.int64), weights, self._schema.n_outputs)
        shares = totals / totals.sum()
        loss = float(weighted_impurity(self._criterion, shares) * totals.sum())
        return shares, float(np.sort(totals)[:-1].sum()), loss

    def _fallback(self, rows: Ints, is_low: Flags, is_missing: Flags) -> int:
        """The branch of the rows with missing values or, if there are none, the heavier."""
        if is_missing.any():
            return int(not is_low[is_missing.argmax()])
        weights = self._weights[rows]
        return int(2 * weights[is_low].sum() < (1 - TIE_TOLERANCE) * weights.sum())
