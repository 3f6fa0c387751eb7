"""Choosing how to add up the trees: by plain routing, `packed` or `bitsets`.

All three give the same bits. Plain routing needs no preparation, and each of the others is built
once the rows so far would have paid for it.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from clearwood.predict.bitsets import MOST_LEAVES, Bitsets, are_binary, as_bitsets
from clearwood.predict.packed import KEY_BITS, Packed, pack
from clearwood.predict.routing import Summands, add_routed
from clearwood.predict.row_sets import BLOCK
from clearwood.runtime.kernel import Floats, Ints

# Adds the trees from a first up to a last, for columns of shape (features, rows), to the sums.
Adder = Callable[[int, int, Floats, Floats], None]

_LEAST_VISITS = 10_000  # of a row to a tree; fewer would not pay for loading a layout's kernels
_CACHED_LEVELS = 9  # of a tree
_LOOKUPS_PER_SPLIT = 4  # In `bitsets`, so many listed categories cost as much as a split.
_SLOWNESS_OF_PLAIN_ROUTING = 15  # against `packed`

# Rough costs in nanoseconds, of which only the ratios matter. First those of `packed`:
_PACKING_A_NODE = 15
_WALKING_A_LEVEL = 0.8
_MISSING_THE_CACHE = 4
_STOPPING = 50
# And those of `bitsets`:
_LAYING_OUT_A_SPLIT = 50
_BINNING_A_VALUE = 2
_SPLITTING_A_BLOCK = 3.5
_ADDING_A_LEAF = 0.3


class Layouts:
    def __init__(self, summands: Summands, n_labels: Ints) -> None:
        """`n_labels` is by feature."""
        self.summands = summands
        self._n_labels = n_labels
        self._n_trees = len(summands.weights)
        self._n_rows = 0  # so far
        self._saved_by_bitsets = 0.0  # so far, had they been there

        joined = summands.trees
        self._n_splits = len(joined.tests) + len(joined.lookups) // _LOOKUPS_PER_SPLIT
        # A usual path is a fifth longer than one through a balanced tree.
        levels = 1.2 * np.log2(np.diff(joined.node_starts) + 1)
        uncached = np.maximum(levels - _CACHED_LEVELS, 0).sum()
        self._n_levels = float(levels.sum())
        self._walking = float(_WALKING_A_LEVEL * self._n_levels + _MISSING_THE_CACHE * uncached)
        saving = (_SLOWNESS_OF_PLAIN_ROUTING - 1) * self._walking
        self._rows_that_pay_to_pack = max(
            _PACKING_A_NODE * len(joined.nodes) / saving, _LEAST_VISITS / self._n_trees
        )

    def for_all_trees(self, n_rows: int, piece_size: int) -> Adder:
        """The quickest for so many rows. It may count the trees in an order of its own."""
        if min(n_rows, self._n_trees) > 1 and n_rows * self._n_trees >= _LEAST_VISITS:
            saving = self._saving_by_bitsets(min(n_rows, piece_size))
            self._saved_by_bitsets += max(saving, 0) * n_rows
            is_paid = self._saved_by_bitsets > _LAYING_OUT_A_SPLIT * self._n_splits
            if saving > 0 and is_paid and self.bitsets:
                return self.bitsets.add_trees
        return self.in_order(n_rows)

    def in_order(self, n_rows: int) -> Adder:
        """The quickest that counts the trees as the ensemble does."""
        self._n_rows += n_rows
        if self._n_rows > self._rows_that_pay_to_pack:
            return partial(self.packed.add_trees, self.summands)
        return self.add_plainly

    def add_plainly(self, first: int, last: int, columns: Floats, sums: Floats) -> None:
        add_routed(self.summands, np.arange(first, last), columns, sums, self.summands.new_visits())

    @cached_property
    def packed(self) -> Packed:
        return pack(self.summands, self._n_labels)

    @cached_property
    def bitsets(self) -> Bitsets | None:
        if self.summands.most_nodes >= 2 * MOST_LEAVES or not are_binary(self.summands):
            return None
        return as_bitsets(self.summands, len(self._n_labels))

    def _saving_by_bitsets(self, n_rows: int) -> float:
        """For each of so many rows, against `packed`. A short block costs as much as a whole."""
        by_lane = _BINNING_A_VALUE * len(self._n_labels) + _ADDING_A_LEAF * self._n_trees
        by_block = _SPLITTING_A_BLOCK * self._n_splits + BLOCK * by_lane
        n_blocks = -(-n_rows // BLOCK)
        return self._walking + _STOPPING * self._n_stops - by_block * n_blocks / n_rows

    @cached_property
    def _n_stops(self) -> float:
        """The splits that a row meets on more categories than `packed` can ask about."""
        is_wide = self._n_labels[self.summands.trees.tests["feature"]] > KEY_BITS
        return float(self._n_levels * is_wide.sum() / max(len(is_wide), 1))
