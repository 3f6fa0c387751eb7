"""Finding one feature's best split of a node, by the learner's rules."""

from typing import Any

from clearwood.runtime.kernel import Ints, subkernel
from clearwood.trees.growth.rules import GrowthRules
from clearwood.trees.growth.workspace import ActiveNode, Workspace, scan_at
from clearwood.trees.impurity import TIE_TOLERANCE
from clearwood.trees.splits.criteria import Scan, x_log_x
from clearwood.trees.splits.entries import CODE_SHIFT, POSITION, totals
from clearwood.trees.splits.gain_ratio import (
    C45_TOLERANCE,
    minimum_side,
    penalised,
    split_information,
)
from clearwood.trees.splits.scans import NO_SPLIT, SplitLimits, best_cut, multiway_gain
from clearwood.trees.splits.subsets import Subsets, best_subset, draw_sides, find_categories

UNDECIDED = -2  # a candidate's `missing_branch`, if it was found on the known values alone


@subkernel
def find_split(
    work: Workspace, all_keys: Ints, n_known: int, candidate: Any, active: ActiveNode, feature: int
) -> None:
    """Fill in a feature's candidate from its sorted keys, of which the first `n_known` have a
    value. A set of categories is left in `search.subsets`."""
    rules, _, search, _ = work
    scan, subsets = scan_at(search, active), search.subsets
    candidate.gain = NO_SPLIT
    candidate.missing_branch = UNDECIDED
    keys = all_keys if rules.learns_missing else all_keys[:n_known]
    if len(keys) < 2 or keys[0] >> CODE_SHIFT == keys[len(keys) - 1] >> CODE_SHIFT:
        return
    places_missing = n_known < len(keys)
    weight = node_weight = active.weight
    target_sum = 0.0  # over the whole node, since targets are centred on its mean
    if len(keys) < len(all_keys):
        _, weight, target_sum = totals(keys, scan.entries)

    min_weight = rules.min_leaf_weight
    if rules.follows_j48 and not candidate.is_category:
        min_weight = minimum_side(weight, active.n_classes, min_weight)
    limits = split_limits(rules, min_weight, active.tolerance)

    logs = scan.logs
    branch_terms = 0.0  # the sum of w log w over the branches' weights
    if rules.cuts_at_random:
        is_category = candidate.is_category != 0
        seed = active.seed + 1 + feature
        candidate.n_present, low = draw_sides(subsets, keys, n_known, is_category, seed)
        candidate.code_below, candidate.code_above = low, low + 1
        arranged = subsets.arranged[: len(keys)]
        candidate.gain = best_cut(scan, arranged, weight, target_sum, limits)[0]
        if places_missing:
            candidate.missing_branch = subsets.sides[candidate.n_present - 1 if is_category else 0]
    elif not candidate.is_category:
        candidate.gain, last_low, n_cuts = best_cut(scan, keys, weight, target_sum, limits)
        _note_cut(candidate, keys, last_low)
        if places_missing:
            _try_missing_first(scan, subsets, keys, n_known, candidate, weight, limits)
        if rules.follows_j48:
            candidate.gain = penalised(candidate.gain, n_cuts, node_weight)
        if rules.by_gain_ratio:
            low_weight = totals(keys[: last_low + 1], scan.entries)[1]
            branch_terms = x_log_x(low_weight, logs) + x_log_x(weight - low_weight, logs)
    elif rules.multiway:
        gain, branch_terms, n_branches, n_large = multiway_gain(scan, keys, min_weight)
        if n_large >= (2 if rules.follows_j48 else n_branches):
            candidate.gain = gain
    else:
        share = node_weight / active.root_weight
        candidate.gain, candidate.n_present = best_subset(scan, subsets, keys, limits, share)
        if places_missing:  # They took part as the last category.
            candidate.missing_branch = subsets.sides[candidate.n_present - 1]
    if rules.by_gain_ratio:
        candidate.split_information = split_information(branch_terms, weight, node_weight, logs)


@subkernel
def try_is_missing(
    work: Workspace, keys: Ints, n_known: int, candidate: Any, active: ActiveNode
) -> None:
    """Replace a candidate that was found on the known values, if parting them from the missing
    ones gains more."""
    rules, _, search, _ = work
    subsets = search.subsets
    for index in range(len(keys)):
        subsets.arranged[index] = int(index >= n_known) << CODE_SHIFT | keys[index] & POSITION
    limits = split_limits(rules, rules.min_leaf_weight, active.tolerance)
    arranged = subsets.arranged[: len(keys)]
    gain = best_cut(scan_at(search, active), arranged, active.weight, 0.0, limits)[0]
    if gain <= max(candidate.gain, 0.0) + active.tolerance:
        return
    candidate.gain, candidate.missing_branch = gain, 1
    _note_cut(candidate, keys, n_known - 1)
    if candidate.is_category:
        candidate.n_present = find_categories(subsets, keys)
        for category in range(candidate.n_present):
            subsets.sides[category] = subsets.starts[category] >= n_known


@subkernel
def split_limits(rules: GrowthRules, min_weight: float, tolerance: float) -> SplitLimits:
    """A sum of weights that misses the limit only by rounding meets it."""
    min_weight = min_weight - C45_TOLERANCE if rules.multiway else min_weight * (1 - TIE_TOLERANCE)
    return SplitLimits(rules.min_leaf_rows, min_weight, tolerance)


@subkernel
def _note_cut(candidate: Any, keys: Ints, last_low: int) -> None:
    candidate.code_below = keys[last_low] >> CODE_SHIFT
    candidate.code_above = keys[last_low + 1] >> CODE_SHIFT


@subkernel
def _try_missing_first(
    scan: Scan,
    subsets: Subsets,
    keys: Ints,
    n_known: int,
    candidate: Any,
    weight: float,
    limits: SplitLimits,
) -> None:
    """The candidate has missing values as the highest. See if they do better as the lowest."""
    arranged = subsets.arranged[: len(keys)]
    n_missing = len(keys) - n_known
    for index in range(len(keys)):
        arranged[index] = keys[index - n_missing]  # a negative index counts from the end
    gain, last_low, _ = best_cut(scan, arranged, weight, 0.0, limits)
    candidate.missing_branch = 1
    if gain > candidate.gain + limits.tolerance and last_low >= n_missing:
        candidate.gain, candidate.missing_branch = gain, 0
        _note_cut(candidate, arranged, last_low)
