"""Trees that were grown on a score for each category, turned into trees on the categories."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.categories.lookups import bounds_at, with_lookups
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import Tree, copied
from clearwood.features.category_scores import CategoryScores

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
