"""The quickest way through small trees of thresholds, for many rows.

Each value becomes a byte: how many of its feature's thresholds lie below it. A row's place in a
tree is a byte too, so one vector instruction tries a split on a whole block of rows. Every split is
tried on every row, which is why this suits only small trees.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.features.codes import BYTE_CODES, Bytes
from clearwood.predict.packed import COLUMN, FIRST_NODE, FIRST_OUTPUT, HAS_CATEGORIES, Packed
from clearwood.runtime.intrinsics import BYTE_LANES, advance_lanes, black_box
from clearwood.runtime.kernel import Floats, Ints, kernel, subkernel, unsigned

_FEWEST_SPLITS_PER_FEATURE = 10  # or finding the bytes would cost more than it saves


class Swept(NamedTuple):
    thresholds: Floats  # (packed features, BYTE_CODES), rising and padded with infinity
    # A row for each split: its node, its copy of the values, its threshold's rank, its first child.
    splits: NDArray[np.uint32]
    first_splits: Ints  # per tree, and then the end


def swept_from(packed: Packed) -> Swept | None:
    """None if a byte cannot hold a tree's nodes or a feature's thresholds."""
    bounds = np.append(packed.trees[:, FIRST_NODE], len(packed.children))
    if packed.trees[:, HAS_CATEGORIES].any() or np.diff(bounds).max() > BYTE_CODES:
        return None
    nodes = np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))
    chosen = np.flatnonzero(packed.children != nodes)
    if len(chosen) < _FEWEST_SPLITS_PER_FEATURE * len(packed.features):
        return None
    places, cuts = packed.copies[chosen] >> 1, packed.thresholds[chosen]
    thresholds, ranks = np.full((len(packed.features), BYTE_CODES), np.inf), np.empty_like(chosen)
    order = np.argsort(places)
    used, starts = np.unique(places[order], return_index=True)
    for place, own in zip(used, np.split(order, starts[1:]), strict=True):
        distinct, ranks[own] = np.unique(cuts[own], return_inverse=True)
        if len(distinct) >= BYTE_CODES:
            return None
        thresholds[place, : len(distinct)] = distinct
    splits = np.column_stack([nodes[chosen], packed.copies[chosen], ranks, packed.children[chosen]])
    return Swept(thresholds, splits.astype(np.uint32), np.searchsorted(chosen, bounds))


def sweep(packed: Packed, swept: Swept, first: int, last: int, rows: Floats, raw: Floats) -> None:
    """Add some trees' values to `raw`, for `rows` of shape (rows, features)."""
    codes = np.zeros(2 * BYTE_LANES * len(packed.features), np.uint8)
    reached = np.empty(BYTE_LANES, np.uint8)
    _sweep(
        packed, swept, first, last, rows, raw, codes, reached, np.empty((raw.shape[1], BYTE_LANES))
    )


@kernel
def _sweep(
    packed: Packed,
    swept: Swept,
    first_tree: int,
    last_tree: int,
    rows: Floats,
    raw: Floats,
    codes: Bytes,
    reached: Bytes,
    sums: Floats,
) -> None:
    n_outputs = packed.values.shape[1]
    for start in range(0, len(rows), BYTE_LANES):
        n = min(BYTE_LANES, len(rows) - start)
        _find_bytes(packed.features, swept.thresholds, rows[start : start + n], codes)
        for output in range(len(sums)):
            for lane in range(n):
                sums[output, lane] = raw[start + lane, output]
        for tree in range(first_tree, last_tree):
            for lane in range(BYTE_LANES):
                reached[lane] = 0
            for index in range(swept.first_splits[tree], swept.first_splits[tree + 1]):
                split = swept.splits[unsigned(index)]
                advance_lanes(
                    reached, 0, codes, split[1] * BYTE_LANES, split[0], split[2], split[3]
                )
            values = packed.values[packed.trees[tree, FIRST_NODE] :]
            for output in range(n_outputs):
                own = sums[packed.trees[tree, FIRST_OUTPUT] + output]
                for lane in range(BYTE_LANES):
                    own[lane] += values[unsigned(black_box(reached[lane])), output]
        for output in range(len(sums)):
            for lane in range(n):
                raw[start + lane, output] = sums[output, lane]


@subkernel
def _find_bytes(features: Ints, thresholds: Floats, rows: Floats, codes: Bytes) -> None:
    """A missing value is the lowest byte in the first copy, and the highest in the second."""
    for place in range(len(features)):
        cuts, column = thresholds[place], unsigned(features[place, COLUMN])
        own = codes[2 * place * BYTE_LANES :]
        for lane in range(len(rows)):
            value, code = rows[lane, column], 0
            for bit in range(7, -1, -1):
                code += black_box(cuts[unsigned(code + (1 << bit) - 1)] < value) << bit
            own[lane], own[BYTE_LANES + lane] = code, code | -black_box(math.isnan(value))
