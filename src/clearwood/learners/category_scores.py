"""Trees that were grown on a score for each category, turned into trees on the categories."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clearwood.data.schema import Schema
from clearwood.learners.lookups import bounds_at, with_lookups
from clearwood.runtime.kernel import Floats, Ints
from clearwood.tree.structure import Ensemble, Tree, concatenated_ranges, copied

_FEWEST_LISTED = 32
_MOST_LOOKUPS = 2_000_000  # in a model that lists every category at every split


@dataclass(frozen=True)
class CategoryScores:
    source: int  # the position of the column of categories
    values: Floats  # for each category, and last for a missing value
    sizes: Ints  # their rows

    @cached_property
    def _tiers(self) -> list[tuple[Ints, Floats]]:
        """The commonest categories, then twice as many, up to all: by score, with their scores."""
        by_size, count = np.argsort(-self.sizes[:-1], kind="stable"), _FEWEST_LISTED
        tiers: list[tuple[Ints, Floats]] = []
        while not tiers or len(tiers[-1][0]) < len(by_size):
            codes = by_size[:count][np.argsort(self.values[by_size[:count]], kind="stable")]
            tiers.append((codes, self.values[codes]))
            count *= 2
        return tiers

    def listed(self, bounds: Floats, thresholds: Floats, most: Floats) -> tuple[Ints, Ints]:
        """For some splits, pairs of a split and a category to list there: at `most` so many of the
        commonest whose scores are within its bounds, and the two nearest its threshold."""
        codes, scores = self._tiers[-1]
        nearest = scores.searchsorted(thresholds, "right")[:, None] + (-1, 0)
        splits = [np.repeat(np.arange(len(most)), 2)]
        found = [codes[nearest.ravel().clip(0, len(codes) - 1)]]
        pending = np.arange(len(most))
        for codes, scores in reversed(self._tiers):
            starts, ends = scores.searchsorted(bounds[:, pending], "right")
            fits = ends - starts <= np.maximum(most[pending], _FEWEST_LISTED)
            splits.append(np.repeat(pending[fits], (ends - starts)[fits]))
            found.append(codes[concatenated_ranges(starts[fits], (ends - starts)[fits])])
            pending = pending[~fits]
        return np.concatenate(splits), np.concatenate(found)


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
    nodes, tests = copied(tree.nodes), copied(tree.tests)
    splits = np.flatnonzero(nodes["n_children"] > 0)
    splits = splits[np.isin(tests["feature"][nodes["first_test"][splits]], list(scores))]
    indices = nodes["first_test"][splits].astype(np.int64)
    features, thresholds = tests["feature"][indices], tests["threshold"][indices]
    bounds, most = bounds_at(tree, indices), nodes["weight"][splits] / nodes["weight"][0] * n_rows

    listed = []
    for feature in np.unique(features):
        own, mine = scores[feature], np.flatnonzero(features == feature)
        places, codes = own.listed(bounds[:, mine], thresholds[mine], most[mine])
        listed.append((indices[mine][places], codes, own.values[codes]))
        nodes["fallback"][splits[mine]] = own.values[-1] > thresholds[mine]
        tests["feature"][indices[mine]] = own.source
    if not listed:
        return tree
    owners, codes, numbers = map(np.concatenate, zip(*listed, strict=True))
    return with_lookups(tree._replace(nodes=nodes, tests=tests), owners, codes, numbers)
