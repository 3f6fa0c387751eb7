"""The best cut of a column of one-byte codes, straight from its histogram.

It gives what tallying and scanning give for a mean or two classes, in half the time or less. A
forest spends most of its time here.
"""

from typing import Any, NamedTuple

from clearwood.features.codes import BYTE_CODES
from clearwood.runtime.intrinsics import add_pair, black_box, lowest_set_bit, take_flags
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, signed, subkernel, unsigned
from clearwood.trees.splits.scans import NO_SPLIT


class Bins(NamedTuple):
    """A scan leaves the cells and their flags as zeros."""

    cells: Records
    used: Flags
    gathered: Ints


@subkernel
def fill_bins(bins: Bins, codes: Records, members: Records, entries: Records) -> None:
    for position in range(len(members)):  # apart from the adding, so that these loads overlap
        bins.gathered[position] = black_box(codes[members[position].row])
    for position in range(len(members)):
        code, entry = bins.gathered[position], entries[position]
        add_pair(bins.cells, code, entry.weight, entry.amount)
        bins.used[unsigned(code)] = True


@subkernel
def best_cut_by_mean(
    bins: Bins, weight: float, scale: float, bar: float, tolerance: float, candidate: Any
) -> float:
    """Of the cuts that gain more than `bar`. Returns the weight below it. The amounts must sum to
    zero, and a cut then gains scale * S_left^2 / (W_left W_right)."""
    left_weight = left_amount = weight_below = 0.0
    gain, below, cut = NO_SPLIT, 0, 0
    least, least_weight = max(bar / scale, -1.0), 1e-15 * weight
    for word in range(BYTE_CODES >> 6):
        bits = take_flags(bins.used, word << 6)
        while bits:
            above = (word << 6) + lowest_set_bit(bits)
            bits &= bits - 1
            weights = left_weight * max(weight - left_weight, least_weight)
            if left_amount * left_amount > least * weights:
                gain, weight_below = scale * left_amount * left_amount / weights, left_weight
                least, cut = (gain + tolerance) / scale, below << 8 | above
            cell, below = bins.cells[unsigned(above)], above
            left_weight, left_amount = left_weight + cell.weight, left_amount + cell.amount
            cell.weight = cell.amount = 0.0
    candidate.gain, candidate.code_below, candidate.code_above = gain, cut >> 8, cut & 255
    return weight_below


@subkernel
def _entropy(x_log_x: Floats, weight: int, second: int) -> float:
    terms = x_log_x[unsigned(second)] + x_log_x[unsigned(weight - second)]
    return float(x_log_x[unsigned(weight)] - terms)


@subkernel
def best_cut_by_entropy(
    bins: Bins,
    weight: int,
    second: int,
    x_log_x: Floats,
    bar: float,
    tolerance: float,
    candidate: Any,
) -> float:
    """The same for two classes and whole weights. An amount is the second class's weight."""
    left_weight = left_second = weight_below = below = cut = 0
    gain, whole = NO_SPLIT, _entropy(x_log_x, weight, second)
    most = whole - bar
    for word in range(BYTE_CODES >> 6):
        bits = take_flags(bins.used, word << 6)
        while bits:
            above = (word << 6) + lowest_set_bit(bits)
            bits &= bits - 1
            left = _entropy(x_log_x, left_weight, left_second)
            remaining = left + _entropy(x_log_x, weight - left_weight, second - left_second)
            if remaining < most and left_weight:
                gain, weight_below = whole - remaining, left_weight
                most, cut = remaining - tolerance, below << 8 | above
            cell, below = bins.cells[unsigned(above)], above
            left_weight += signed(cell.weight)
            left_second += signed(cell.amount)
            cell.weight = cell.amount = 0.0
    candidate.gain, candidate.code_below, candidate.code_above = gain, cut >> 8, cut & 255
    return float(weight_below)
