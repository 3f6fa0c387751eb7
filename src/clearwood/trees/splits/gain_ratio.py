"""C4.5's rules for rating features and choosing among them, with J48's tolerances."""

import math

from clearwood.runtime.kernel import Floats, Records, subkernel
from clearwood.trees.splits.criteria import x_log_x
from clearwood.trees.splits.scans import NO_SPLIT

TOLERANCE = 1e-6
AVERAGE_SLACK = 1e-3
_LARGEST_MINIMUM_SIDE = 25.0


@subkernel
def minimum_side(known_weight: float, n_classes: int, min_size: float) -> float:
    """The weight that each side of a threshold needs: a tenth of the mean weight of a class."""
    wanted = 0.1 * known_weight / n_classes
    return min_size if wanted <= min_size else max(min_size, min(wanted, _LARGEST_MINIMUM_SIDE))


@subkernel
def penalised(gain: float, n_cuts: int, node_weight: float) -> float:
    """Charge a threshold for the bits that it takes to say which cut was made."""
    gain -= math.log2(max(n_cuts, 1))
    return gain if gain > TOLERANCE * node_weight else NO_SPLIT


@subkernel
def split_information(
    branch_terms: float, known_weight: float, node_weight: float, whole_x_log_x: Floats
) -> float:
    """The entropy of the branch weights, with the missing values as one more branch."""
    missing_term = x_log_x(node_weight - known_weight, whole_x_log_x)
    return x_log_x(node_weight, whole_x_log_x) - branch_terms - missing_term


@subkernel
def best_by_ratio(candidates: Records, node_weight: float) -> int:
    """The feature of highest gain ratio among those of at least average gain, or -1."""
    total, count = 0.0, 0
    for feature in range(len(candidates)):
        if candidates[feature].gain > NO_SPLIT and candidates[feature].in_average:
            total += candidates[feature].gain
            count += 1
    best, best_ratio = -1, 0.0
    for feature in range(len(candidates) if count else 0):
        candidate = candidates[feature]
        if candidate.gain >= total / count - AVERAGE_SLACK * node_weight:
            ratio = candidate.gain / candidate.split_information
            if candidate.split_information > TOLERANCE and ratio > best_ratio + TOLERANCE:
                best, best_ratio = feature, ratio
    return best
