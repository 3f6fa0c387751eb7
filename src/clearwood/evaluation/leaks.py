"""Finding columns that alone give the target away, which is rarely honest."""

from dataclasses import replace

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.data.schema import Kind
from clearwood.runtime.kernel import Ints

_MOST_ROWS = 20_000
_FEWEST_ROWS = 20
# Shares of a constant's squared error. Numbers often follow one column closely and honestly.
_MOST_ERROR_LEFT_IN_CLASSES, _MOST_ERROR_LEFT_IN_NUMBERS = 0.05, 0.02
_BIN_COUNTS = (16, 256)


def likely_leaks(dataset: Dataset, seed: int) -> dict[str, float]:
    """The share of the target's variance that each such column explains, in rows left out."""
    if dataset.n_rows > _MOST_ROWS:
        dataset = dataset.take(np.random.default_rng(seed).permutation(dataset.n_rows)[:_MOST_ROWS])
    if dataset.n_rows < _FEWEST_ROWS or np.ptp(dataset.target) == 0:
        return {}
    if not dataset.schema.is_classification:  # as ranks, or a few outliers would be all that counts
        dataset = replace(dataset, target=_ranks(dataset.target).astype(float))
    whole = _error_left(dataset, np.zeros(dataset.n_rows, np.int64))
    leaks = {}
    most = _MOST_ERROR_LEFT_IN_NUMBERS if dataset.strata is None else _MOST_ERROR_LEFT_IN_CLASSES
    for column, values in zip(dataset.schema.features, dataset.features, strict=True):
        ranks, is_missing = _ranks(values[:]), np.isnan(values[:])
        choices = [ranks]
        if column.kind is not Kind.CATEGORY:
            choices += [np.where(is_missing, n, ranks * n // len(ranks)) for n in _BIN_COUNTS]
            choices.append(_runs_of_one_target(dataset, ranks))
        share = min(_error_left(dataset, groups) for groups in choices) / whole
        if share <= most:
            leaks[column.name] = 1 - share
    return leaks


def _ranks(values: np.ndarray) -> Ints:
    """The number of lower values. NaN is the highest."""
    return np.asarray(np.searchsorted(np.sort(values), values), np.int64)


def _runs_of_one_target(dataset: Dataset, ranks: Ints) -> Ints:
    """Groups that end where the target changes, which finds a threshold exactly. Used only if
    they are few, since they have seen every row."""
    order = np.argsort(ranks, kind="stable")
    changes = np.cumsum(np.diff(dataset.target[order], prepend=dataset.target[order[0]]) != 0)
    if changes[-1] >= min(2 * dataset.schema.n_outputs, len(ranks) // 10):
        return ranks
    return np.asarray(changes[ranks], np.int64)


def _error_left(dataset: Dataset, groups: Ints) -> float:
    """The squared error of predicting each row by the others of its group, or else by all."""
    target, sizes = dataset.target, np.bincount(groups)[groups]
    others, n = np.maximum(sizes - 1, 1), len(target)
    if not dataset.schema.is_classification:
        means = (np.bincount(groups, target)[groups] - target) / others
        return float(((target - np.where(sizes > 1, means, target.mean())) ** 2).sum())
    # For class shares p, a row's error is 1 - 2 p[own class] + sum(p^2).
    classes = target.astype(np.int64)
    _, cell, counts = np.unique(groups << 32 | classes, return_inverse=True, return_counts=True)
    alike, squares = counts[cell] - 1, np.bincount(groups, counts[cell])[groups]
    in_group = 1 - 2 * alike / others + (squares - 2 * alike - 1) / others**2
    shares = np.bincount(classes) / n
    alone = 1 - 2 * shares[classes] + (shares**2).sum()
    return float(np.where(sizes > 1, in_group, alone).sum())
