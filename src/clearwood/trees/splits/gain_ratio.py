"""C4.5's rules for scoring features and choosing among them, with J48's tolerances."""

import math
from typing import Any

from clearwood.runtime.kernel import Floats, Records, subkernel
from clearwood.trees.splits.criteria import x_log_x
from clearwood.trees.splits.scans import NO_SPLIT

C45_TOLERANCE = 1e-6
_AVERAGE_SLACK = 1e-3  # a gain this far below the average still counts as reaching it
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
    return gain if gain > C45_TOLERANCE * node_weight else NO_SPLIT


@subkernel
def split_information(
    branch_terms: float, known_weight: float, node_weight: float, logs: Floats
) -> float:
    """The entropy of the branch weights, with the missing values as one more branch."""
    missing_term = x_log_x(node_weight - known_weight, logs)
    return x_log_x(node_weight, logs) - branch_terms - missing_term


@subkernel
def average_gain(candidates: Records, follows_j48: bool) -> float:
    """The mean weighted gain of the features that count toward it, or infinity if none does."""
    total = 0.0
    count = 0
    for feature in range(len(candidates)):
        if candidates[feature].gain > NO_SPLIT and (
            candidates[feature].in_average or not follows_j48
        ):
            total += candidates[feature].gain
            count += 1
    return total / count if count else math.inf


@subkernel
def eligible_ratio(candidate: Any, average: float, node_weight: float, follows_j48: bool) -> float:
    """The candidate's gain ratio, or NO_SPLIT if its gain is below the average."""
    slack = _AVERAGE_SLACK if follows_j48 else C45_TOLERANCE
    if candidate.gain < average - slack * node_weight:
        return NO_SPLIT
    return gain_ratio(candidate)


@subkernel
def gain_ratio(candidate: Any) -> float:
    if candidate.split_information <= C45_TOLERANCE:
        return 0.0
    return float(candidate.gain / candidate.split_information)


@subkernel
def best_by_ratio(candidates: Records, node_weight: float, follows_j48: bool) -> int:
    """The feature of highest gain ratio among those of at least average gain, or -1."""
    average = average_gain(candidates, follows_j48)
    best, best_ratio = -1, 0.0
    for feature in range(len(candidates)):
        ratio = eligible_ratio(candidates[feature], average, node_weight, follows_j48)
        if ratio > best_ratio + C45_TOLERANCE:
            best, best_ratio = feature, ratio
    return best
