"""Proposing linear combinations of numbers, which let a tree cut at a slant."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.derived.formulas import Linear
from clearwood.dataset.folds import folds
from clearwood.features.derived.candidates import Candidate, numeric_targets, out_of_fold, rounded
from clearwood.runtime.kernel import Floats, Ints

_MOST_SOURCES = 48
_MOST_CORRELATED_PAIRS = 24
_LEAST_CORRELATION = 0.3
_N_FOLDS = 5
_CLIPPED_SHARE = 0.001  # at each end
_LARGEST = 1e50


def linear_candidates(rows: Dataset, sources: Sequence[int], seed: int) -> Iterator[Candidate]:
    """`sources` come in order of their usefulness."""
    numbers = _Standardised(rows, sources[:_MOST_SOURCES])
    count = len(numbers.sources)
    if count < 2:
        return
    correlations = (numbers.matrix.T @ numbers.matrix / rows.n_rows).round(6)
    pairs = sorted(combinations(range(count), 2), key=lambda pair: -abs(correlations[pair]))
    # The difference of two correlated columns is what neither shows alone.
    signed_pairs = [
        (*pair, -np.sign(correlations[pair]))
        for pair in pairs[:_MOST_CORRELATED_PAIRS]
        if _LEAST_CORRELATION < abs(correlations[pair]) < 1
    ]
    for first, second, sign in signed_pairs:
        weights = np.zeros(count)
        weights[first] = 1
        weights[second] = sign
        formula = numbers.formula(weights)
        yield Candidate(formula, numbers.values_of(formula, slice(None)))
    if rows.schema.n_outputs <= 2:
        yield from _ridge_scores(numbers, rows, seed)


def _ridge_scores(numbers: "_Standardised", rows: Dataset, seed: int) -> Iterator[Candidate]:
    weighted = numbers.matrix * (rows.weight / rows.mean_weight)[:, None]
    count = weighted.shape[1]
    splits = folds(rows, _N_FOLDS, seed)
    for target in numeric_targets(rows, 1).values():

        def fitted(kept: Ints, target: Floats = target) -> Linear:
            penalty = np.identity(count) * (count + 1e-4 * len(kept))
            covariances = weighted[kept].T @ numbers.matrix[kept] + penalty
            return numbers.formula(np.linalg.solve(covariances, target[kept] @ weighted[kept]))

        values = out_of_fold(
            rows.n_rows, splits, lambda kept, held: numbers.values_of(fitted(kept), held)
        )
        yield Candidate(fitted(np.arange(rows.n_rows)), values, is_out_of_fold=True)


class _Standardised:
    """Those of some columns that vary, clipped and with their gaps filled as `Linear` does."""

    def __init__(self, rows: Dataset, sources: Sequence[int]) -> None:
        self._rows = rows
        self.sources: list[int] = []
        self._limits = []
        self._spreads = []
        columns = []
        for source in sources:
            values = np.asarray(rows.features[source], np.float64)
            known = values[np.abs(values) < _LARGEST]
            if 2 * len(known) < len(values):
                continue
            # These are rounded, so that the model holds no row's exact value.
            ends = np.quantile(known, [0.5, _CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
            places = 2 - int(np.floor(np.log10(max(ends[2] - ends[1], 1 / _LARGEST))))
            centre, low, high = (round(each, places) for each in ends.tolist())
            values = np.where(np.isnan(values), centre, values.clip(low, high))
            if low < high and (spread := values.std()) > 1 / _LARGEST:
                self.sources.append(source)
                self._limits.append((low, high, centre))
                self._spreads.append(spread)
                columns.append((values - values.mean()) / spread)
        self.matrix = np.array(columns).T

    def formula(self, weights: Floats) -> Linear:
        """From weights for the standardised columns."""
        used = np.flatnonzero(weights) if weights.any() else np.arange(len(weights))
        used = used[np.argsort(np.take(self.sources, used))]
        lows, highs, centres = zip(*(self._limits[place] for place in used), strict=True)
        sources = tuple(self.sources[place] for place in used)
        return Linear(sources, rounded((weights / self._spreads)[used], 4), lows, highs, centres)

    def values_of(self, formula: Linear, chosen: Ints | slice) -> Floats:
        features = self._rows.features
        return formula.values((), [features[at][chosen].astype(float) for at in formula.sources])
