"""Ordered categories are learned as their ranks, and stored in the model as categories again.

So no grower, export or explanation needs to know about order.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.data.file_columns import FileColumn
from clearwood.data.schema import Column, Kind, Schema
from clearwood.learners.lookups import bounds_at, with_lookups
from clearwood.runtime.kernel import Ints
from clearwood.tree.structure import Ensemble, Tree, concatenated_ranges, copied, starts_of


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
    trees = (_on_labels(_with_unused(tree, n_standing), n_ranks) for tree in ensemble.trees)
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


def _on_labels(tree: Tree, n_ranks: Ints) -> Tree:
    """Each threshold on a rank becomes a lookup for every label that can reach it, seen or not."""
    n_labels = n_ranks[tree.tests["feature"]]
    chosen = np.flatnonzero(n_labels)
    if not len(chosen):
        return tree
    firsts, ends = (np.floor(bounds_at(tree, chosen)) + 1).clip(0, n_labels[chosen]).astype(int)
    codes = concatenated_ranges(firsts, ends - firsts)
    return with_lookups(tree, np.repeat(chosen, ends - firsts), codes, codes)
