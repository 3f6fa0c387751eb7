"""Rows and their cuts in the form that the kernels read, and what a row adds to a leaf."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.runtime.kernel import Flags, Floats, Ints, Records, record
from clearwood.trees.impurity import ERROR, SQUARED_ERROR, TWO_CLASS_GINI, variance_of
from clearwood.trees.optimal.cuts import FeatureCuts

# A cut is reached from the one before it by moving some bins to its low side (+1) or back (-1).
MOVE = record(bin="i8", sign="f8")
_MOST_JOINED = 16  # bins, and cuts


class Block(NamedTuple):
    """The cuts of one feature, or of a few small ones whose bins are crossed. The search counts
    rows in every three blocks, so joining yes/no features in threes makes that 27 times quicker."""

    bins: Ints  # of each row
    is_low: Flags  # (cuts, bins)
    features: Ints  # of each cut


def blocks_of(features: Sequence[FeatureCuts]) -> Iterator[Block]:
    """The cuts stay in the features' order."""
    last: Block | None = None
    for feature, bins, is_low in features:
        block = Block(bins, is_low, np.full(len(is_low), feature))
        if last is None:
            last = block
        elif joined := _joined(last, block):
            last = joined
        else:
            yield last
            last = block
    if last is not None:
        yield last


def _joined(first: Block, second: Block) -> Block | None:
    """With a bin for each pair that has rows. One-hot columns, for one, have few such pairs."""
    n_first = first.is_low.shape[1]
    n_second = second.is_low.shape[1]
    if max(n_first, n_second, len(first.is_low) + len(second.is_low)) > _MOST_JOINED:
        return None
    pairs = first.bins.astype(np.int64) * n_second + second.bins
    has_rows = np.bincount(pairs) > 0
    if np.count_nonzero(has_rows) > _MOST_JOINED:
        return None
    firsts, seconds = np.divmod(np.flatnonzero(has_rows), n_second)
    is_low = np.concatenate([first.is_low[:, firsts], second.is_low[:, seconds]])
    bins = (np.cumsum(has_rows) - 1).astype(np.uint8)[pairs]
    return Block(bins, is_low, np.append(first.features, second.features))


class Grid(NamedTuple):
    """Block 0 is a dummy, with one bin and a cut that leaves every row on its low side. So a tree
    whose root has that cut is a tree of one level fewer."""

    bins: NDArray[np.uint32]  # (rows, blocks), numbered through all the blocks
    first_bins: Ints  # of each block, and then their number
    first_cuts: Ints  # likewise
    first_moves: Ints  # of each cut, and then their number
    moves: Records

    @classmethod
    def of(cls, blocks: Sequence[Block], rows: Ints) -> "Grid":
        members = [np.ones((1, 1), np.bool_), *(block.is_low for block in blocks)]
        first_bins = np.cumsum([0, *(each.shape[1] for each in members)])
        first_cuts = np.cumsum([0, *map(len, members)])
        bins = np.zeros((len(members), len(rows)), np.uint32)
        for place, block in enumerate(blocks, 1):
            np.add(block.bins[rows], first_bins[place], bins[place], casting="unsafe")
        changes = [np.diff(each.astype(np.int8), axis=0, prepend=0) for each in members]
        counts = np.concatenate([[0], *(np.count_nonzero(each, axis=1) for each in changes)])
        moves = np.empty(counts.sum(), MOVE)
        moves["bin"] = np.concatenate([each.nonzero()[1] for each in changes])
        moves["sign"] = np.concatenate([each[each != 0] for each in changes])
        return cls(np.ascontiguousarray(bins.T), first_bins, first_cuts, np.cumsum(counts), moves)

    def take(self, rows: Ints) -> "Grid":
        return self._replace(bins=self.bins[rows])


class Tally(NamedTuple):
    """What each row adds to a leaf's sums. A leaf's score is never negative, and a tree's
    is 1 less a multiple of its loss.

    To count errors, there is a sum for each class, and the score is the greatest. Otherwise the
    first sum is the weight W, and the others are sums S of each class's weight or of a number. For
    Gini and squared error the score is sum(S * S) / W. For entropy it is W less a multiple of
    W log W - sum(S log S). With `min_rows`, a last sum counts the rows.
    """

    sums: Ints  # (rows, terms): to which sum each term is added
    terms: Floats
    n_sums: int
    criterion: int
    min_rows: int

    @classmethod
    def of(
        cls, target: Floats, weights: Floats, n_outputs: int, criterion: int, min_rows: int
    ) -> "Tally":
        """The weights come to 1, and so does the variance of a target of numbers."""
        weights = weights / weights.sum()
        sums: list[Ints | int]
        if criterion == ERROR:
            sums, terms, n_sums = [target.astype(np.int64)], [weights], n_outputs
        elif criterion not in (SQUARED_ERROR, TWO_CLASS_GINI):
            sums, terms, n_sums = [0, 1 + target.astype(np.int64)], [weights] * 2, 1 + n_outputs
        else:
            errors = target - target[0]  # exact, where the mean of a target far from zero is not
            mean, variance = variance_of(errors, weights)
            standardised = (errors - mean) / (np.sqrt(variance) or 1)
            sums, terms, n_sums = [0, 1], [weights, weights * standardised], 2
        if min_rows > 1:
            sums.append(n_sums)
            terms.append(np.ones(len(target)))
            n_sums += 1
        places = np.column_stack([np.broadcast_to(each, len(target)) for each in sums])
        return cls(places, np.column_stack(terms), n_sums, criterion, min_rows)

    def take(self, rows: Ints) -> "Tally":
        return self._replace(sums=self.sums[rows], terms=self.terms[rows])
