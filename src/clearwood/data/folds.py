"""Seeded splits of the rows: stratified by class, by group, or in time order.

scikit-learn's splitters would do, but importing them takes longer than training a default tree.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Split = tuple[Rows, Rows]  # the training rows and the held-out rows


class Blocks(NamedTuple):
    """Rows that no split may part: those of one group, or of one time."""

    of_row: Rows
    in_time_order: bool

    def take(self, rows: NDArray[Any]) -> "Blocks":
        return Blocks(self.of_row[rows], self.in_time_order)


class Splittable(Protocol):
    @property
    def n_rows(self) -> int: ...
    @property
    def strata(self) -> NDArray[Any] | None: ...
    @property
    def blocks(self) -> Blocks | None: ...


def folds(rows: Splittable, n_folds: int, seed: int) -> list[Split]:
    """There are fewer if the rows cannot fill them all. In time order, each trains on the past."""
    if rows.blocks and rows.blocks.in_time_order:
        period = (_share_before(rows.blocks) * (n_folds + 1)).astype(np.int64)
        return [_split(period < k, period == k) for k in np.unique(period)[1:]]
    fold_of = _turns(rows, seed) % (2 * n_folds if rows.blocks else n_folds)
    # Groups come largest first, so they are dealt to and fro.
    fold_of = np.minimum(fold_of, 2 * n_folds - 1 - fold_of)
    used = np.unique(fold_of)
    return [_split(fold_of != k, fold_of == k) for k in used] if len(used) > 1 else []


def hold_out(rows: Splittable, share: float, seed: int) -> Split:
    """Neither part is empty, unless there is only one row, group or time."""
    if rows.blocks and rows.blocks.in_time_order:
        before = _share_before(rows.blocks)
        is_held = (before >= min(1 - share, before.max())) & (before > 0)
        return _split(~is_held, is_held)
    if rows.blocks:  # groups in a random order, until they make up the share
        of_row = rows.blocks.of_row
        shuffled = np.random.default_rng(seed).permutation(of_row.max() + 1)[of_row]
        before = _share_before(Blocks(shuffled, True))
        is_held = before < min(share, before.max())
        return _split(~is_held, is_held)
    turns, n = _turns(rows, seed), rows.n_rows
    n_held = min(max(round(share * n), 1), n - 1)
    is_held_turn = np.zeros(n, np.bool_)
    is_held_turn[((np.arange(n_held) + 0.5) * n / max(n_held, 1)).astype(np.int64)] = True
    return _split(~is_held_turn[turns], is_held_turn[turns])


def _split(is_kept: NDArray[np.bool_], is_held: NDArray[np.bool_]) -> Split:
    return np.flatnonzero(is_kept), np.flatnonzero(is_held)


def _turns(rows: Splittable, seed: int) -> Rows:
    """When each row, or its group, is dealt: shuffled, but with those of one class together."""
    keys, unit = [] if rows.strata is None else [rows.strata], None
    n_units = rows.n_rows
    if rows.blocks:
        _, unit, sizes = np.unique(rows.blocks.of_row, return_inverse=True, return_counts=True)
        keys, n_units = [*(np.bincount(unit, key) / sizes for key in keys), -sizes], len(sizes)
    order = np.random.default_rng(seed).permutation(n_units)
    if keys:
        order = order[np.lexsort([key[order] for key in keys])]
    turns = np.empty(n_units, np.int64)
    turns[order] = np.arange(n_units)
    return turns if unit is None else turns[unit]


def _share_before(times: Blocks) -> NDArray[np.float64]:
    """For each row, the share of the rows that are earlier."""
    counts = np.bincount(times.of_row)
    return (np.cumsum(counts) - counts)[times.of_row] / len(times.of_row)
