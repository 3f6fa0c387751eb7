"""Choosing a node's split and its surrogates."""

from typing import Any

from clearwood.grow.draft import Draft, add_test, add_threshold_test
from clearwood.grow.rules import Rules
from clearwood.grow.workspace import Search, Tallies, tally
from clearwood.runtime.kernel import Ints, Records, subkernel
from clearwood.split.criteria import SQUARED_ERROR, x_log_x
from clearwood.split.entries import CODE_SHIFT, totals
from clearwood.split.gain_ratio import (
    TOLERANCE,
    best_by_ratio,
    minimum_side,
    penalised,
    split_information,
)
from clearwood.split.scans import NO_SPLIT, Limits, best_cut, multiway_gain
from clearwood.split.subsets import best_subset
from clearwood.split.surrogates import MIN_ROWS, category_agreement, threshold_agreement

# Gains closer than this share of the node's weight (or squared error) differ by rounding alone.
TIE = 1e-11


@subkernel
def choose_split(
    rules: Rules,
    tallies: Tallies,
    search: Search,
    draft: Draft,
    node: Any,
    members: Records,
    start: int,
) -> bool:
    """Write the best split as the node's first test, if any split is worth making."""
    tolerance = TIE * (node.risk if rules.criterion == SQUARED_ERROR else node.weight)
    if rules.by_gain_ratio:
        tolerance = TOLERANCE * node.weight
    root_weight = draft.tree.nodes[0].weight
    candidates, n_slots = search.candidates, len(search.subsets.direction)
    best, best_gain = -1, NO_SPLIT
    for feature in range(len(candidates)):
        first, first_missing, end = tally(tallies, feature, members, start, n_slots)
        keys, is_complete = tallies.keys[first:first_missing], first_missing == end
        _rate(rules, search, keys, is_complete, feature, node.weight, root_weight, tolerance)
        gain = candidates[feature].gain
        # A split without gain lets later ones find an interaction, as in exclusive or. It is
        # of no use when it sorts only some of the rows.
        is_useful = gain > tolerance or (rules.splits_without_gain and is_complete)
        if gain > best_gain + tolerance and is_useful:
            best, best_gain = feature, gain
            if rules.criterion == SQUARED_ERROR and gain >= node.risk - tolerance:
                break  # no error is left to remove
    if rules.by_gain_ratio:
        best = best_by_ratio(candidates, node.weight)
    if best < 0 or candidates[best].gain + tolerance < rules.min_gain * root_weight:
        return False

    chosen, about = candidates[best], tallies.features[best]
    node.gain, node.n_children = max(chosen.gain, 0.0), 2
    if not about.is_category:
        add_threshold_test(draft, node, best, chosen.key_below, chosen.key_above, 0)
        return True
    lookups, count = draft.tree.lookups[draft.progress[0].n_lookups :], about.n_codes
    if rules.multiway:
        node.n_children = count
        for code in range(count):
            lookups[code].code = lookups[code].branch = code
    else:
        # Finding the winner's sets again is cheaper than keeping those of every feature.
        first, first_missing, end = tally(tallies, best, members, start, n_slots)
        keys, sets = tallies.keys[first:first_missing], search.subsets
        limits = Limits(rules.min_leaf_rows, rules.min_leaf_weight * (1 - TIE), tolerance)
        count = best_subset(search.scan, sets, keys, limits, node.weight / root_weight)[1]
        for category in range(count):
            lookups[category].code = keys[sets.starts[category]] >> CODE_SHIFT
            lookups[category].branch = sets.sides[category] ^ sets.sides[0]
    add_test(draft, node, best, count)
    return True


@subkernel
def _rate(
    rules: Rules,
    search: Search,
    keys: Ints,
    is_complete: bool,
    feature: int,
    node_weight: float,
    root_weight: float,
    tolerance: float,
) -> None:
    """Fill in a feature's candidate from the keys of its known values."""
    scan, candidate = search.scan, search.candidates[feature]
    candidate.gain = NO_SPLIT
    if len(keys) < 2 or keys[0] >> CODE_SHIFT == keys[len(keys) - 1] >> CODE_SHIFT:
        return
    weight, amount = node_weight, 0.0  # amounts that are summed are centred on the node's mean
    if not is_complete:
        _, weight, amount = totals(keys, scan.entries)
    least = rules.min_leaf_weight
    if rules.by_gain_ratio and not candidate.is_category:
        least = minimum_side(weight, len(search.subsets.direction), least)
    least = least - TOLERANCE if rules.multiway else least * (1 - TIE)  # weights carry rounding
    limits = Limits(rules.min_leaf_rows, least, tolerance)

    logs, branch_terms = scan.criterion.whole_x_log_x, 0.0
    if not candidate.is_category:
        candidate.gain, last_low, n_cuts = best_cut(scan, keys, weight, amount, limits)
        candidate.key_below, candidate.key_above = keys[last_low], keys[last_low + 1]
        if rules.by_gain_ratio:
            candidate.gain = penalised(candidate.gain, n_cuts, node_weight)
            low_weight = totals(keys[: last_low + 1], scan.entries)[1]
            branch_terms = x_log_x(low_weight, logs) + x_log_x(weight - low_weight, logs)
    elif rules.multiway:
        gain, branch_terms, n_branches, n_large = multiway_gain(scan, keys, least)
        if n_large >= (2 if rules.by_gain_ratio else n_branches):
            candidate.gain = gain
    else:
        candidate.gain = best_subset(scan, search.subsets, keys, limits, node_weight / root_weight)[
            0
        ]
    if rules.by_gain_ratio:
        candidate.split_information = split_information(branch_terms, weight, node_weight, logs)


@subkernel
def choose_surrogates(
    rules: Rules,
    tallies: Tallies,
    search: Search,
    draft: Draft,
    node: Any,
    members: Records,
    start: int,
    routed_weight: float,
    routed_amount: float,
) -> None:
    """Add the features that imitate the split better than the heavier branch does, best first.

    The members' entries must say which way the split sent them.
    """
    if len(members) < 2 * MIN_ROWS and not rules.rpart_surrogates:
        return
    agreements, entries, tolerance = search.agreements, tallies.entries, TIE * node.weight
    n_features, split_feature = len(agreements), draft.tree.tests[node.first_test].feature
    n_slots = 1 + tallies.features[split_feature].has_missing
    # Every feature is rated, and then each winner again, to write it.
    for turn in range(n_features + rules.n_surrogates):
        feature, is_winner = turn, turn >= n_features
        if is_winner:
            feature, to_beat = -1, (routed_weight + abs(routed_amount)) / 2
            for other in range(n_features):
                if other != split_feature and agreements[other] > to_beat + tolerance:
                    feature, to_beat = other, agreements[other]
            if feature < 0:
                return
        first, first_missing, end = tally(tallies, feature, members, start, n_slots)
        keys = tallies.keys[first:first_missing]
        _, weight, amount = totals(tallies.keys[first_missing:end], entries)
        weight, amount = routed_weight - weight, routed_amount - amount
        if tallies.features[feature].is_category:
            lookups = draft.tree.lookups[draft.progress[0].n_lookups :]
            agreement, count = category_agreement(
                keys, entries, amount, tolerance, rules.rpart_surrogates, lookups
            )
            if is_winner:
                add_test(draft, node, feature, count)
        else:
            agreement, last, branch = threshold_agreement(keys, entries, weight, amount, tolerance)
            if is_winner:
                add_threshold_test(draft, node, feature, keys[last], keys[last + 1], branch)
        agreements[feature] = 0.0 if is_winner else agreement
