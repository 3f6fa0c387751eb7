"""Trees that were grown on a score or a rank for each category, turned into trees on the
categories. So no export or explanation needs to know about scores or order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import LOOKUP, Tree, copied, parents_of
from clearwood.features.target_encoding import CategoryScores
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.ranges import concatenated_ranges, starts_of

_MOST_LOOKUPS = 2_000_000  # in a model that lists every category at every split


def on_categories(
    ensemble: Ensemble, schema: Schema, scores: Mapping[int, CategoryScores]
) -> Ensemble:
    """`scores` is by the ensemble's features. A split lists the categories that can reach it or,
    if the model would be too large, about as many of the commonest as it has rows."""
    if not scores:
        return ensemble
    lengths = np.zeros(len(ensemble.schema.features))
    lengths[list(scores)] = [len(each.values) for each in scores.values()]
    is_large = sum(lengths[tree.tests["feature"]].sum() for tree in ensemble.trees) > _MOST_LOOKUPS
    n_rows = float(next(iter(scores.values())).sizes.sum()) if is_large else np.inf
    trees = tuple(_on_codes(tree, scores, n_rows) for tree in ensemble.trees)
    return replace(ensemble, schema=schema, trees=trees)


def _on_codes(tree: Tree, scores: Mapping[int, CategoryScores], n_rows: float) -> Tree:
    nodes = copied(tree.nodes)
    tests = copied(tree.tests)
    splits = np.flatnonzero(nodes["n_children"] > 0)
    splits = splits[np.isin(tests["feature"][nodes["first_test"][splits]], list(scores))]
    indices = nodes["first_test"][splits].astype(np.int64)
    features = tests["feature"][indices]
    thresholds = tests["threshold"][indices]
    bounds = bounds_at(tree, indices)
    most = nodes["weight"][splits] / nodes["weight"][0] * n_rows

    listed = []
    for feature in np.unique(features):
        own = scores[feature]
        mine = np.flatnonzero(features == feature)
        places, codes = own.listed(bounds[:, mine], thresholds[mine], most[mine])
        listed.append((indices[mine][places], codes, own.values[codes]))
        nodes["fallback"][splits[mine]] = own.values[-1] > thresholds[mine]
        tests["feature"][indices[mine]] = own.source
    if not listed:
        return tree
    owners, codes, numbers = map(np.concatenate, zip(*listed, strict=True))
    return with_lookups(tree._replace(nodes=nodes, tests=tests), owners, codes, numbers)


def as_categories(ensemble: Ensemble, schema: Schema) -> Ensemble:
    """A model of `as_ranks(dataset)` as one of the dataset itself, whose schema is `schema`."""
    n_ranks = np.array([len(column.labels) * column.is_ordered for column in schema.features])
    n_standing = {
        feature: np.unique(column.stand_ins, return_counts=True)[1]
        for feature, column in enumerate(schema.inputs)
        if column.stand_ins
    }
    if not (n_ranks.any() or n_standing):
        return ensemble
    trees = (_on_labels(_with_unused(tree, n_standing), n_ranks) for tree in ensemble.trees)
    return replace(ensemble, schema=schema, trees=tuple(trees))


def _with_unused(tree: Tree, n_standing: dict[int, Ints]) -> Tree:
    """Each lookup of an Enum's label becomes one for every label that it stands in for."""
    if not n_standing:
        return tree
    tests = copied(tree.tests)
    owners = np.repeat(np.arange(len(tests)), tests["n_lookups"])
    features = tests["feature"][owners]
    firsts = tree.lookups["code"].astype(np.int64)
    counts = np.ones(len(owners), np.int64)
    for feature, runs in n_standing.items():
        codes = firsts[is_own := features == feature]
        firsts[is_own] = starts_of(runs)[codes]
        counts[is_own] = runs[codes]
    lookups = np.repeat(tree.lookups, counts)
    lookups["code"] = concatenated_ranges(firsts, counts)
    tests["n_lookups"] = np.bincount(owners, counts, len(tests))
    tests["first_lookup"] = starts_of(tests["n_lookups"])
    return tree._replace(tests=tests, lookups=lookups)


def _on_labels(tree: Tree, n_ranks: Ints) -> Tree:
    """Each threshold on a rank becomes a lookup for every label that can reach it, seen or not."""
    n_labels = n_ranks[tree.tests["feature"]]
    chosen = np.flatnonzero(n_labels)
    if not len(chosen):
        return tree
    firsts, ends = (np.floor(bounds_at(tree, chosen)) + 1).clip(0, n_labels[chosen]).astype(int)
    codes = concatenated_ranges(firsts, ends - firsts)
    return with_lookups(tree, np.repeat(chosen, ends - firsts), codes, codes)


def bounds_at(tree: Tree, chosen: Ints) -> Floats:
    """(2, chosen tests): of each test's feature, the splits above it let through the values above
    the first bound, up to the second."""
    nodes = tree.nodes
    tests = tree.tests
    parents = parents_of(tree)
    node_of = np.empty(len(tests), np.int64)
    owned = concatenated_ranges(nodes["first_test"], nodes["n_tests"])
    node_of[owned] = np.repeat(np.arange(len(nodes)), nodes["n_tests"])

    features = tests["feature"][chosen]
    below = node_of[chosen]
    lowest, highest = np.full(len(chosen), -np.inf), np.full(len(chosen), np.inf)
    while below.any():
        above = parents[below]
        splits = nodes["first_test"][above]
        narrows = (below > 0) & (tests["feature"][splits] == features)
        is_low = below == nodes["first_child"][above]
        thresholds = tests["threshold"][splits]
        highest = np.where(narrows & is_low, np.minimum(highest, thresholds), highest)
        lowest = np.where(narrows & ~is_low, np.maximum(lowest, thresholds), lowest)
        below = above
    return np.array([lowest, highest])


def with_lookups(tree: Tree, owners: Ints, codes: Ints, numbers: Floats | Ints) -> Tree:
    """Each test in `owners` lists the category in `codes`, under the branch that its threshold
    gives the category's number. A pair of test and category may be given more than once."""
    tests = copied(tree.tests)
    keys, firsts = np.unique(owners << 32 | codes, return_index=True)
    owners = keys >> 32
    added = np.zeros(len(keys), LOOKUP)
    added["code"] = codes[firsts]
    added["branch"] = tests["low_branch"][owners] ^ (numbers[firsts] > tests["threshold"][owners])

    n_added = np.bincount(owners, minlength=len(tests))
    is_changed = n_added > 0
    tests["threshold"][is_changed] = 0.0
    tests["low_branch"][is_changed] = 0
    tests["n_lookups"] += n_added
    tests["first_lookup"] = starts_of(tests["n_lookups"])

    is_added = np.repeat(is_changed, tests["n_lookups"])
    lookups = np.zeros(len(is_added), LOOKUP)
    lookups[is_added] = added
    lookups[~is_added] = tree.lookups
    return tree._replace(tests=tests, lookups=lookups)
