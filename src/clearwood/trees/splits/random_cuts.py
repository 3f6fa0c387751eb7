"""The random splits of extremely randomised trees, for a batch of features with one-byte codes.

A random split needs no histogram. One pass notes which codes each member of the batch has at the
node. The splits are then drawn, and a second pass adds up all their low sides at once.
"""

from typing import Any, NamedTuple

import numpy as np

from clearwood.features.codes import BYTE_CODES, Bytes
from clearwood.runtime.arithmetic import random_below, random_bits
from clearwood.runtime.kernel import Floats, Ints, Records, outlined, signed, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import (
    black_box,
    highest_set_bit,
    lowest_set_bit,
    take_flags,
)
from clearwood.runtime.llvm.vectors import aligned_zeros, store
from clearwood.trees.impurity import GINI, SQUARED_ERROR
from clearwood.trees.splits.eights import eight_zeros, load_eight, plus_if_low
from clearwood.trees.splits.histograms import (
    BATCH,
    CELLS,
    MOST_CLASSES,
    Histograms,
    Layout,
    gain_of_excess,
    weight_and_sum,
)

_COINS = 53  # in one draw of random bits
MOST_CATEGORIES = _COINS - 1  # and a missing value
# The rows of `RandomCuts.splits`. The first three are as `plus_if_low` reads them.
LAST_LOW, LOW_CODE, LOW_BITS, PRESENT_BITS, HAS_MISSING, VARIES = range(6)
GAIN, LOW_WEIGHT, LOW_ROWS = range(3)  # of `RandomCuts.figures`


class RandomCuts(NamedTuple):
    codes: Bytes  # (samples, BATCH), flattened
    splits: Ints  # (6, BATCH)
    sums: Floats  # (classes, BATCH), of the low sides; zeros between uses
    figures: Floats  # (3, BATCH)

    @classmethod
    def empty(cls, n_rows: int) -> "RandomCuts":
        return cls(
            codes=np.zeros(n_rows * BATCH, np.uint8),
            splits=aligned_zeros((6, BATCH), np.int64),
            sums=aligned_zeros((MOST_CLASSES, BATCH), np.float64),
            figures=aligned_zeros((3, BATCH), np.float64),
        )


@subkernel
def random_cut(seed: int, lowest: int, highest: int) -> int:
    """The last code on the low side."""
    return lowest + random_below(seed, -1, highest - lowest)


@subkernel
def is_drawn_low(seed: int, code: int) -> int:
    """The toss of a coin for a category, or for the missing values."""
    return (random_bits(seed, code // _COINS) >> (code % _COINS)) & 1


@outlined
def gather_codes(
    cuts: RandomCuts, histograms: Histograms, n_members: int, codes: Bytes, samples: Records
) -> None:
    """Also flags them in `histograms.used`."""
    for position in range(len(samples)):
        row = signed(samples[position].row)
        for member in range(BATCH):  # A constant bound lets the compiler unroll the loop.
            if member == n_members:
                break
            code = codes[unsigned(histograms.starts[member] + row)]
            cuts.codes[unsigned(position * BATCH + member)] = code
            histograms.used[unsigned(member * CELLS + code)] = True


@subkernel
def draw_split(
    cuts: RandomCuts,
    histograms: Histograms,
    member: int,
    missing: int,
    is_category: bool,
    seed: int,
) -> None:
    """Fill a member's column of `splits` from its flags, and clear them. Neither side is empty."""
    splits, used = cuts.splits, histograms.used
    first = member * CELLS
    splits[HAS_MISSING, member] = has_missing = used[unsigned(first + missing)]
    if is_category:
        present = take_flags(used, first)
        last = 1 << highest_set_bit(present)
        low = random_bits(seed, 0) & present
        is_one_sided = black_box((low == 0) | (low == present))
        splits[LAST_LOW, member] = splits[LOW_CODE, member] = -1
        splits[LOW_BITS, member] = low ^ (last & -is_one_sided)
        splits[PRESENT_BITS, member] = present
        splits[VARIES, member] = present != last
        return

    lowest, highest = BYTE_CODES, -1
    for start in range(0, BYTE_CODES, 64):
        known = take_flags(used, first + start) & ~((missing >> 6 == start >> 6) << (missing & 63))
        is_empty = black_box(known == 0) * 2 * BYTE_CODES
        lowest = min(lowest, start + lowest_set_bit(known | -1 << 63) + is_empty)
        highest = max(highest, start + highest_set_bit(known | 1) - is_empty)
    is_missing_low = has_missing and lowest < highest and is_drawn_low(seed, missing)
    splits[LAST_LOW, member] = random_cut(seed, lowest, highest)
    splits[LOW_CODE, member] = missing if is_missing_low else -1
    splits[LOW_BITS, member] = 0
    splits[VARIES, member] = lowest < highest + has_missing


@outlined
def rate_splits(
    cuts: RandomCuts, histograms: Histograms, layout: Layout, samples: Records, entries: Records
) -> None:
    """Fill `figures`. Only regression reads the entries."""
    codes, splits, _, figures = cuts
    if layout.criterion == GINI:
        low_weight, squares = _excess_of_classes(cuts, histograms, layout, samples)
    else:
        first = second = eight_zeros()
        for position in range(len(samples)):
            sample = samples[position]
            if layout.criterion == SQUARED_ERROR:
                to_first, to_second = sample.weight, entries[position].target_sum
            else:
                to_second = sample.weight * histograms.class_ids[sample.class_id]
                to_first = sample.weight - to_second
            first = plus_if_low(first, codes, position * BATCH, splits, to_first)
            second = plus_if_low(second, codes, position * BATCH, splits, to_second)
        low_weight, excess = weight_and_sum(layout, first, second)
        squares = excess * excess
    store(figures, GAIN, gain_of_excess(layout, low_weight, squares))
    store(figures, LOW_WEIGHT, low_weight)

    rows = eight_zeros()
    for position in range(len(samples) if layout.counts_rows else 0):
        rows = plus_if_low(rows, codes, position * BATCH, splits, 1.0)
    store(figures, LOW_ROWS, rows)


@subkernel
def _excess_of_classes(
    cuts: RandomCuts, histograms: Histograms, layout: Layout, samples: Records
) -> tuple[Any, Any]:
    """The arguments of `gain_of_excess`."""
    codes, splits, sums, _ = cuts
    for position in range(len(samples)):
        sample = samples[position]
        class_id = histograms.class_ids[sample.class_id]
        own = load_eight(sums, class_id)
        store(sums, class_id, plus_if_low(own, codes, position * BATCH, splits, sample.weight))
    low_weight = squares = eight_zeros()
    for class_id in range(layout.n_classes):
        low_weight += load_eight(sums, class_id)
    for class_id in range(layout.n_classes):
        share = histograms.whole[class_id] / layout.weight
        excess = load_eight(sums, class_id) - low_weight * share
        squares += excess * excess
        store(sums, class_id, eight_zeros())
    return low_weight, squares
