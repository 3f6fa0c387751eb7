"""Target encoding: how default CART, forests and AdaBoost learn from a column of many categories.

The best set of many categories fits noise well, and memorises a category of a few rows. So trees
are grown on a score for each category, its mean target. A training row gets the score that the
other folds give its category, as a new row would. Each threshold then becomes a set of categories.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import fold_numbers
from clearwood.dataset.schema import Recoded, Recoding
from clearwood.runtime.kernel import Floats, Ints, kernel
from clearwood.runtime.ranges import concatenated_ranges, first_above
from clearwood.table.column import Kind

# A column has many categories above the second number, or above the first if they are small.
_FEWEST_CATEGORIES = 10
_MOST_PLAIN_CATEGORIES = 64
_LARGE_CATEGORY = 200  # rows, among which one row's target hardly moves the mean
_N_FOLDS = 10
_MOST_SMOOTHING = 10.0  # rows
_MOST_DIRECTIONS = 3
_POWER_ITERATIONS = 4
_STANDARD_ERRORS_OF_A_REVERSAL = 4.0
_FEWEST_LISTED = 32


@dataclass(frozen=True)
class CategoryScores:
    source: int  # the position of the column of categories
    values: Floats  # for each category, and last for a missing value
    sizes: Ints  # their rows

    @cached_property
    def _tiers(self) -> tuple[Ints, Floats, Ints]:
        """The commonest categories, then twice as many, up to all, each tier by score. Gives their
        codes, their scores, and where each tier starts and the last ends."""
        by_size = np.argsort(-self.sizes[:-1], kind="stable")
        count = _FEWEST_LISTED
        tiers: list[Ints] = []
        while not tiers or len(tiers[-1]) < len(by_size):
            tiers.append(by_size[:count][np.argsort(self.values[by_size[:count]], kind="stable")])
            count *= 2
        codes = np.concatenate(tiers)
        return codes, self.values[codes], np.cumsum([0, *map(len, tiers)])

    def listed(self, bounds: Floats, thresholds: Floats, most: Floats) -> tuple[Ints, Ints]:
        """For some splits, pairs of a split and a category to list there: at `most` so many of the
        commonest whose scores are within its bounds, and the two nearest its threshold."""
        codes, scores, tier_starts = self._tiers
        runs = np.empty((2, 2 * len(most)), np.int64)
        _find_runs(scores, tier_starts, np.ascontiguousarray(bounds), thresholds, most, runs)
        starts, lengths = runs
        splits = np.repeat(np.arange(len(lengths)) >> 1, lengths)
        return splits, codes[concatenated_ranges(starts, lengths)]


@kernel
def _find_runs(
    scores: Floats, tier_starts: Ints, bounds: Floats, thresholds: Floats, most: Floats, runs: Ints
) -> None:
    """For each split, the start and length of its two runs among the tiers."""
    first, end = tier_starts[-2], tier_starts[-1]
    for split in range(len(most)):
        above = first_above(scores, first, end, thresholds[split])
        runs[0, 2 * split] = max(above - 1, first)
        runs[1, 2 * split] = min(above + 1, end) - max(above - 1, first)
        for tier in range(len(tier_starts) - 2, -1, -1):
            start = first_above(scores, tier_starts[tier], tier_starts[tier + 1], bounds[0, split])
            length = first_above(scores, start, tier_starts[tier + 1], bounds[1, split]) - start
            runs[0, 2 * split + 1], runs[1, 2 * split + 1] = start, length
            if length <= max(most[split], _FEWEST_LISTED):
                break


@dataclass(frozen=True)
class TargetEncoding:
    training: Dataset  # with scores in place of those columns, and any further scores at the end
    scores: dict[int, CategoryScores]  # by the feature's position in `training`

    def applied(self, rows: Dataset) -> Dataset:
        """Rows that are not among the training rows, with the same features."""
        features = dict(enumerate(rows.features))
        for position, own in self.scores.items():
            features[position] = own.values[_codes(rows, own.source)]
        return replace(rows, schema=self.training.schema, features=tuple(features.values()))


def target_encoding(dataset: Dataset, seed: int) -> TargetEncoding:
    schema = dataset.schema
    n_rows = dataset.n_rows_in_all
    most = np.clip(n_rows / _LARGE_CATEGORY, _FEWEST_CATEGORIES, _MOST_PLAIN_CATEGORIES)
    chosen = [index for index, each in enumerate(schema.features) if len(each.labels) > most]
    if not chosen:
        return TargetEncoding(dataset, {})
    folds = fold_numbers(dataset, _N_FOLDS, seed)
    features = dict(enumerate(dataset.features))
    recoded = dict(schema.recoded)
    scores = {}
    for index in chosen:
        categories = _Categories(dataset, index)
        found = [categories.scored(each, folds) for each in categories.numeric_targets(seed)]
        if dataset.is_weighted and any(is_reversed for *_, is_reversed in found):
            continue
        for number, (of_category, of_row, _) in enumerate(found):
            position = len(features) if number else index
            source = schema.features[index]
            name = f"score {number + 1} of {source.name}" if number else f"score of {source.name}"
            recoded[position] = Recoded(name, Kind.NUMBER, recoding=Recoding.SCORE, source=source)
            features[position] = of_row
            scores[position] = CategoryScores(index, of_category, categories.sizes)
    encoded = replace(schema, recoded=recoded)
    return TargetEncoding(
        replace(dataset, schema=encoded, features=tuple(features.values())), scores
    )


def _codes(rows: Dataset, feature: int) -> Ints:
    """A missing value is one more category."""
    n_labels = len(rows.schema.features[feature].labels)
    return np.asarray(np.nan_to_num(rows.features[feature][:], nan=n_labels), np.int64)


class _Categories:
    """One column's rows by category. Sums go through `Peers`, so a cluster finds the same."""

    def __init__(self, dataset: Dataset, feature: int) -> None:
        self._dataset = dataset
        self._codes = _codes(dataset, feature)
        self._count = len(dataset.schema.features[feature].labels) + 1
        self._weight = dataset.weight / dataset.mean_weight
        self.sizes = dataset.peers.sum(np.bincount(self._codes, minlength=self._count))
        self._weights = self._sums(1.0, self._codes, self._count)

    def _sums(self, values: Any, groups: Ints, n_groups: int) -> Floats:
        peers = self._dataset.peers
        n_rows = self._dataset.n_rows_in_all
        return peers.totals_by(groups, values * self._weight, n_groups, n_rows)

    def _mean(self, values: Floats) -> float:
        return self._dataset.total(values * self._weight) / self._dataset.n_rows_in_all

    def _means(self, values: Floats) -> Floats:
        return self._sums(values, self._codes, self._count) / np.maximum(self._weights, 1e-300)

    def numeric_targets(self, seed: int) -> list[Floats]:
        """The target itself or, for three classes or more, the numberings of the classes in which
        the categories differ most: the principal components of their class shares."""
        n_classes = self._dataset.schema.n_outputs
        target = self._dataset.target
        if n_classes <= 2:
            return [target]
        classes = target.astype(np.int64)
        shape = (n_classes, min(n_classes - 1, _MOST_DIRECTIONS))
        directions = np.random.default_rng(seed).normal(size=shape)
        for _ in range(_POWER_ITERATIONS):
            for direction in directions.T:
                means = self._means(direction[classes] - self._mean(direction[classes]))
                direction[:] = self._sums(means[self._codes], classes, n_classes)
            directions = np.linalg.qr(directions)[0].round(6)  # the same on every machine
        return list(directions.T[:, classes])

    def scored(self, target: Floats, folds: Ints) -> tuple[Floats, Floats, bool]:
        """Each category's score, each row's by the other folds, and whether those run against the
        target. They do in a table of counts, where a category has one row for each class."""
        overall = self._mean(target)
        errors = target - overall
        means = self._means(errors)
        trust = self._weights / np.maximum(self._weights + self._smoothing(errors, means), 1e-300)
        scores = trust * means

        cells = self._codes * _N_FOLDS + folds
        shape = (self._count, _N_FOLDS)
        weights, sums = (
            self._sums(each, cells, self._count * _N_FOLDS).reshape(shape) for each in (1.0, errors)
        )
        other_weights = weights.sum(axis=1, keepdims=True) - weights
        other_sums = sums.sum(axis=1, keepdims=True) - sums
        by_fold = trust[:, None] * other_sums / np.maximum(other_weights, 1e-300)
        by_fold = np.where(other_weights > 0, by_fold, scores[-1])  # unseen counts as missing
        is_large = (self.sizes >= _LARGE_CATEGORY) & (other_weights > 0).all(axis=1)
        by_fold[is_large] = scores[is_large, None]

        products = by_fold.ravel()[cells] * errors
        products /= self._dataset.peers.max(np.abs(products).max(initial=0)) or 1
        variance = self._mean(products**2 * self._weight) / self._dataset.n_rows_in_all
        is_reversed = self._mean(products) < -_STANDARD_ERRORS_OF_A_REVERSAL * np.sqrt(variance)
        # A row takes the score of some category, so that each cut has categories on both sides.
        of_row = _nearest(np.unique(scores + overall), by_fold.ravel() + overall)[cells]
        return scores + overall, of_row, bool(is_reversed)

    def _smoothing(self, errors: Floats, means: Floats) -> float:
        """The rows that it takes to trust a mean by half: the variance within categories over that
        between them (empirical Bayes)."""
        n_rows = self._dataset.n_rows_in_all
        n_present = int(np.count_nonzero(self.sizes))
        within = (
            self._mean((errors - means[self._codes]) ** 2) * n_rows / max(n_rows - n_present, 1)
        )
        between = self._mean(errors**2) - within
        return within / between if within < _MOST_SMOOTHING * between else _MOST_SMOOTHING


def _nearest(choices: Floats, values: Floats) -> Floats:
    return choices[np.searchsorted(choices[:-1] / 2 + choices[1:] / 2, values)]
