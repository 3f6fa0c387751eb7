"""Trees that were grown on the ranks of ordered categories, turned into trees on the categories.

So no export or explanation needs to know about order.
"""

from dataclasses import replace

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.categories.lookups import bounds_at, with_lookups
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import Tree, copied
from clearwood.runtime.kernel import Ints
from clearwood.runtime.ranges import concatenated_ranges, starts_of


def as_categories(ensemble: Ensemble, schema: Schema) -> Ensemble:
    """A model of `as_ranks(dataset)` as one of the dataset itself, whose schema is `schema`."""
    n_ranks = np.array([len(column.labels) * column.is_ordered for column in schema.inputs])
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
