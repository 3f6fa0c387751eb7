"""One feature's best threshold, or its split into a branch per category, from sorted entries."""

import math
from typing import NamedTuple

from clearwood.runtime.kernel import Ints, Records, subkernel
from clearwood.trees.impurity import TWO_CLASS_GINI
from clearwood.trees.splits.criteria import Scan, counts_classes, running_impurity, x_log_x
from clearwood.trees.splits.entries import POSITION, can_cut_after, run_end, totals

NO_SPLIT = -math.inf  # the gain of a feature that has no admissible split
LEAST_SHARE = 1e-15  # of a node's weight; rounding could otherwise leave a cut's high side none


class SplitLimits(NamedTuple):
    rows: int  # the fewest rows in a branch
    weight: float  # the least weight in a branch
    tolerance: float  # a later split must gain this much more, so that ties go to the earliest


@subkernel
def cut_range(keys: Ints, entries: Records, limits: SplitLimits) -> tuple[int, int]:
    """The range of keys after which a cut leaves enough on both sides."""
    first, rows, weight = -1, 0, 0.0
    while first + 1 < len(keys) and (rows < max(limits.rows, 1) or weight < limits.weight):
        first += 1
        rows += entries[keys[first] & POSITION].rows
        weight += entries[keys[first] & POSITION].weight
    stop, rows, weight = len(keys), 0, 0.0
    while stop > 0 and (rows < max(limits.rows, 1) or weight < limits.weight):
        stop -= 1
        rows += entries[keys[stop] & POSITION].rows
        weight += entries[keys[stop] & POSITION].weight
    return first, stop


@subkernel
def best_cut(
    scan: Scan, keys: Ints, weight: float, target_sum: float, limits: SplitLimits
) -> tuple[float, int, int]:
    """The best gain, the key after which to cut and, where the criterion counts classes, the
    number of admissible cuts. `weight` and `target_sum` are the entries' totals."""
    if not counts_classes(scan.criterion):
        return _best_cut_by_mean(scan, keys, weight, target_sum, limits)
    first, stop = cut_range(keys, scan.entries, limits)
    if first >= stop:
        return NO_SPLIT, -1, 0

    # Each side is summed from its own end, as subtracting from the total loses small sides.
    left, right = scan.left_impurities, scan.right_impurities
    whole = running_impurity(scan, keys, False, left)
    running_impurity(scan, keys, True, right)
    best_gain, best, n_cuts = NO_SPLIT, -1, 0
    for index in range(max(first, 0), stop):
        gain = whole - left[index] - right[index + 1]
        n_cuts += can_cut_after(keys, index)
        if gain > best_gain + limits.tolerance and can_cut_after(keys, index):
            best_gain, best = gain, index
    return best_gain, best, n_cuts


@subkernel
def _best_cut_by_mean(
    scan: Scan, keys: Ints, weight: float, target_sum: float, limits: SplitLimits
) -> tuple[float, int, int]:
    """A cut removes (S_left - W_left * mean)^2 * W / (W_left * W_right) of the squared error."""
    first, stop = cut_range(keys, scan.entries, limits)
    scale = weight * (2.0 if scan.criterion == TWO_CLASS_GINI else 1.0)
    mean = target_sum / weight
    least_weight = LEAST_SHARE * weight
    best_gain, best = NO_SPLIT, -1
    to_beat = -1.0
    left_weight = left_sum = 0.0
    for index in range(stop):
        entry = scan.entries[keys[index] & POSITION]
        left_weight += entry.weight
        left_sum += entry.target_sum
        excess = left_sum - left_weight * mean
        weights = left_weight * max(weight - left_weight, least_weight)
        # The comparison is multiplied out, since division is slow and few cuts beat the best.
        if excess * excess > to_beat * weights and index >= first and can_cut_after(keys, index):
            best_gain, best = scale * excess * excess / weights, index
            to_beat = (best_gain + limits.tolerance) / scale
    return best_gain, best, 0


@subkernel
def multiway_gain(scan: Scan, keys: Ints, min_weight: float) -> tuple[float, float, int, int]:
    """For a branch per category: the gain, the sum of w log w over the branches' weights, the
    number of branches with rows, and the number with at least `min_weight`."""
    gain = running_impurity(scan, keys, False, scan.left_impurities)
    weight_terms = 0.0
    n_branches = n_large = start = 0
    while start < len(keys):
        branch = keys[start : run_end(keys, start)]
        weight = totals(branch, scan.entries)[1]
        gain -= running_impurity(scan, branch, False, scan.left_impurities)
        weight_terms += x_log_x(weight, scan.logs)
        n_branches += 1
        n_large += weight >= min_weight
        start += len(branch)
    return gain, weight_terms, n_branches, n_large
