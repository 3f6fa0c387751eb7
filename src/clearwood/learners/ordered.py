"""Ordered categories are learned as their ranks, and stored in the model as categories again.

So no grower, export or explanation needs to know about order.
"""

from dataclasses import replace

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.data.schema import Column, Kind, Schema
from clearwood.runtime.kernel import Ints
from clearwood.tree.structure import (
    LOOKUP,
    Ensemble,
    Tree,
    concatenated_ranges,
    copied,
    parents_of,
    starts_of,
)


def as_ranks(dataset: Dataset) -> Dataset:
    """The same rows, with each ordered feature a number. Its codes already are its ranks."""
    schema = dataset.schema
    if not any(column.is_ordered for column in schema.features):
        return dataset
    return replace(dataset, schema=replace(schema, features=tuple(map(_ranked, schema.features))))


def _ranked(column: Column) -> Column:
    if not column.is_ordered:
        return column
    return Column(column.name, Kind.NUMBER, had_missing=column.had_missing)


def as_categories(ensemble: Ensemble, schema: Schema) -> Ensemble:
    """A model of `as_ranks(dataset)` as one of the dataset itself, whose schema is `schema`."""
    n_ranks = np.array([len(column.labels) * column.is_ordered for column in schema.features])
    if not n_ranks.any():
        return ensemble
    trees = tuple(_with_lookups(tree, n_ranks) for tree in ensemble.trees)
    return replace(ensemble, schema=schema, trees=trees)


def _with_lookups(tree: Tree, n_ranks: Ints) -> Tree:
    """Each threshold on a rank becomes a lookup for every label that can reach it, seen or not."""
    tests = copied(tree.tests)
    is_ranked = n_ranks[tests["feature"]] > 0
    if not is_ranked.any():
        return tree
    chosen = np.flatnonzero(is_ranked)
    firsts, ends = _ranks_reaching(tree, chosen, n_ranks)
    tests["n_lookups"][chosen] = ends - firsts
    tests["first_lookup"] = starts_of(tests["n_lookups"])

    added = np.zeros((ends - firsts).sum(), LOOKUP)
    owners = np.repeat(chosen, ends - firsts)
    added["code"] = concatenated_ranges(firsts, ends - firsts)
    added["branch"] = tests["low_branch"][owners] ^ (added["code"] > tests["threshold"][owners])
    tests["threshold"][chosen], tests["low_branch"][chosen] = 0.0, 0

    is_added = np.repeat(is_ranked, tests["n_lookups"])
    lookups = np.zeros(len(is_added), LOOKUP)
    lookups[is_added] = added
    lookups[~is_added] = tree.lookups
    return tree._replace(tests=tests, lookups=lookups)


def _ranks_reaching(tree: Tree, chosen: Ints, n_ranks: Ints) -> tuple[Ints, Ints]:
    """For each chosen test, the start and end of the ranks that the splits above let through."""
    nodes, tests, parents = tree.nodes, tree.tests, parents_of(tree)
    node_of = np.empty(len(tests), np.int64)
    owned = concatenated_ranges(nodes["first_test"], nodes["n_tests"])
    node_of[owned] = np.repeat(np.arange(len(nodes)), nodes["n_tests"])

    features, below = tests["feature"][chosen], node_of[chosen]
    firsts, ends = np.zeros(len(chosen)), n_ranks[features].astype(np.float64)
    while below.any():
        above = parents[below]
        splits = nodes["first_test"][above]
        narrows = (below > 0) & (tests["feature"][splits] == features)
        is_low = below == nodes["first_child"][above]
        cuts = np.floor(tests["threshold"][splits]) + 1
        ends = np.where(narrows & is_low, np.minimum(ends, cuts), ends)
        firsts = np.where(narrows & ~is_low, np.maximum(firsts, cuts), firsts)
        below = above
    return firsts.astype(np.int64), ends.astype(np.int64)
