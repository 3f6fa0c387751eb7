"""A node's rows in the order of one feature, which is what every scan reads.

An *entry* holds the sums of one row, or of several with the same value and class. A *key* is a
value's code above the position of its entry, so a sorted list of keys puts the entries in order.
"""

from typing import NamedTuple

import numpy as np

from clearwood.runtime.kernel import Flags, Ints, Records, record, signed, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import add_pair, black_box, lowest_set_bit, take_flags

ENTRY = record(
    weight="f8",
    target_sum="f8",  # of weight * (target - the node's mean), unless the criterion counts classes
    rows="u4",
    class_id="u4",  # the class's number at the node, where the criterion counts classes; else 0
)
CODE_SHIFT = 32
POSITION = (1 << CODE_SHIFT) - 1  # key & POSITION

_INSERTION_SORT_LIMIT = 20
_MAX_DIGIT_BITS = 11
_CELLS_IN_CACHE = 1 << 15  # a larger histogram pays only at a node with as many rows


class Bins(NamedTuple):
    """The scratch for sorting. A histogram's cells and their flags are zeros between uses."""

    cells: Records
    used: Flags
    keys: Ints  # the result; while a histogram is filled, each sample's code
    spare_keys: Ints
    digit_counts: Ints

    @classmethod
    def empty(cls, n_rows: int, keys: Ints) -> "Bins":
        n_cells = max(n_rows, _CELLS_IN_CACHE)
        cells, used = np.zeros(n_cells, ENTRY), np.zeros(n_cells + 64, np.bool_)
        digit_counts = np.empty(1 << _MAX_DIGIT_BITS, np.int64)
        return cls(cells, used, keys, np.empty(n_rows + 1, np.int64), digit_counts)


@subkernel
def sort_entries(
    bins: Bins, codes: Records, n_codes: int, samples: Records, entries: Records, n_classes: int
) -> int:
    """By a histogram if it would be small, and otherwise by sorting. Returns the number of keys."""
    n = len(samples)
    n_cells = (n_codes + 1) * n_classes
    if n_cells <= max(n, min(_CELLS_IN_CACHE, 256 * n)):
        return _sort_by_histogram(bins, n_cells, codes, samples, entries, n_classes)
    for position in range(n):
        bins.keys[position] = signed(codes[samples[position].row]) << CODE_SHIFT | position
    sort_keys(bins.keys[:n], n_codes, bins.spare_keys, bins.digit_counts)
    return n


@subkernel
def _sort_by_histogram(
    bins: Bins, n_cells: int, codes: Records, samples: Records, entries: Records, n_classes: int
) -> int:
    """Add up the samples' entries by code and class, and append the sums to `entries`. Writes the
    sums' keys and returns how many."""
    cells, used, keys = bins.cells[:n_cells], bins.used, bins.keys
    n = len(samples)
    for position in range(n):  # A loop of their own lets these scattered loads overlap.
        keys[position] = black_box(codes[samples[position].row])
    for position in range(n):
        entry = entries[position]
        index = unsigned(keys[position] * n_classes + entry.class_id)
        add_pair(cells, index, entry.weight, entry.target_sum)
        cells[index].rows += entry.rows
        used[index] = True

    count = 0
    for word in range((len(cells) + 63) >> 6):
        bits = take_flags(used, word << 6)
        while bits:
            index = (word << 6) + lowest_set_bit(bits)
            bits &= bits - 1
            # This is index // n_classes, without the slow integer division.
            code = index if n_classes == 1 else int((index + 0.5) * (1 / n_classes))
            cell, entry = cells[unsigned(index)], entries[unsigned(n + count)]
            entry.weight, entry.target_sum, entry.rows = cell.weight, cell.target_sum, cell.rows
            entry.class_id = index - code * n_classes
            cell.weight, cell.target_sum, cell.rows = 0.0, 0.0, 0
            keys[unsigned(count)] = code << CODE_SHIFT | (n + count)
            count += 1
    return count


@subkernel
def sort_keys(keys: Ints, highest_code: int, spare: Ints, counts: Ints) -> None:
    """Sort by code, keeping equal codes in order."""
    n = len(keys)
    if n <= _INSERTION_SORT_LIMIT:
        for end in range(1, n):
            key, hole = keys[end], end
            while hole > 0 and keys[hole - 1] > key:
                keys[hole] = keys[hole - 1]
                hole -= 1
            keys[hole] = key
        return

    # A radix sort with about as many digits as keys, so that clearing the counts stays cheap.
    bits = 1
    while bits < _MAX_DIGIT_BITS and (1 << bits) < 2 * n:
        bits += 1
    mask = (1 << bits) - 1
    shift = CODE_SHIFT
    while highest_code >> (shift - CODE_SHIFT):
        for digit in range(mask + 1):
            counts[digit] = 0
        for index in range(n):
            spare[index] = keys[index]
            counts[(keys[index] >> shift) & mask] += 1
        start = 0
        for digit in range(mask + 1):
            counts[digit], start = start, start + counts[digit]
        for index in range(n):
            digit = (spare[index] >> shift) & mask
            keys[counts[digit]] = spare[index]
            counts[digit] += 1
        shift += bits


@subkernel
def totals(keys: Ints, entries: Records) -> tuple[int, float, float]:
    """The entries' total `rows`, `weight` and `target_sum`."""
    rows, weight, target_sum = 0, 0.0, 0.0
    for index in range(len(keys)):
        entry = entries[keys[index] & POSITION]
        rows += entry.rows
        weight += entry.weight
        target_sum += entry.target_sum
    return rows, weight, target_sum


@subkernel
def run_end(keys: Ints, start: int) -> int:
    """Where the run of keys with the code of `keys[start]` ends."""
    end = start + 1
    while end < len(keys) and keys[end] >> CODE_SHIFT == keys[start] >> CODE_SHIFT:
        end += 1
    return end


@subkernel
def can_cut_after(keys: Ints, index: int) -> bool:
    return bool(keys[index] >> CODE_SHIFT != keys[index + 1] >> CODE_SHIFT)
