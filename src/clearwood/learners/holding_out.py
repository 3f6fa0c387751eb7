"""Which rows each booster holds out, to know when to stop."""

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.data.dealing import held_out_rows
from clearwood.data.folds import folds, hold_out
from clearwood.errors import ClearwoodError
from clearwood.learners.boosting_plan import Plan
from clearwood.runtime.kernel import Flags

_DEFAULT_SHARE = 0.1
_MOST_ROWS = 100_000  # by default
_FEWEST_FOLDS = 5


def rows_and_masks(
    plan: Plan, dataset: Dataset, validation: Dataset | None
) -> tuple[Dataset, list[Flags]]:
    """The targets and weights of all the rows, and a mask of those held out for each booster."""
    if validation is not None:
        target = np.append(dataset.target, validation.target)
        weight = np.append(dataset.weight, validation.weight)
        rows = Dataset(dataset.schema, (), target, weight, peers=dataset.peers)
        return rows, [np.arange(rows.n_rows) >= dataset.n_rows]
    if not plan.stops_early:
        return dataset, [np.zeros(dataset.n_rows, np.bool_)]

    n_rows, n_boosters, seed = dataset.n_rows_in_all, plan.n_boosters, plan.learner.seed
    if dataset.n_separable < (needed := max(n_boosters, 2)):
        units = "groups or times" if dataset.blocks else "rows"
        raise ClearwoodError(f"Early stopping needs at least {needed} {units}.")
    n_folds = max(n_boosters, _FEWEST_FOLDS)
    share = float(plan.learner.validation_fraction or min(_DEFAULT_SHARE, _MOST_ROWS / n_rows))
    if dataset.blocks is None:
        n_held = round(share * n_rows) if n_boosters == 1 else n_rows // n_folds
        return dataset, [held_out_rows(dataset, n_held, seed, fold) for fold in range(n_boosters)]
    splits = folds(dataset, n_folds, seed) if n_boosters > 1 else [hold_out(dataset, share, seed)]
    return dataset, [np.bincount(held, minlength=n_rows) > 0 for _, held in splits[:n_boosters]]
