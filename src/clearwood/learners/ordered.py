"""Ordered categories are learned as their ranks, and stored in the model as categories again.

So no grower, export or explanation needs to know about order.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.data.file_columns import FileColumn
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
    """The same rows, with each ordered feature a number, and each Enum's labels those it uses."""
    schema = dataset.schema
    if not any(column.is_ordered or column.stand_ins for column in schema.features):
        return dataset
    columns, features = zip(*map(_as_learned, schema.features, dataset.features), strict=True)
    return replace(dataset, schema=replace(schema, features=columns), features=features)


def _as_learned(column: Column, values: Any) -> tuple[Column, Any]:
    if column.is_ordered:  # its codes already are its ranks
        ranks = replace(column, kind=Kind.NUMBER, labels=(), is_ordered=False)
        return replace(ranks, rank_names=column.labels), values
    if not column.stand_ins:
        return column, values
    used, codes = np.unique(column.stand_ins, return_inverse=True)
    column = replace(column, labels=tuple(column.labels[code] for code in used), stand_ins=())
    if isinstance(values, FileColumn):
        return column, FileColumn(values.stored, column, values.rows, values.batch_size)
    return column, np.append(codes, np.nan)[np.nan_to_num(values, nan=-1).astype(np.int64)]


def as_categories(ensemble: Ensemble, schema: Schema) -> Ensemble:
    """A model of `as_ranks(dataset)` as one of the dataset itself, whose schema is `schema`."""
    n_ranks = np.array([len(column.labels) * column.is_ordered for column in schema.features])
    n_standing = {
        feature: np.unique(column.stand_ins, return_counts=True)[1]
        for feature, column in enumerate(schema.features)
        if column.stand_ins
    }
    if not (n_ranks.any() or n_standing):
        return ensemble
    trees = (_with_lookups(_with_unused(tree, n_standing), n_ranks) for tree in ensemble.trees)
    return replace(ensemble, schema=schema, trees=tuple(trees))


def _with_unused(tree: Tree, n_standing: dict[int, Ints]) -> Tree:
    """Each lookup of an Enum's label becomes one for every label that it stands in for."""
    if not n_standing:
        return tree
    tests = copied(tree.tests)
    owners = np.repeat(np.arange(len(tests)), tests["n_lookups"])
    features, firsts = tests["feature"][owners], tree.lookups["code"].astype(np.int64)
    counts = np.ones(len(owners), np.int64)
    for feature, runs in n_standing.items():
        codes = firsts[is_own := features == feature]
        firsts[is_own], counts[is_own] = starts_of(runs)[codes], runs[codes]
    lookups = np.repeat(tree.lookups, counts)
    lookups["code"] = concatenated_ranges(firsts, counts)
    tests["n_lookups"] = np.bincount(owners, counts, len(tests))
    tests["first_lookup"] = starts_of(tests["n_lookups"])
    return tree._replace(tests=tests, lookups=lookups)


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
