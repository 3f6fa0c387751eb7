"""Choosing a node's split and its surrogates, and writing them as tests.

While a tree grows, its tests are on codes: a threshold is the code just below the cut, and the
code just above it is kept beside the test.
"""

import math
from typing import Any, NamedTuple

from clearwood.grow.rules import Rules
from clearwood.grow.workspace import Search, Tallies, tally
from clearwood.runtime.kernel import Ints, Records, record, subkernel
from clearwood.split.criteria import SQUARED_ERROR, x_log_x
from clearwood.split.entries import totals
from clearwood.split.gain_ratio import (
    TOLERANCE,
    best_by_ratio,
    minimum_side,
    penalised,
    split_information,
)
from clearwood.split.scans import NO_SPLIT, best_cut, multiway_gain
from clearwood.split.subsets import best_subset
from clearwood.split.surrogates import category_agreement, threshold_agreement
from clearwood.tree.structure import Tree

# How much of each array is filled, and the next node to grow.
PROGRESS = record(node="i8", n_nodes="i8", n_tests="i8", n_lookups="i8")

# Gains closer than this share of the node's weight (or squared error) differ by rounding alone.
_TIE = 1e-11


class Draft(NamedTuple):
    """A tree being grown, in arrays with room to spare."""

    tree: Tree
    codes_above: Ints
    progress: Records


@subkernel
def choose_split(
    rules: Rules, tallies: Tallies, search: Search, draft: Draft, node: Any, members: Records,
    start: int,
) -> bool:  # fmt: skip
    """Write the best split as the node's first test, if any split is worth making."""
    tolerance = _TIE * (node.risk if rules.criterion == SQUARED_ERROR else node.weight)
    if rules.by_gain_ratio:
        tolerance = TOLERANCE * node.weight
    root_weight = draft.tree.nodes[0].weight
    candidates, n_slots = search.candidates, len(search.subsets.direction)
    best, best_gain = -1, NO_SPLIT
    for feature in range(len(candidates)):
        entries = tallies.entries[: tally(tallies, feature, members, start, n_slots)]
        about = tallies.features[feature]
        _rate(rules, search, entries, about.is_category, candidates[feature], node.weight,
              tolerance, node.weight / root_weight)  # fmt: skip
        gain = candidates[feature].gain
        # A split without gain lets later ones find an interaction, as in exclusive or. It is
        # of no use when it sorts only some of the rows.
        is_idle = gain <= tolerance and not (
            rules.splits_without_gain and totals(entries)[0] == len(members)
        )
        if gain > best_gain + tolerance and not is_idle:
            best, best_gain = feature, gain
    if rules.by_gain_ratio:
        best = best_by_ratio(candidates, node.weight)
    if best < 0 or candidates[best].gain + tolerance < rules.min_gain * root_weight:
        return False

    # Rating the winner again is cheaper than keeping every feature's set of categories.
    about = tallies.features[best]
    entries = tallies.entries[: tally(tallies, best, members, start, n_slots)]
    found = _rate(rules, search, entries, about.is_category, candidates[best], node.weight,
                  tolerance, node.weight / root_weight)  # fmt: skip
    node.gain, node.n_children = max(candidates[best].gain, 0.0), 2
    lookups, sides = draft.tree.lookups[draft.progress[0].n_lookups :], search.subsets.sides
    if not about.is_category:
        _add_threshold_test(draft, node, best, entries, found, 0)
        return True
    if rules.multiway:
        found = node.n_children = about.n_codes
        for code in range(found):
            lookups[code].code = lookups[code].branch = code
    else:
        for category in range(found):
            lookups[category].code = entries[search.subsets.starts[category]].code
            lookups[category].branch = sides[category] ^ sides[0]
    _add_test(draft, node, best, found)
    return True


@subkernel
def _rate(
    rules: Rules, search: Search, entries: Records, is_category: int, candidate: Any,
    node_weight: float, tolerance: float, share_of_root: float,
) -> int:  # fmt: skip
    """Fill in one feature's candidate. Returns the entry after which to cut, or for a set of
    categories how many are present."""
    scan, min_size, found = search.scan, rules.min_leaf_size, 0
    candidate.gain = NO_SPLIT
    if len(entries) < 2 or entries[0].code == entries[len(entries) - 1].code:
        return found
    logs = scan.criterion.whole_x_log_x
    known_weight = totals(entries)[1] if rules.by_gain_ratio else 0.0
    slack = TOLERANCE if rules.multiway else 0.0  # fractional weights carry rounding errors
    branch_terms = 0.0
    if not is_category:
        if rules.by_gain_ratio:
            min_size = minimum_side(known_weight, len(search.subsets.direction), min_size)
        candidate.gain, found, n_cuts = best_cut(scan, entries, min_size - slack, tolerance)
        if rules.by_gain_ratio:
            candidate.gain = penalised(candidate.gain, n_cuts, node_weight)
            low_weight = totals(entries[: found + 1])[1]
            branch_terms = x_log_x(low_weight, logs) + x_log_x(known_weight - low_weight, logs)
    elif rules.multiway:
        gain, branch_terms, n_branches, n_large = multiway_gain(scan, entries, min_size - slack)
        if n_large >= (2 if rules.by_gain_ratio else n_branches):
            candidate.gain = gain
    else:
        candidate.gain, found = best_subset(
            scan, search.subsets, entries, min_size, tolerance, share_of_root
        )
    if rules.by_gain_ratio:
        candidate.split_information = split_information(
            branch_terms, known_weight, node_weight, logs
        )
    return found


@subkernel
def choose_surrogates(
    rules: Rules, tallies: Tallies, search: Search, draft: Draft, node: Any, members: Records,
    start: int, majority_weight: float,
) -> None:  # fmt: skip
    """Add the features that imitate the split better than the heavier branch does, best first.

    The node's cases must say which way the split sent them.
    """
    agreements, tolerance = search.agreements, _TIE * node.weight
    n_features = len(agreements)
    split_feature = draft.tree.tests[node.first_test].feature
    # Every feature is rated, and then each winner again, to write it.
    for turn in range(n_features + rules.n_surrogates):
        feature = turn
        if turn >= n_features:
            feature, to_beat = -1, majority_weight
            for other in range(n_features):
                if other != split_feature and agreements[other] > to_beat + tolerance:
                    feature, to_beat = other, agreements[other]
            if feature < 0:
                return
        entries = tallies.entries[: tally(tallies, feature, members, start, 1)]
        if tallies.features[feature].is_category:
            lookups = draft.tree.lookups[draft.progress[0].n_lookups :]
            agreement, n_lookups = category_agreement(entries, tolerance, rules.rpart_surrogates, lookups)
            if turn >= n_features:
                _add_test(draft, node, feature, n_lookups)
        else:
            agreement, last_low, low_branch = threshold_agreement(entries, tolerance)
            if turn >= n_features:
                _add_threshold_test(draft, node, feature, entries, last_low, low_branch)
        agreements[feature] = agreement if turn < n_features else -math.inf


@subkernel
def _add_test(draft: Draft, node: Any, feature: int, n_lookups: int) -> None:
    progress = draft.progress[0]
    test = draft.tree.tests[progress.n_tests]
    test.feature, test.first_lookup, test.n_lookups = feature, progress.n_lookups, n_lookups
    if node.n_tests == 0:
        node.first_test = progress.n_tests
    node.n_tests += 1
    progress.n_tests += 1
    progress.n_lookups += n_lookups


@subkernel
def _add_threshold_test(
    draft: Draft, node: Any, feature: int, entries: Records, last_low: int, low_branch: int
) -> None:
    index = draft.progress[0].n_tests
    draft.tree.tests[index].threshold = entries[last_low].code
    draft.tree.tests[index].low_branch = low_branch
    draft.codes_above[index] = entries[last_low + 1].code
    _add_test(draft, node, feature, 0)
