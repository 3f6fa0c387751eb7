"""The best cut of a column of one-byte codes, straight from its histogram.

It gives what tallying and scanning give for a mean or two classes, in half the time. A forest
spends most of its time here.
"""

from typing import Any

from clearwood.data.codes import BYTE_CODES
from clearwood.runtime.intrinsics import add_pair, lowest_set_bit, opaque, take_flags
from clearwood.runtime.kernel import Flags, Ints, Records, subkernel, unsigned
from clearwood.split.scans import NO_SPLIT


@subkernel
def best_bin_cut(
    codes: Records,
    members: Records,
    entries: Records,
    cells: Records,
    used: Flags,
    gathered: Ints,
    weight: float,
    scale: float,
    tolerance: float,
    candidate: Any,
) -> None:
    """The entries' amounts must sum to zero. A cut then gains scale * S_left^2 / (W_left W_right).
    `cells` and their flags in `used` start and end as zeros."""
    for position in range(len(members)):  # apart from the adding, so that these loads overlap
        gathered[position] = code = opaque(codes[members[position].row])
        used[unsigned(code)] = True
    for position in range(len(members)):
        add_pair(cells, gathered[position], entries[position].weight, entries[position].amount)

    left_weight = left_amount = 0.0
    gain, below, cut = NO_SPLIT, 0, 0
    least, least_weight = -1.0, 1e-15 * weight
    for word in range(BYTE_CODES >> 6):
        bits = take_flags(used, word << 6)
        while bits:
            above = (word << 6) + lowest_set_bit(bits)
            bits &= bits - 1
            weights = left_weight * max(weight - left_weight, least_weight)
            if left_amount * left_amount > least * weights:
                gain = scale * left_amount * left_amount / weights
                least, cut = (gain + tolerance) / scale, below << 8 | above
            cell, below = cells[unsigned(above)], above
            left_weight, left_amount = left_weight + cell.weight, left_amount + cell.amount
            cell.weight = cell.amount = 0.0
    candidate.gain, candidate.code_below, candidate.code_above = gain, cut >> 8, cut & 255
