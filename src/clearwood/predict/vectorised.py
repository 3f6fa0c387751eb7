"""The quickest way through small trees of thresholds, for many rows.

Each value is binned to a byte: how many of its feature's thresholds lie below it. A row's node in a
tree is a byte too, so one vector instruction tries a split on a whole block of rows. Every split is
tried on every row, which is why this suits only small trees.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clearwood.features.codes import BYTE_CODES, Bytes
from clearwood.predict.packed import COLUMN, FIRST_NODE, FIRST_OUTPUT, HAS_CATEGORIES, Packed
from clearwood.runtime.intrinsics import BYTE_LANES, advance_lanes, black_box
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, record, subkernel, unsigned

_FEWEST_SPLITS_PER_FEATURE = 10  # with fewer, binning the values would cost more than it saves
# A row at `node` goes to `first_child` if its byte in `slot` is at most `bin`, or else to the next.
_SPLIT = record(node="u4", slot="u4", bin="u4", first_child="u4")


class BinnedTrees(NamedTuple):
    packed: Packed
    thresholds: Floats  # (packed features, BYTE_CODES), rising and padded with infinity
    splits: Records
    first_splits: Ints  # where each tree's splits start, and then where the last tree's end

    def add_trees(self, first: int, last: int, rows: Floats, raw: Floats) -> None:
        """Add some trees' values to `raw`, for `rows` of shape (rows, features)."""
        codes = np.zeros(2 * len(self.packed.features) * BYTE_LANES, np.uint8)  # slot by slot
        reached = np.empty(BYTE_LANES, np.uint8)  # each row's node
        sums = np.empty((raw.shape[1], BYTE_LANES))
        _add_binned_trees(self, first, last, rows, raw, (codes, reached, sums))


def bin_trees(packed: Packed) -> BinnedTrees | None:
    """None if a byte cannot hold a tree's nodes or a feature's thresholds."""
    bounds = np.append(packed.trees[:, FIRST_NODE], len(packed.children))
    if packed.trees[:, HAS_CATEGORIES].any() or np.diff(bounds).max() > BYTE_CODES:
        return None
    nodes = np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))
    inner = np.flatnonzero(packed.children != nodes)
    if len(inner) < _FEWEST_SPLITS_PER_FEATURE * len(packed.features):
        return None
    splits = np.empty(len(inner), _SPLIT)
    splits["node"] = nodes[inner]
    splits["slot"] = packed.slots[inner]
    splits["first_child"] = packed.children[inner]
    thresholds = np.full((len(packed.features), BYTE_CODES), np.inf)
    places = splits["slot"] >> 1
    order = np.argsort(places)
    used, starts = np.unique(places[order], return_index=True)
    for place, own in zip(used, np.split(order, starts[1:]), strict=True):
        distinct, splits["bin"][own] = np.unique(packed.thresholds[inner[own]], return_inverse=True)
        if len(distinct) >= BYTE_CODES:
            return None
        thresholds[place, : len(distinct)] = distinct
    return BinnedTrees(packed, thresholds, splits, np.searchsorted(inner, bounds))


@kernel
def _add_binned_trees(
    binned: BinnedTrees, first: int, last: int, rows: Floats, raw: Floats, scratch: tuple[Any, ...]
) -> None:
    packed = binned.packed
    codes, reached, sums = scratch
    n_outputs = packed.values.shape[1]
    for start in range(0, len(rows), BYTE_LANES):
        n = min(BYTE_LANES, len(rows) - start)
        _bin_rows(packed.features, binned.thresholds, rows[start : start + n], codes)
        for output in range(len(sums)):
            for lane in range(n):
                sums[output, lane] = raw[start + lane, output]
        for tree in range(first, last):
            for lane in range(BYTE_LANES):
                reached[lane] = 0
            for index in range(binned.first_splits[tree], binned.first_splits[tree + 1]):
                split = binned.splits[unsigned(index)]
                offset = split.slot * BYTE_LANES
                advance_lanes(reached, codes, offset, split.node, split.bin, split.first_child)
            values = packed.values[packed.trees[tree, FIRST_NODE] :]
            for output in range(n_outputs):
                own = sums[packed.trees[tree, FIRST_OUTPUT] + output]
                for lane in range(BYTE_LANES):
                    own[lane] += values[unsigned(black_box(reached[lane])), output]
        for output in range(len(sums)):
            for lane in range(n):
                raw[start + lane, output] = sums[output, lane]


@subkernel
def _bin_rows(features: Ints, thresholds: Floats, rows: Floats, codes: Bytes) -> None:
    """A missing value is the lowest byte in the first slot, and the highest in the second."""
    for place in range(len(features)):
        cuts = thresholds[place]
        column = unsigned(features[place, COLUMN])
        own = codes[2 * place * BYTE_LANES :]
        for lane in range(len(rows)):
            value = rows[lane, column]
            code = 0
            for bit in range(7, -1, -1):  # a binary search without branches
                code += black_box(cuts[unsigned(code + (1 << bit) - 1)] < value) << bit
            own[lane] = code
            own[BYTE_LANES + lane] = code | -black_box(math.isnan(value))
