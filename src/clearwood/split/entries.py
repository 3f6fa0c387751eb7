"""Entries: a node's rows, tallied in the order of one feature. Every scan reads these."""

from clearwood.runtime.kernel import Ints, Records, record, subkernel

# One row, or several rows with the same code and slot added together.
ENTRY = record(
    code="u4",  # the value's rank, or the category; a missing value has the highest code
    slot="u4",  # the class, where the criterion counts classes; otherwise 0
    size="f8",  # what minimum sizes count: rows, or weight
    weight="f8",
    amount="f8",  # what the criterion sums: weight, or weight * (target - mean)
)

# A key is a row's code above its position in the node, so sorting keys sorts rows by value.
POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1

_INSERTION_SORT_LIMIT = 20
_MAX_DIGIT_BITS = 11
N_DIGITS = 1 << _MAX_DIGIT_BITS


@subkernel
def tally_histogram(
    codes: Records, members: Records, cases: Records, n_slots: int, cells: Records, out: Records
) -> int:
    """Add each case to the cell of its code and slot. `cells` starts and ends empty."""
    for position in range(len(cases)):
        case = cases[position]
        cell = cells[codes[members[position].row] * n_slots + case.slot]
        cell.code = 1  # marks the cell as used, since all its sums may be zero
        cell.size += case.size
        cell.weight += case.weight
        cell.amount += case.amount
    count, code, slot = 0, 0, 0
    for index in range(len(cells)):
        cell, entry = cells[index], out[count]
        entry.code, entry.slot = code, slot
        entry.size, entry.weight, entry.amount = cell.size, cell.weight, cell.amount
        count += cell.code  # an unused cell is overwritten, which is cheaper than a branch
        cell.code, cell.size, cell.weight, cell.amount = 0, 0.0, 0.0, 0.0
        slot += 1
        if slot == n_slots:
            code, slot = code + 1, 0
    return count


@subkernel
def tally_sorted(keys: Ints, cases: Records, out: Records) -> int:
    """One entry per case, in the order of the sorted keys."""
    for index in range(len(keys)):
        out[index] = cases[keys[index] & POSITION_MASK]
        out[index].code = keys[index] >> POSITION_BITS
    return len(keys)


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
    while bits < _MAX_DIGIT_BITS and (1 << bits) < min(2 * n, highest_code + 1):
        bits += 1
    mask, shift = (1 << bits) - 1, POSITION_BITS
    source, target = keys, spare[:n]
    while highest_code >> (shift - POSITION_BITS):
        for digit in range(mask + 1):
            counts[digit] = 0
        for index in range(n):
            counts[(source[index] >> shift) & mask] += 1
        start = 0
        for digit in range(mask + 1):
            counts[digit], start = start, start + counts[digit]
        for index in range(n):
            digit = (source[index] >> shift) & mask
            target[counts[digit]] = source[index]
            counts[digit] += 1
        source, target = target, source
        shift += bits
    for index in range(n):
        keys[index] = source[index]


@subkernel
def totals(entries: Records) -> tuple[float, float, float]:
    """The sums of size, weight and amount."""
    size = weight = amount = 0.0
    for index in range(len(entries)):
        size += entries[index].size
        weight += entries[index].weight
        amount += entries[index].amount
    return size, weight, amount


@subkernel
def run_end(entries: Records, start: int) -> int:
    """Where the run of entries with the code of `entries[start]` ends."""
    end = start + 1
    while end < len(entries) and entries[end].code == entries[start].code:
        end += 1
    return end
