"""Turning thresholds into lookups, in a tree that was grown on a number for each category."""

import numpy as np

from clearwood.ensemble.tree import LOOKUP, Tree, copied, parents_of
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.ranges import concatenated_ranges, starts_of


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
