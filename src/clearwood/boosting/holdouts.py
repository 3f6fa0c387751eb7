"""Which rows each booster holds out, to know when to stop."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearwood.boosting.plan import Plan
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.folds import folds, hold_out
from clearwood.errors import ClearwoodError
from clearwood.runtime.kernel import Flags, Ints

_DEFAULT_SHARE = 0.1
_MAX_DEFAULT_ROWS = 100_000
_MIN_FOLDS = 5


class Holdout(NamedTuple):
    is_held: Flags  # the rows that a booster does not learn from
    scored: Ints  # Those of them that are scored. With both groups and times, some may not be.

    @classmethod
    def none(cls, n_rows: int) -> "Holdout":
        return cls(np.zeros(n_rows, np.bool_), np.arange(0))


def rows_and_holdouts(
    plan: Plan, dataset: Dataset, validation: Dataset | None
) -> tuple[Dataset, list[Holdout]]:
    """The targets and weights of all the rows, and those that each booster holds out."""
    if validation is not None:
        rows = replace(dataset, features=(), rows=dataset.rows.followed_by(validation.rows))
        is_held = np.arange(rows.n_rows) >= dataset.n_rows
        return rows, [Holdout(is_held, np.flatnonzero(is_held))]
    if not plan.stops_early:
        return dataset, [Holdout.none(dataset.n_rows)]

    n_boosters = plan.n_boosters
    if dataset.n_separable < (needed := max(n_boosters, 2)):
        units = "groups or times" if dataset.is_timed or dataset.rows.groups is not None else "rows"
        raise ClearwoodError(f"Early stopping needs at least {needed} {units}.")
    if n_boosters > 1:
        splits = folds(dataset, max(n_boosters, _MIN_FOLDS), plan.learner.seed)
    else:
        default_share = min(_DEFAULT_SHARE, _MAX_DEFAULT_ROWS / dataset.n_rows_in_all)
        share = float(plan.learner.validation_fraction or default_share)
        splits = [hold_out(dataset, share, plan.learner.seed)]
    holdouts = []
    for kept, held in splits[:n_boosters]:
        is_held = np.ones(dataset.n_rows, np.bool_)
        is_held[kept] = False
        holdouts.append(Holdout(is_held, held))
    return dataset, holdouts
