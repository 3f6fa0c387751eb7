"""Choosing a node's split and its surrogates, and writing them into the tree."""

from clearwood.ensemble.tree import SPREAD
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Records, subkernel
from clearwood.trees.growth.buffers import add_test, add_threshold_test
from clearwood.trees.growth.candidates import UNDECIDED, find_split, find_split_fast, try_is_missing
from clearwood.trees.growth.rules import Stop
from clearwood.trees.growth.workspace import ActiveNode, Workspace, sort_by_feature
from clearwood.trees.impurity import ENTROPY, SQUARED_ERROR, TIE_TOLERANCE
from clearwood.trees.splits.entries import CODE_SHIFT, run_end, totals
from clearwood.trees.splits.gain_ratio import best_by_ratio
from clearwood.trees.splits.scans import NO_SPLIT
from clearwood.trees.splits.surrogates import MIN_ROWS, category_agreement, threshold_agreement

# The textbooks give each category a branch at every node, and send a missing value down them all.
# Both cost the square of a table's size if its categories grow with it.
_MOST_TEXTBOOK_BRANCHES = 1000


@subkernel
def choose_split(work: Workspace, active: ActiveNode) -> Stop:
    """Write the best split as the node's first test, or else say why none is made."""
    rules, sorter, search, _ = work
    node, tolerance = active.node, active.tolerance
    order = search.feature_order
    candidates = search.candidates
    n_classes = len(search.subsets.direction)
    best, best_gain = -1, NO_SPLIT
    n_tried = 0
    has_candidate = is_chosen = False
    # Only the latest feature's sets of categories are kept, so a last pass finds the winner's
    # again. It shares this loop, because a second call of the search would be compiled twice.
    while not is_chosen or (candidates[best].is_category and not rules.multiway):
        if not is_chosen and rules.max_features < len(order):
            drawn = n_tried + int(uniform(active.seed, n_tried) * (len(order) - n_tried))
            order[n_tried], order[drawn] = order[drawn], order[n_tried]
        feature = best if is_chosen else order[n_tried]
        info, candidate = sorter.features[feature], candidates[feature]
        is_complete = True
        if info.has_fast_path and (
            rules.criterion != ENTROPY or node.weight < len(search.scan.logs)
        ):
            to_beat = NO_SPLIT if rules.is_dry_run else best_gain + tolerance
            find_split_fast(work, info.place, active, to_beat, candidate)
        else:
            first, first_missing, end = sort_by_feature(sorter, feature, active, n_classes)
            keys = sorter.keys[first:end]
            n_known = first_missing - first
            is_complete = first_missing == end
            find_split(work, keys, n_known, candidate, active, feature)
            if rules.tries_is_missing and n_known and not is_complete:
                try_is_missing(work, keys, n_known, candidate, active)
        if is_chosen:
            break

        n_tried += 1
        has_candidate |= candidate.gain > NO_SPLIT
        # A split without gain lets later ones find an interaction, as in exclusive or. It is
        # of no use when it sorts only some of the rows.
        is_useful = candidate.gain > tolerance or (rules.splits_without_gain and is_complete)
        if candidate.gain > best_gain + tolerance and is_useful:
            best, best_gain = feature, candidate.gain
        is_perfect = rules.criterion == SQUARED_ERROR and best_gain >= node.risk - tolerance
        has_drawn_enough = n_tried >= rules.max_features and best >= 0
        is_chosen = n_tried == len(order) or is_perfect or has_drawn_enough
        if is_chosen:
            if rules.by_gain_ratio:
                best = best_by_ratio(candidates, node.weight, rules.follows_j48)
            if best < 0:
                return Stop.NO_GAIN if has_candidate else Stop.NO_CANDIDATE
            if candidates[best].gain + tolerance < rules.min_gain * active.root_weight:
                return Stop.SMALL_GAIN if candidates[best].gain > tolerance else Stop.NO_GAIN
    if not rules.is_dry_run:
        _write_split(work, active, best)
    return Stop.NONE


@subkernel
def _write_split(work: Workspace, active: ActiveNode, feature: int) -> None:
    rules, sorter, search, buffers = work
    node = active.node
    chosen = search.candidates[feature]
    node.gain = max(chosen.gain, 0.0)
    node.n_children = 2
    node.fallback = SPREAD if rules.multiway else chosen.missing_branch
    if not chosen.is_category:
        add_threshold_test(buffers, node, feature, chosen.code_below, chosen.code_above, 0)
        return
    lookups = buffers.tree.lookups[buffers.progress[0].n_lookups :]
    subsets = search.subsets
    if rules.multiway:
        count = _write_multiway(work, active, feature, lookups)
    else:
        # The sides are swapped, if need be, so that the first category takes the first branch.
        swap = subsets.sides[0]
        count = chosen.n_present
        if node.fallback != UNDECIDED:  # Missing values took part as the last category.
            count -= 1
            node.fallback ^= swap
        for category in range(count):
            lookups[category].code = sorter.keys[subsets.starts[category]] >> CODE_SHIFT
            lookups[category].branch = subsets.sides[category] ^ swap
    add_test(buffers, node, feature, count)


@subkernel
def _write_multiway(work: Workspace, active: ActiveNode, feature: int, lookups: Records) -> int:
    """Give each category a branch, and return the number of lookups. Of very many categories, only
    those at the node get one, and a last branch takes all other values."""
    rules, sorter, search, _ = work
    node = active.node
    n_codes = int(sorter.features[feature].n_codes)
    node.n_children = n_codes
    if n_codes <= _MOST_TEXTBOOK_BRANCHES:
        for code in range(n_codes):
            lookups[code].code = lookups[code].branch = code
        return n_codes

    n_classes = len(search.subsets.direction)
    first, first_missing, end = sort_by_feature(sorter, feature, active, n_classes)
    count = 0
    while first < first_missing:
        lookups[count].code, lookups[count].branch = sorter.keys[first] >> CODE_SHIFT, count
        first = run_end(sorter.keys[:first_missing], first)
        count += 1
    missing_weight = totals(sorter.keys[first_missing:end], sorter.entries)[1]
    if 0 < missing_weight < rules.min_leaf_weight and not rules.follows_j48:
        node.n_children = count  # They are too few for a branch of their own, and cheap to spread.
    else:
        node.n_children = count + 1
        node.fallback = count
    return count


@subkernel
def choose_surrogates(
    work: Workspace, active: ActiveNode, routed_weight: float, routed_lead: float
) -> None:
    """Add the features that imitate the split better than the heavier branch does, best first.

    The entries must say which way the split sent each sample, and the last two arguments are their
    totals.
    """
    rules, sorter, search, buffers = work
    if len(active.samples) < 2 * MIN_ROWS and not rules.rpart_surrogates:
        return
    node = active.node
    entries = sorter.entries
    agreements = search.agreements
    n_features = len(agreements)
    tolerance = TIE_TOLERANCE * node.weight
    split_feature = buffers.tree.tests[node.first_test].feature
    # The first passes score every feature. The rest each find a winner's test again, to write it.
    for step in range(n_features + rules.n_surrogates):
        feature = step
        is_winner = step >= n_features
        if is_winner:
            feature = -1
            to_beat = (routed_weight + abs(routed_lead)) / 2  # the heavier branch's weight
            for other in range(n_features):
                if other != split_feature and agreements[other] > to_beat + tolerance:
                    feature, to_beat = other, agreements[other]
            if feature < 0:
                return
        elif sorter.features[feature].is_score:
            agreements[feature] = 0.0
            continue
        first, first_missing, end = sort_by_feature(sorter, feature, active, 1)
        keys = sorter.keys[first:first_missing]
        _, missing_weight, missing_lead = totals(sorter.keys[first_missing:end], entries)
        weight, lead = routed_weight - missing_weight, routed_lead - missing_lead
        if sorter.features[feature].is_category:
            lookups = buffers.tree.lookups[buffers.progress[0].n_lookups :]
            agreement, count = category_agreement(
                keys, entries, lead, tolerance, rules.rpart_surrogates, lookups
            )
            if is_winner:
                add_test(buffers, node, feature, count)
        else:
            agreement, last, low_branch = threshold_agreement(
                keys, entries, weight, lead, tolerance
            )
            if is_winner:
                below, above = keys[last] >> CODE_SHIFT, keys[last + 1] >> CODE_SHIFT
                add_threshold_test(buffers, node, feature, below, above, low_branch)
        agreements[feature] = 0.0 if is_winner else agreement
