"""Choosing a node's split and its surrogates."""

import math
from typing import Any

from clearwood.ensemble.tree import SPREAD
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Records, subkernel
from clearwood.trees.growth.candidates import TIE, UNDECIDED, rate, rate_bins, try_is_missing
from clearwood.trees.growth.draft import Draft, add_test, add_threshold_test
from clearwood.trees.growth.multiway import write_branches
from clearwood.trees.growth.rules import Rules
from clearwood.trees.growth.workspace import Search, Tallies, tally
from clearwood.trees.splits.criteria import ENTROPY, SQUARED_ERROR
from clearwood.trees.splits.entries import CODE_SHIFT, totals
from clearwood.trees.splits.gain_ratio import TOLERANCE, best_by_ratio
from clearwood.trees.splits.scans import NO_SPLIT
from clearwood.trees.splits.surrogates import MIN_ROWS, category_agreement, threshold_agreement


@subkernel
def choose_split(
    rules: Rules,
    tallies: Tallies,
    search: Search,
    draft: Draft,
    node: Any,
    members: Records,
    start: int,
    mean: float,
    seed: int,
) -> bool:
    """Write the best split as the node's first test, if any split is worth making."""
    tolerance = TIE * (node.risk if rules.criterion == SQUARED_ERROR else node.weight)
    if rules.by_gain_ratio:
        tolerance = TOLERANCE * node.weight
    root_weight, order = draft.tree.nodes[0].weight, search.feature_order
    candidates, n_slots = search.candidates, len(search.subsets.direction)
    logs = search.scan.criterion.whole_x_log_x
    best, best_gain, turn, is_settled = -1, NO_SPLIT, 0, False
    # A winner's sets of categories are found again in a last turn, as only the latest are kept.
    while not is_settled or (candidates[best].is_category and not rules.multiway):
        if not is_settled and rules.max_features < len(order):
            drawn = turn + int(uniform(seed, turn) * (len(order) - turn))
            order[turn], order[drawn] = order[drawn], order[turn]
        feature = best if is_settled else order[turn]
        about, candidate, is_complete = tallies.features[feature], candidates[feature], True
        if about.is_plain and (rules.criterion != ENTROPY or node.weight < len(logs)):
            # A rehearsal, in which no gain is enough, shows the losers' gains too.
            bar = best_gain + tolerance if rules.min_gain < math.inf else NO_SPLIT
            rate_bins(
                rules, tallies, about, members, node.weight, mean, logs, bar, tolerance, candidate
            )
        else:
            first, first_missing, end = tally(tallies, feature, members, start, n_slots)
            keys, n_known = tallies.keys[first:end], first_missing - first
            share, own_seed = node.weight / root_weight, seed + 1 + feature
            rate(rules, search, keys, n_known, candidate, node.weight, share, tolerance, own_seed)
            is_complete = first_missing == end
            if rules.tries_is_missing and n_known and not is_complete:
                try_is_missing(rules, search, keys, n_known, candidate, node.weight, tolerance)
        if is_settled:
            break
        # A split without gain lets later ones find an interaction, as in exclusive or. It is
        # of no use when it sorts only some of the rows.
        is_useful = candidate.gain > tolerance or (rules.splits_without_gain and is_complete)
        if candidate.gain > best_gain + tolerance and is_useful:
            best, best_gain = feature, candidate.gain
        turn += 1
        is_perfect = rules.criterion == SQUARED_ERROR and best_gain >= node.risk - tolerance
        is_settled = turn == len(order) or is_perfect or (turn >= rules.max_features and best >= 0)
        if is_settled and rules.by_gain_ratio:
            best = best_by_ratio(candidates, node.weight)
        if is_settled and (
            best < 0 or candidates[best].gain + tolerance < rules.min_gain * root_weight
        ):
            return False
    _write_split(rules, tallies, search, draft, node, members, start, best)
    return True


@subkernel
def _write_split(
    rules: Rules, tallies: Tallies, search: Search, draft: Draft, node: Any, members: Records,
    start: int, feature: int,
) -> None:  # fmt: skip
    chosen = search.candidates[feature]
    node.gain, node.n_children, node.fallback = max(chosen.gain, 0.0), 2, chosen.missing_branch
    if rules.multiway:
        node.fallback = SPREAD
    if not chosen.is_category:
        add_threshold_test(draft, node, feature, chosen.code_below, chosen.code_above, 0)
        return
    lookups = draft.tree.lookups[draft.progress[0].n_lookups :]
    sets = search.subsets
    if rules.multiway:
        n_slots = len(sets.direction)
        count = write_branches(rules, tallies, node, feature, members, start, n_slots, lookups)
    else:
        count = chosen.n_present
        if node.fallback != UNDECIDED:
            count, node.fallback = count - 1, node.fallback ^ sets.sides[0]
        for category in range(count):
            lookups[category].code = tallies.keys[sets.starts[category]] >> CODE_SHIFT
            lookups[category].branch = sets.sides[category] ^ sets.sides[0]
    add_test(draft, node, feature, count)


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
        elif tallies.features[feature].is_score:
            agreements[feature] = 0.0
            continue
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
                add_threshold_test(
                    draft,
                    node,
                    feature,
                    keys[last] >> CODE_SHIFT,
                    keys[last + 1] >> CODE_SHIFT,
                    branch,
                )
        agreements[feature] = 0.0 if is_winner else agreement
