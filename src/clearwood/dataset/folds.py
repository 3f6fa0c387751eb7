"""The one way in which rows are held out: stratified by class, by group and in time order.

Pruning, early stopping and cross-validation all come here. On a cluster, every worker splits the
whole table alike and keeps its own part. scikit-learn's splitters are not used, as importing them
takes longer than training a default tree.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.row_data import Rows

Mask = NDArray[np.bool_]
Split = tuple[Rows, Rows]  # the training rows and the held-out rows

_HELD_OUT_SHARE_OF_SPANNING_GROUPS = 1 / 3


def folds(table: Dataset, n_folds: int, seed: int) -> list[Split]:
    """There are fewer if the rows cannot fill them all. In time order, each trains on the past."""
    whole = _WholeTable(table, seed)
    if whole.times is not None:
        period = (_share_before(whole.times) * (n_folds + 1)).astype(np.int64)
        masks = (whole.without_shared_groups(period < k, period == k) for k in np.unique(period))
        return [whole.own_split(kept, held) for kept, held in masks if kept.any() and held.any()]
    fold_of = whole.dealt(n_folds)
    used = np.flatnonzero(np.bincount(fold_of))
    return [whole.own_split(fold_of != k, fold_of == k) for k in used] if len(used) > 1 else []


def fold_numbers(table: Dataset, n_folds: int, seed: int) -> Rows:
    """Each row's fold, by class and group but whatever its time."""
    whole = _WholeTable(table, seed)
    return whole.dealt(n_folds)[whole.own]


def hold_out(table: Dataset, share: float, seed: int) -> Split:
    """Neither part is empty, unless there is only one row, group or time."""
    whole = _WholeTable(table, seed)
    if whole.times is not None:
        before = _share_before(whole.times)
        is_held = (before >= min(1 - share, before.max())) & (before > 0)
        return whole.own_split(*whole.without_shared_groups(~is_held, is_held))
    if whole.groups is not None:  # groups in a random order, until they make up the share
        before = _share_before(whole.random.permutation(whole.groups.max() + 1)[whole.groups])
        is_held = before < min(share, before.max())
        return whole.own_split(~is_held, is_held)
    n = whole.n_rows
    n_held = min(max(round(share * n), 1), n - 1)
    is_held_turn = np.zeros(n, np.bool_)
    is_held_turn[((np.arange(n_held) + 0.5) * n / max(n_held, 1)).astype(np.int64)] = True
    is_held = is_held_turn[whole.turns()]
    return whole.own_split(~is_held, is_held)


def spaced_queries(queries: Rows, rows: Rows, step: int) -> Rows:
    """Those of the `rows` that are in every so many of their queries."""
    return rows.compress(np.unique(queries[rows], return_inverse=True)[1] % step == 0)


class _WholeTable:
    """The classes, groups and times of all the peers' rows."""

    def __init__(self, table: Dataset, seed: int) -> None:
        self.n_rows = table.n_rows_in_all
        self.own = slice(table.first_row, table.first_row + table.n_rows)
        strata = None if table.strata is None else table.strata.astype(np.int16)  # quick to sort
        self.strata, self.groups, self.times = (
            None if own is None else table.peers.concatenated(own)
            for own in (strata, table.rows.groups, table.rows.times)
        )
        self.random = np.random.default_rng(seed)

    def own_split(self, is_kept: Mask, is_held: Mask) -> Split:
        return np.flatnonzero(is_kept[self.own]), np.flatnonzero(is_held[self.own])

    def dealt(self, n_folds: int) -> Rows:
        """Each row's fold. Groups come largest first, so they are dealt to and fro."""
        fold_of = self.turns() % (n_folds if self.groups is None else 2 * n_folds)
        return np.asarray(np.minimum(fold_of, 2 * n_folds - 1 - fold_of))

    def turns(self) -> Rows:
        """When each row, or its group, is dealt: shuffled, but with those of one class together."""
        keys: list[NDArray[Any]] = [] if self.strata is None else [self.strata]
        n_units = self.n_rows
        unit_of = None
        if self.groups is not None:
            _, unit_of, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
            keys = [*(np.bincount(unit_of, key) / sizes for key in keys), -sizes]
            n_units = len(sizes)
        order = self.random.permutation(n_units)
        if keys:
            order = order[np.lexsort([key[order] for key in keys])]
        turns = np.empty(n_units, np.int64)
        turns[order] = np.arange(n_units)
        return turns if unit_of is None else turns[unit_of]

    def without_shared_groups(self, is_kept: Mask, is_held: Mask) -> tuple[Mask, Mask]:
        """A group that spans a split in time stays on one side, and its other rows go unused."""
        if self.groups is None:
            return is_kept, is_held
        spanning = self.random.permutation(
            np.intersect1d(self.groups[is_kept], self.groups[is_held])
        )
        n_held = round(len(spanning) * _HELD_OUT_SHARE_OF_SPANNING_GROUPS)
        if len(spanning) == 1 and (self.groups[is_held] == spanning[0]).all():
            n_held = 1
        return (
            is_kept & ~np.isin(self.groups, spanning[:n_held]),
            is_held & ~np.isin(self.groups, spanning[n_held:]),
        )


def _share_before(ranks: Rows) -> NDArray[np.float64]:
    """For each row, the share of the rows that have a lower rank."""
    counts = np.bincount(ranks)
    return (np.cumsum(counts) - counts)[ranks] / len(ranks)
