"""The cuts that an optimal tree may use. Each is a set of one feature's bins: its low side."""

from typing import NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree
from clearwood.features.bin_edges import bin_edges, value_counts
from clearwood.features.codes import Codes
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.table.column import Kind

MOST_CATEGORIES_IN_FULL = 5  # of which every set is tried, a missing value being one
_MOST_CATEGORY_BINS = 16


class FeatureCuts(NamedTuple):
    feature: int
    bins: Ints  # of each row
    is_low: Flags  # (cuts, bins)


def has_every_cut(codes: Codes, max_bins: int) -> bool:
    """Whether each way to split each feature is among the cuts, so that none need be picked."""
    most = np.where(codes.is_category, MOST_CATEGORIES_IN_FULL - 1, max_bins)
    return bool((codes.n_codes <= most).all())


def feature_cuts(
    dataset: Dataset, codes: Codes, rows: Ints, max_bins: int, greedy: Tree | None
) -> list[FeatureCuts]:
    """Of the features that can split these rows. The cuts include the greedy tree's, so that the
    best tree is no worse than it."""
    weights = dataset.weight[rows]
    found = []
    for feature, n_codes in enumerate(codes.n_codes.tolist()):
        own = codes.of(feature)[rows].astype(np.int64)
        if own.min() == own.max():
            continue
        splits = [] if greedy is None else _splits_on(greedy, feature)
        if codes.is_category[feature]:
            sets = [_low_categories(greedy, node, n_codes) for node in splits if greedy]
            bins, is_low = _category_cuts(own, _ordering_target(dataset, rows, own), weights, sets)
        else:
            values = codes.values[codes.first_values[feature] :][:n_codes]
            tests = greedy.tests[greedy.nodes["first_test"][splits]] if greedy else None
            wanted = values.searchsorted([] if tests is None else tests["threshold"], "right") - 1
            bins, is_low = _number_cuts(own, n_codes, weights, max_bins, wanted)
        found.append(FeatureCuts(feature, bins.astype(np.min_scalar_type(bins.max())), is_low))
    return found


def _splits_on(tree: Tree, feature: int) -> list[int]:
    """The nodes that test a feature, from the greatest gain down."""
    nodes = np.flatnonzero(tree.nodes["n_children"])
    nodes = nodes[tree.tests["feature"][tree.nodes["first_test"][nodes]] == feature]
    return list(nodes[np.argsort(-tree.nodes["gain"][nodes], kind="stable")])


def _low_categories(tree: Tree, node: int, n_codes: int) -> Flags:
    """For each category, and last for a missing value, whether it takes a node's first branch."""
    test = tree.tests[tree.nodes[node].first_test]
    lookups = tree.lookups[test.first_lookup :][: test.n_lookups]
    branches = np.full(n_codes + 1, tree.nodes[node].fallback)
    branches[lookups["code"]] = lookups["branch"]
    return np.asarray(branches == 0)


def _number_cuts(
    codes: Ints, missing: int, weights: Floats, max_bins: int, wanted: Ints
) -> tuple[Ints, Flags]:
    """Thresholds after the wanted codes and at quantiles, with missing values on either side."""
    totals = np.bincount(codes, weights, missing + 1)
    present = np.flatnonzero(totals[:missing])
    last_lows = present[:-1]
    if len(present) > max_bins:
        wanted = present[present.searchsorted(wanted, "right") - 1]
        last_lows = wanted[wanted < present[-1]][: max_bins - 1]
        counts = value_counts(present, totals[present].astype(np.float64))
        edges = bin_edges(counts, max_bins - len(last_lows), Kind.NUMBER)[:-1]
        last_lows = np.union1d(last_lows, present[present.searchsorted(edges) - 1])
    n_bins = len(last_lows) + 1
    bins = np.append(last_lows.searchsorted(np.arange(missing)), n_bins)[codes]
    if not totals[missing]:
        return bins, np.tri(n_bins - 1, n_bins, dtype=np.bool_)
    missing_high = np.tri(n_bins, n_bins + 1, dtype=np.bool_)  # the last is "is not missing"
    missing_low = missing_high[-2::-1] | (np.arange(n_bins + 1) == n_bins)
    return bins, np.concatenate([missing_high, missing_low])


def _category_cuts(
    codes: Ints, target: Floats, weights: Floats, wanted: list[Flags]
) -> tuple[Ints, Flags]:
    """Every set of a few categories. Of more: each alone, the cuts through their order by mean
    target, and the wanted sets. Of very many, neighbours in that order share a bin."""
    totals = np.bincount(codes, weights)
    present = np.flatnonzero(totals)
    bin_of = np.zeros(len(totals), np.int64)
    if len(present) <= MOST_CATEGORIES_IN_FULL:
        bin_of[present] = np.arange(len(present))
        numbers = np.arange(1, 2 ** (len(present) - 1))
        gray_codes = numbers ^ (numbers >> 1)  # Each set differs from the last by one category.
        return bin_of[codes], (gray_codes[:, None] >> np.arange(len(present)) & 1).astype(np.bool_)

    means = np.bincount(codes, weights * target)[present] / totals[present]
    present = present[np.argsort(means.round(9), kind="stable")]
    places = np.arange(len(present))
    if len(present) > _MOST_CATEGORY_BINS:
        before = np.cumsum(totals[present]) - totals[present]
        places = (before / totals.sum() * _MOST_CATEGORY_BINS).astype(np.int64)
    kinds = np.column_stack([places, *(each[present] for each in wanted)])
    kinds, bin_of[present] = np.unique(kinds, axis=0, return_inverse=True)
    in_order = np.tri(len(kinds) - 1, len(kinds), dtype=np.bool_)
    alone = np.eye(len(kinds), dtype=np.bool_)[1:-1]
    return bin_of[codes], np.concatenate([in_order, alone, kinds[:, 1:].T.astype(np.bool_)])


def _ordering_target(dataset: Dataset, rows: Ints, categories: Ints) -> Floats:
    """A number from 0 to 1 for each row, by whose mean the categories are ordered: the target, or
    whether the row is of the class in which they differ most."""
    target = dataset.target[rows]
    if not dataset.schema.is_classification:
        return np.asarray((target - target.min()) / (np.ptp(target) or 1))
    weights = dataset.weight[rows]
    totals = np.bincount(categories, weights)

    def spread(is_member: Flags) -> float:
        members = np.bincount(categories, weights * is_member)
        excess = members - totals * (members.sum() / totals.sum())
        return float(np.sum(excess**2 / np.where(totals > 0, totals, 1)))

    classes = np.unique(target)
    chosen = max(classes if len(classes) > 2 else classes[:1], key=lambda at: spread(target == at))
    return np.asarray(target == chosen, np.float64)
