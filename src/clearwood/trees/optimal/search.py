"""The best tree of each size, by dynamic programming over the cuts."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.trees.impurity import TIE_TOLERANCE
from clearwood.trees.optimal.grid import Block, Grid, Tally
from clearwood.trees.optimal.scores import cell_scores, side_scores, work_of

_KERNEL_DEPTH = 3  # up to which all trees are scored in one pass
_MOST_PAIRED_CUTS = 1500  # as a score is kept for each pair


class Frontier(NamedTuple):
    """Some rows' best trees of 0, 1, 2, ... splits."""

    scores: Floats
    root_cuts: Ints
    low_splits: Ints  # how many of the other splits are on the root's low side
    is_proven: bool
    blocks: tuple[int, ...] = ()  # if only these were searched, for the subtrees too


class Search:
    """Rows are positions among those of the blocks, and cuts are numbered through the blocks."""

    def __init__(
        self, blocks: Sequence[Block], target: Floats, tally: Tally, guide: Tally, budget: float
    ) -> None:
        """`guide` rates single cuts, to pick the most promising when not all can be tried."""
        self._blocks = blocks
        self._target = target
        self._tally = tally
        self._guide = guide
        self._budget = budget
        self._grid = Grid.of(blocks, np.arange(len(target)))
        self._first_cuts = self._grid.first_cuts[1:] - 1
        self._n_cuts = np.diff(self._first_cuts)
        self._n_bins = np.diff(self._grid.first_bins[1:])
        self._block_of = np.repeat(np.arange(len(blocks)), self._n_cuts)
        self._known: dict[tuple[bytes, int, tuple[int, ...]], Frontier] = {}

    def split(self, rows: Ints, cut: int) -> tuple[int, Flags]:
        """A cut's feature, and which of the rows are on its low side."""
        place = self._block_of[cut]
        block = self._blocks[place]
        own = cut - self._first_cuts[place]
        return int(block.features[own]), block.is_low[own][block.bins[rows]]

    def best(
        self, rows: Ints, depth: int, blocks: tuple[int, ...] = (), budget: float | None = None
    ) -> Frontier:
        """A frontier holds only the roots. A subtree is found by asking again about its rows."""
        key = hashlib.sha256(rows.tobytes()).digest(), depth, blocks
        if key not in self._known:
            self._known[key] = self._searched(rows, depth, blocks, budget or self._budget)
        return self._known[key]

    def _searched(self, rows: Ints, depth: int, blocks: tuple[int, ...], budget: float) -> Frontier:
        grid = self._grid.take(rows)
        tally = self._tally.take(rows)
        sides = side_scores(grid, tally)
        leaf = sides[0, 0]
        target = self._target[rows]
        if depth == 0 or not self._blocks or (target == target[0]).all():
            return Frontier(np.array([leaf]), np.zeros(1, np.int64), np.zeros(1, np.int64), True)
        if depth > _KERNEL_DEPTH:
            return self._by_trying_roots(rows, depth, budget, leaf)
        cuts = np.arange(len(self._block_of))
        if depth == 1:
            return _frontier(leaf, sides[:, None, 1:], cuts, True)

        blocks = blocks or tuple(self._affordable_blocks(rows, depth, budget).tolist())
        is_proven = len(blocks) == len(self._blocks)
        if not is_proven:
            cuts = cuts[np.isin(self._block_of, blocks)]
            grid = Grid.of([self._blocks[place] for place in blocks], rows)
        cells = cell_scores(grid, tally, depth)
        subtrees = np.full((2, 2 * len(cells), len(cuts)), -np.inf)
        subtrees[:, 0] = sides[:, 1 + cuts]
        for low_splits, low in enumerate(cells):
            for high_splits, high in enumerate(cells):
                best = subtrees[:, 1 + low_splits + high_splits]
                np.maximum(best, (low[:, 0] + high[:, 1]).max(axis=2), out=best)
        return _frontier(leaf, subtrees, cuts, is_proven)._replace(blocks=blocks)

    def _by_trying_roots(self, rows: Ints, depth: int, budget: float, leaf: float) -> Frontier:
        """Each level above the kernel's tries equally many cuts, as many as the budget allows."""
        work = work_of(self._n_cuts, self._n_bins, len(rows), self._tally, _KERNEL_DEPTH)[-1]
        most = max(int((budget / work) ** (1 / (depth - _KERNEL_DEPTH)) / 2), 1)
        cuts = self._distinct_cuts(rows, most + 1)
        is_proven = len(cuts) <= most
        cuts = np.sort(cuts[:most])
        subtrees = np.full((2, 2 ** (depth - 1), len(cuts)), -np.inf)
        for place, cut in enumerate(cuts):
            is_low = self.split(rows, cut)[1]
            for side, part in enumerate((rows[is_low], rows[~is_low])):
                below = self.best(part, depth - 1, budget=budget / (2 * len(cuts)))
                subtrees[side, : len(below.scores), place] = below.scores
                is_proven &= below.is_proven
        return _frontier(leaf, subtrees, cuts, is_proven)

    def _gains(self, rows: Ints) -> Floats:
        """Of each cut by itself, rounded so that ties are exact. With too small a side, -1."""
        sides = side_scores(self._grid.take(rows), self._guide.take(rows))
        return np.asarray(np.maximum(sides[:, 1:].sum(axis=0) - max(sides[0, 0], 0), -1).round(11))

    def _distinct_cuts(self, rows: Ints, most: int) -> Ints:
        """Cuts that part the rows differently: each block's best, then the second bests, ...."""
        gains = self._gains(rows)
        by_block = np.lexsort((-gains, self._block_of))
        ranks = np.empty(len(gains), np.int64)
        ranks[by_block] = np.arange(len(gains)) - self._first_cuts[self._block_of]
        found: dict[bytes, int] = {}
        for cut in np.lexsort((-gains, ranks)):
            is_low = self.split(rows, cut)[1]
            if gains[cut] > -1 and is_low.any() and not is_low.all():
                found.setdefault(np.packbits(is_low ^ is_low[0]).tobytes(), cut)
            if len(found) == most:
                break
        return np.array(list(found.values()), np.int64)

    def _affordable_blocks(self, rows: Ints, depth: int, budget: float) -> Ints:
        """Those of a greedy tree, and as many more as can be searched: the ones that gain most at
        its nodes."""

        def count_affordable(blocks: Ints) -> int:
            n_cuts = self._n_cuts[blocks]
            work = work_of(n_cuts, self._n_bins[blocks], len(rows), self._tally, depth)
            return int(np.count_nonzero((work <= budget) & (n_cuts.cumsum() <= _MOST_PAIRED_CUTS)))

        everything = np.arange(len(self._blocks))
        if count_affordable(everything) == len(everything):
            return everything
        promise = np.zeros(len(everything))
        nodes = [(rows, 1)]
        for part, level in nodes:  # grows as they are split
            gains = self._gains(part)
            promise += np.maximum.reduceat(gains.clip(0), self._first_cuts[:-1])
            cut = int(gains.argmax())
            promise[self._block_of[cut]] = np.inf
            if level < depth and gains[cut] > 0:
                is_low = self.split(part, cut)[1]
                nodes += [(part[is_low], level + 1), (part[~is_low], level + 1)]
        ranked = np.argsort(-promise, kind="stable")
        return np.sort(ranked[: max(count_affordable(ranked), np.isinf(promise).sum())])


def _frontier(leaf: float, subtrees: Floats, cuts: Ints, is_proven: bool) -> Frontier:
    """`subtrees` is (side, splits, cut): the score of the best tree on each side of each cut."""
    n_sizes = subtrees.shape[1] if len(cuts) else 0
    scores = np.full(max(2 * n_sizes, 1), leaf)
    root_cuts, low_splits = np.zeros((2, len(scores)), np.int64)
    for n_splits in range(1, len(scores)):
        lows = np.arange(max(n_splits - n_sizes, 0), min(n_splits, n_sizes))
        totals = (subtrees[0, lows] + subtrees[1, n_splits - 1 - lows]).T
        scores[n_splits] = totals.max()
        place, low = divmod(first_best(totals.ravel()), len(lows))
        root_cuts[n_splits] = cuts[place]
        low_splits[n_splits] = lows[low]
    return Frontier(scores, root_cuts, low_splits, is_proven)


def first_best(scores: Floats) -> int:
    return int((scores >= scores.max() - TIE_TOLERANCE).argmax())
