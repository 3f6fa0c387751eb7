"""Proposing scores for the categories of a column that has many, and for pairs of categories.

A rare category has too few rows to earn a split, but its mean target still says something.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.derived.formulas import CategoryTable, key_of
from clearwood.dataset.folds import Split, folds
from clearwood.features.derived.candidates import Candidate, numeric_targets, out_of_fold
from clearwood.runtime.kernel import Floats, Ints

MANY_CATEGORIES = 64
_MOST_PAIRS = 36
_MOST_SCORES = 3
_N_FOLDS = 10
_SMOOTHING_ROWS = 1.0
_NEARLY_ALL = 0.9  # If this share of the rows differ, new rows will match none.


def category_candidates(rows: Dataset, sources: Sequence[int], seed: int) -> Iterator[Candidate]:
    """`sources` come in order of their usefulness."""
    inputs = rows.schema.inputs
    many = [source for source in sources if len(inputs[source].labels) > MANY_CATEGORIES]
    if not many:
        return
    splits = folds(rows, _N_FOLDS, seed)
    targets = numeric_targets(rows, _MOST_SCORES)
    singles = {source: _Groups(rows, (source,), splits) for source in sources}
    for source in many:
        yield singles[source].counts()
        yield from (singles[source].scores(*each) for each in targets.items())

    # Pairs of the more useful columns come first.
    ranks = sorted(combinations(range(min(len(sources), _MOST_PAIRS)), 2), key=sum)
    pairs = (tuple(sorted((sources[first], sources[second]))) for first, second in ranks)
    groups = (_Groups(rows, pair, splits) for pair in pairs if set(pair) & set(many))
    useful = (
        each
        for each in groups
        if max(singles[at].count for at in each.sources) < each.count < _NEARLY_ALL * rows.n_rows
    )
    for pair in islice(useful, _MOST_PAIRS // max(len(targets), 1)):
        yield from (pair.scores(*each) for each in targets.items())


class _Groups:
    """The rows by their categories in one column, or in two."""

    def __init__(self, rows: Dataset, sources: tuple[int, ...], splits: list[Split]) -> None:
        self.sources = sources
        self._splits = splits
        self._weight = rows.weight / rows.mean_weight
        columns = [rows.schema.inputs[source] for source in sources]
        keys = key_of(columns, [rows.features[source] for source in sources])
        self._keys, self._of_row = np.unique(keys, return_inverse=True)
        self.count = len(self._keys)

    def counts(self) -> Candidate:
        return self._candidate("count", np.ones(len(self._of_row)), is_mean=False)

    def scores(self, name: str, target: Floats) -> Candidate:
        """Each group's mean target, drawn toward 0."""
        return self._candidate(name, target * self._weight, is_mean=True)

    def _candidate(self, measure: str, values: Floats, is_mean: bool) -> Candidate:
        def numbers(rows: Ints) -> Floats:
            groups = self._of_row[rows]
            sums = np.asarray(np.bincount(groups, values[rows], self.count), np.float64)
            if is_mean:
                sums /= np.bincount(groups, self._weight[rows], self.count) + _SMOOTHING_ROWS
            return sums.round(3)

        n_rows = len(values)
        own = out_of_fold(
            n_rows, self._splits, lambda kept, held: numbers(kept)[self._of_row[held]]
        )
        table = numbers(np.arange(n_rows))
        keys, listed = self._keys[table != 0].tolist(), table[table != 0].tolist()
        formula = CategoryTable(self.sources, measure, tuple(keys), tuple(listed))
        return Candidate(formula, own, is_out_of_fold=True)
