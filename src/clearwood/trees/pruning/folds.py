"""The rows that are held out to choose a tree's size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import Split, folds
from clearwood.dataset.row_data import Rows
from clearwood.errors import ClearwoodError


def pruning_splits(
    dataset: Dataset,
    validation: Dataset | None,
    cv: int | Sequence[Any] | None,
    usual_folds: int,
    seed: int,
) -> list[Split]:
    """The held-out rows are the validation table's, if there is one."""
    if validation is not None:
        splits = [(np.arange(dataset.n_rows), np.arange(validation.n_rows))]
    elif isinstance(cv, Sequence):
        splits = _users_splits(dataset, cv)
    elif cv is not None and cv > dataset.n_rows:
        raise ClearwoodError(f"cv is {cv}, but there are only {dataset.n_rows} rows.")
    else:
        splits = folds(dataset, int(cv or usual_folds), seed)
    splits = [(kept, held) for kept, held in splits if len(kept) and len(held)]
    if not splits and cv is not None:
        raise ClearwoodError("No item of cv has both training rows and held-out rows of the table.")
    return splits


def _users_splits(dataset: Dataset, cv: Sequence[Any]) -> list[Split]:
    # The user's row numbers are those of the table, from which rows may have been left out.
    def found(numbers: Rows) -> Rows:
        if np.ndim(numbers) != 1 or np.asarray(numbers).dtype.kind not in "iu":
            raise ClearwoodError("Each item of cv must be two lists of row numbers.")
        return np.flatnonzero(np.isin(dataset.rows.positions, numbers))

    if not all(isinstance(split, list | tuple) and len(split) == 2 for split in cv):
        raise ClearwoodError("Each item of cv must be two lists of row numbers.")
    return [(found(kept), found(held)) for kept, held in cv]
