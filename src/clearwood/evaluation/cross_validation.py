"""Scoring a learner on rows that it did not learn from."""

from typing import Any

import numpy as np

from clearwood.data.dataset import Examples
from clearwood.data.encoding import Surprises
from clearwood.data.folds import folds as split_into_folds
from clearwood.data.roles import Roles
from clearwood.data.schema import Kind
from clearwood.data.table import TableLike
from clearwood.errors import ClearwoodError
from clearwood.learners.base import Learner
from clearwood.learners.options import whole_number
from clearwood.metrics import Scores, scores_of
from clearwood.training import checked, examples_for
from clearwood.tree.predictor import Predictor


def cross_validate(
    table: TableLike, target: Any, learner: Learner | None = None, *, folds: int = 5, **roles: Any
) -> Scores:
    """The scores of `evaluate`, with each row predicted by a model trained on the other folds.

    `.folds` has each fold's own figures. Folds are stratified and follow the learner's seed. The
    other arguments are `train`'s: features, categorical, weight, task and classes.
    """
    learner = checked(learner)
    examples = examples_for(learner, table, Roles.of(target, roles))
    return cross_validate_examples(learner, examples, folds)


def cross_validate_examples(
    learner: Learner, examples: Examples, n_folds: int, validation: Examples | None = None
) -> Scores:
    n_rows = len(examples.target)
    if not whole_number(2).test(n_folds) or n_folds > n_rows:
        raise ClearwoodError(f"folds must be from 2 to the {n_rows:,} rows, not {n_folds!r}.")
    classes = list(examples.target.labels) if examples.target.kind is Kind.CATEGORY else None
    target = examples.target.values.astype(np.float64)
    outputs, by_fold = np.empty((n_rows, len(classes or [0]))), []
    for kept, held in split_into_folds(examples, n_folds, learner.seed):
        # Categories are learned inside the fold too. That held-out rows have others is expected.
        dataset, unreported = examples.take(kept).for_training(), Surprises()
        for_pruning = validation.under(dataset.schema, unreported) if validation else None
        fitted = learner.learn(dataset, for_pruning)
        columns = examples.take(held).under(dataset.schema, unreported).features
        outputs[held] = Predictor(fitted.ensemble).outputs(columns, learner.n_jobs)
        fold = scores_of(outputs[held], target[held], examples.weight[held], classes)
        by_fold.append({name: fold[name] for name in fold if name not in ("classes", "confusion")})
    return Scores(scores_of(outputs, target, examples.weight, classes), folds=by_fold)
