"""Finding columns that alone give the target away, which is rarely honest."""

from typing import Any

import numpy as np

from clearwood.dataset.copies import with_copies_grouped
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Kind
from clearwood.table.sparse import n_zeros_implied

_MOST_ROWS = 20_000
_FEWEST_ROWS = 20
# Shares of a constant's squared error. Numbers often follow one column closely and honestly.
_MOST_ERROR_LEFT_IN_CLASSES = 0.05
_MOST_ERROR_LEFT_IN_NUMBERS = 0.02
_SCREENED_ROWS = 300
_MOST_UNEVENNESS = 0.4  # as a share of that in a random order
_BIN_COUNTS = (16, 256)


def leak_notice(name: str, share: float) -> str:
    return (
        f"Likely leak: {name!r} alone explains {share:.1%} of the target. Unless it is known when "
        "you predict, leave it out with exclude (--exclude)."
    )


def likely_leaks(whole_table: Dataset) -> dict[str, float]:
    """The share of the target's variance that each such column explains, in rows left out."""
    random = np.random.default_rng(0)
    n_rows = whole_table.n_rows_in_all
    rows = np.sort(random.choice(n_rows, min(n_rows, _MOST_ROWS), replace=False))
    target = _values_at(whole_table, whole_table.target, rows)
    if n_rows < _FEWEST_ROWS or np.ptp(target) == 0:
        return {}
    if whole_table.strata is None:  # as ranks, or a few outliers would be all that counts
        target = _ranks(target).astype(float)
    schema = whole_table.schema
    candidates = {}
    most = _MOST_ERROR_LEFT_IN_CLASSES if schema.is_classification else _MOST_ERROR_LEFT_IN_NUMBERS
    for index in _suspects(whole_table, rows, target, random):
        if index == schema.offset_position:  # It may well be an earlier model's prediction.
            continue
        values = _values_at(whole_table, whole_table.features[index], rows)
        if (share := _share_left(schema, index, values, target)) <= most:
            candidates[index] = values, share

    # Any column predicts a row from its copy or its group, so each of those counts only once.
    groups = with_copies_grouped(whole_table).rows.groups if candidates else None
    leaks = {}
    for index, (values, share) in candidates.items():
        if groups is not None:
            keys = _values_at(whole_table, groups, rows), _ranks(values), target
            kept = np.unique(np.array(keys), axis=1, return_index=True)[1]
            share = _share_left(schema, index, values[kept], target[kept])
        if share <= most:
            leaks[schema.inputs[index].name] = 1 - share
    return leaks


def _share_left(schema: Schema, feature: int, values: Floats, target: Floats) -> float:
    """Of a constant's squared error, once the feature's values are known."""
    ranks = _ranks(values)
    is_missing = np.isnan(values)
    choices = [ranks]
    if schema.inputs[feature].kind is not Kind.CATEGORY:
        choices += [np.where(is_missing, n, ranks * n // len(ranks)) for n in _BIN_COUNTS]
        choices.append(_runs_of_one_target(schema, target, ranks))
    whole = _error_left(schema, target, np.zeros(len(target), np.int64))
    return min(_error_left(schema, target, groups) for groups in choices) / whole


def _values_at(dataset: Dataset, column: Any, rows: Ints) -> Floats:
    """`rows` rise, and are numbered over all the peers."""
    start, end = rows.searchsorted((dataset.first_row, dataset.first_row + dataset.n_rows))
    return dataset.peers.concatenated(column[rows[start:end] - dataset.first_row])


def _suspects(
    dataset: Dataset, rows: Ints, target: Floats, random: np.random.Generator
) -> list[int]:
    """The features that pass a quick screen, as every fit pays for this check: with a few rows in
    the feature's order, neighbours have much the same target."""
    is_classes = dataset.strata is not None
    # A column with more equal rows than this cannot tell half of the unusual targets from the rest.
    commonest = np.unique(target, return_counts=True)[1].max() / len(target)
    most_alike = dataset.n_rows * (1 + commonest) / 2
    few = random.permutation(len(rows))[:_SCREENED_ROWS]
    if is_classes:  # a rare class needs rows too
        others = np.flatnonzero(target != np.bincount(target.astype(np.int64)).argmax())
        few = np.append(few, random.permutation(others)[: _SCREENED_ROWS // 3])
    few = np.unique(few)
    rows = rows[few]
    target = target[few]
    shuffled = random.permutation(len(few))

    def unevenness(order: Ints) -> float:
        steps = np.diff(target[order])
        return float(np.count_nonzero(steps) if is_classes else steps @ steps)

    most = _MOST_UNEVENNESS * unevenness(shuffled)
    suspects = []
    for index, column in enumerate(dataset.schema.inputs):
        if n_zeros_implied(dataset.features[index]) > most_alike:
            continue
        values = _values_at(dataset, dataset.features[index], rows)[shuffled]
        has_many = len(column.labels) > _SCREENED_ROWS // 5  # so neighbours seldom share one
        if has_many or unevenness(shuffled[np.argsort(values, kind="stable")]) <= most:
            suspects.append(index)
    return suspects


def _ranks(values: np.ndarray) -> Ints:
    """The number of lower values. NaN is the highest."""
    return np.asarray(np.searchsorted(np.sort(values), values), np.int64)


def _runs_of_one_target(schema: Schema, target: Floats, ranks: Ints) -> Ints:
    """Groups that end where the target changes, which finds a threshold exactly. Used only if
    they are few, since they have seen every row."""
    order = np.argsort(ranks, kind="stable")
    changes = np.cumsum(np.diff(target[order], prepend=target[order[0]]) != 0)
    if changes[-1] >= min(2 * schema.n_outputs, len(ranks) // 10):
        return ranks
    return np.asarray(changes[ranks], np.int64)


def _error_left(schema: Schema, target: Floats, groups: Ints) -> float:
    """The squared error of predicting each row by the others of its group, or else by all."""
    sizes = np.bincount(groups)[groups]
    others = np.maximum(sizes - 1, 1)
    if not schema.is_classification:
        means = (np.bincount(groups, target)[groups] - target) / others
        return float(((target - np.where(sizes > 1, means, target.mean())) ** 2).sum())
    # For class shares p, a row's error is 1 - 2 p[own class] + sum(p^2).
    classes = target.astype(np.int64)
    _, cell, counts = np.unique(groups << 32 | classes, return_inverse=True, return_counts=True)
    alike = counts[cell] - 1
    squares = np.bincount(groups, counts[cell])[groups]
    in_group = 1 - 2 * alike / others + (squares - 2 * alike - 1) / others**2
    shares = np.bincount(classes) / len(target)
    alone = 1 - 2 * shares[classes] + (shares**2).sum()
    return float(np.where(sizes > 1, in_group, alone).sum())
