"""One feature's best threshold, or its split into a branch per category."""

import math
from typing import NamedTuple

from clearwood.runtime.kernel import Floats, Records, subkernel
from clearwood.split.criteria import Criterion, cut_gains, running_impurity, x_log_x
from clearwood.split.entries import run_end, totals

NO_SPLIT = -math.inf  # the gain of a feature that has no admissible split


class Scan(NamedTuple):
    """What every scan needs."""

    criterion: Criterion
    gains: Floats  # scratch, one per entry
    spare: Floats


@subkernel
def best_cut(
    scan: Scan, entries: Records, min_size: float, tolerance: float
) -> tuple[float, int, int]:
    """The best gain, the entry after which to cut, and the number of admissible cuts.

    A later cut wins only by more than `tolerance`, so ties go to the lowest.
    """
    size, weight, amount = totals(entries)
    gains = scan.gains
    cut_gains(scan.criterion, entries, weight, amount, gains, scan.spare)
    best_gain, best, n_cuts = NO_SPLIT, -1, 0
    left_size = 0.0
    for index in range(len(entries) - 1):
        left_size += entries[index].size
        admissible = (
            (entries[index].code != entries[index + 1].code)
            & (left_size >= min_size)
            & (size - left_size >= min_size - 1e-12 * size)
        )
        n_cuts += admissible
        if admissible & (gains[index] > best_gain + tolerance):
            best_gain, best = gains[index], index
    return best_gain, best, n_cuts


@subkernel
def multiway_gain(scan: Scan, entries: Records, min_size: float) -> tuple[float, float, int, int]:
    """For a branch per category: the gain, the sum of w log w over the branches' weights, the
    number of branches with rows, and the number with at least `min_size`."""
    gain = running_impurity(scan.criterion, entries, 0, len(entries), 1, scan.gains)
    weight_terms, n_branches, n_large = 0.0, 0, 0
    start = 0
    while start < len(entries):
        end = run_end(entries, start)
        size, weight, _ = totals(entries[start:end])
        gain -= running_impurity(scan.criterion, entries, start, end - start, 1, scan.gains)
        weight_terms += x_log_x(weight, scan.criterion.whole_x_log_x)
        n_branches += 1
        n_large += size >= min_size
        start = end
    return gain, weight_terms, n_branches, n_large
