"""Seeded splits of the rows, stratified by class.

scikit-learn's splitters would do, but importing them takes longer than training a default tree.
"""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


def _dealing_order(n_rows: int, classes: NDArray[np.generic] | None, seed: int) -> Rows:
    """The rows shuffled, with those of one class together."""
    order = np.random.default_rng(seed).permutation(n_rows)
    return order if classes is None else order[np.argsort(classes[order], kind="stable")]


def folds(
    n_rows: int, classes: NDArray[np.generic] | None, n_folds: int, seed: int
) -> list[tuple[Rows, Rows]]:
    """(training rows, held-out rows) for each fold."""
    fold_of = np.empty(n_rows, np.int64)
    fold_of[_dealing_order(n_rows, classes, seed)] = np.arange(n_rows) % n_folds
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)]


def hold_out(
    n_rows: int, classes: NDArray[np.generic] | None, share: float, seed: int
) -> tuple[Rows, Rows]:
    """(training rows, held-out rows), neither empty if there are two rows or more."""
    n_held = min(max(round(share * n_rows), 1), n_rows - 1)
    evenly_spaced = ((np.arange(n_held) + 0.5) * n_rows / max(n_held, 1)).astype(np.int64)
    is_held = np.zeros(n_rows, np.bool_)
    is_held[_dealing_order(n_rows, classes, seed)[evenly_spaced]] = True
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
