"""Rating one feature at a node, by the rules of the learner at work."""

from typing import Any

from clearwood.runtime.kernel import Floats, Ints, Records, subkernel
from clearwood.trees.growth.rules import Rules
from clearwood.trees.growth.workspace import Search, Tallies
from clearwood.trees.splits.bin_cuts import Bins, best_cut_by_entropy, best_cut_by_mean, fill_bins
from clearwood.trees.splits.criteria import ENTROPY, TWO_CLASS_GINI, x_log_x
from clearwood.trees.splits.entries import CODE_SHIFT, POSITION, totals
from clearwood.trees.splits.gain_ratio import TOLERANCE, minimum_side, penalised, split_information
from clearwood.trees.splits.random_cuts import draw_sides
from clearwood.trees.splits.scans import NO_SPLIT, Limits, best_cut, multiway_gain
from clearwood.trees.splits.subsets import best_subset, find_categories

# Gains closer than this share of the node's weight (or squared error) differ by rounding alone.
TIE = 1e-11
UNDECIDED = -2  # a candidate's branch for missing values


@subkernel
def rate(
    rules: Rules,
    search: Search,
    all_keys: Ints,
    n_known: int,
    candidate: Any,
    node_weight: float,
    share_of_root: float,
    tolerance: float,
    seed: int,
) -> None:
    """Fill in the candidate. A set of categories is left in `search.subsets`."""
    scan, sets = search.scan, search.subsets
    candidate.gain, candidate.missing_branch = NO_SPLIT, UNDECIDED
    keys = all_keys if rules.learns_missing else all_keys[:n_known]
    if len(keys) < 2 or keys[0] >> CODE_SHIFT == keys[len(keys) - 1] >> CODE_SHIFT:
        return
    weight, amount = node_weight, 0.0  # amounts that are summed are centred on the node's mean
    if len(keys) < len(all_keys):
        _, weight, amount = totals(keys, scan.entries)
    least = rules.min_leaf_weight
    if rules.by_gain_ratio and not candidate.is_category:
        least = minimum_side(weight, len(sets.direction), least)
    least = least - TOLERANCE if rules.multiway else least * (1 - TIE)  # weights carry rounding
    limits, places_missing = Limits(rules.min_leaf_rows, least, tolerance), n_known < len(keys)

    logs, branch_terms = scan.criterion.whole_x_log_x, 0.0
    if rules.cuts_at_random:
        candidate.n_present, low = draw_sides(sets, keys, n_known, candidate.is_category != 0, seed)
        candidate.code_below, candidate.code_above = low, low + 1
        candidate.gain = best_cut(scan, sets.arranged[: len(keys)], weight, amount, limits)[0]
        if places_missing:
            candidate.missing_branch = sets.sides[(candidate.n_present - 1) * candidate.is_category]
    elif not candidate.is_category:
        candidate.gain, last_low, n_cuts = best_cut(scan, keys, weight, amount, limits)
        _note_cut(candidate, keys, last_low)
        if places_missing:
            _try_missing_first(search, keys, n_known, candidate, weight, limits)
        if rules.by_gain_ratio:
            candidate.gain = penalised(candidate.gain, n_cuts, node_weight)
            low_weight = totals(keys[: last_low + 1], scan.entries)[1]
            branch_terms = x_log_x(low_weight, logs) + x_log_x(weight - low_weight, logs)
    elif rules.multiway:
        gain, branch_terms, n_branches, n_large = multiway_gain(scan, keys, least)
        if n_large >= (2 if rules.by_gain_ratio else n_branches):
            candidate.gain = gain
    else:
        candidate.gain, candidate.n_present = best_subset(scan, sets, keys, limits, share_of_root)
        if places_missing:  # it took part as the last category
            candidate.missing_branch = sets.sides[candidate.n_present - 1]
    if rules.by_gain_ratio:
        candidate.split_information = split_information(branch_terms, weight, node_weight, logs)


@subkernel
def try_is_missing(
    rules: Rules, search: Search, keys: Ints, n_known: int, candidate: Any, weight: float,
    tolerance: float,
) -> None:  # fmt: skip
    """Replace a candidate that was rated on the known values, if parting them from the missing
    ones gains more."""
    sets = search.subsets
    for index in range(len(keys)):
        sets.arranged[index] = int(index >= n_known) << CODE_SHIFT | keys[index] & POSITION
    limits = Limits(rules.min_leaf_rows, rules.min_leaf_weight * (1 - TIE), tolerance)
    gain = best_cut(search.scan, sets.arranged[: len(keys)], weight, 0.0, limits)[0]
    if gain <= max(candidate.gain, 0.0) + tolerance:
        return
    candidate.gain, candidate.missing_branch = gain, 1
    _note_cut(candidate, keys, n_known - 1)
    if candidate.is_category:
        candidate.n_present = find_categories(sets, keys)
        for category in range(candidate.n_present):
            sets.sides[category] = sets.starts[category] >= n_known


@subkernel
def rate_bins(
    rules: Rules,
    tallies: Tallies,
    about: Any,
    members: Records,
    weight: float,
    mean: float,
    logs: Floats,
    bar: float,
    tolerance: float,
    candidate: Any,
) -> None:
    """`rate` for a plain feature. It finds no split unless one gains more than `bar`."""
    bins = Bins(tallies.cells, tallies.used_cells, tallies.keys)
    fill_bins(bins, tallies.columns.narrow[about.place], members, tallies.entries)
    if rules.criterion == ENTROPY:
        second = int(weight * (1 - mean) + 0.5)  # `mean` is the first class's share
        low = best_cut_by_entropy(bins, int(weight), second, logs, bar, tolerance, candidate)
    else:
        scale = weight * (1 + (rules.criterion == TWO_CLASS_GINI))
        low = best_cut_by_mean(bins, weight, scale, bar, tolerance, candidate)
    candidate.missing_branch = int(2 * low - weight < -TIE * weight)


@subkernel
def _note_cut(candidate: Any, keys: Ints, last_low: int) -> None:
    candidate.code_below = keys[last_low] >> CODE_SHIFT
    candidate.code_above = keys[last_low + 1] >> CODE_SHIFT


@subkernel
def _try_missing_first(
    search: Search, keys: Ints, n_known: int, candidate: Any, weight: float, limits: Limits
) -> None:
    """The candidate has missing values as the highest. See if they do better as the lowest."""
    arranged, n_missing = search.subsets.arranged[: len(keys)], len(keys) - n_known
    for index in range(len(keys)):
        arranged[index] = keys[index - n_missing]  # a negative index counts from the end
    gain, last_low, _ = best_cut(search.scan, arranged, weight, 0.0, limits)
    candidate.missing_branch = 1
    if gain > candidate.gain + limits.tolerance and last_low >= n_missing:
        candidate.gain, candidate.missing_branch = gain, 0
        _note_cut(candidate, arranged, last_low)
