"""The steps of a fit on one machine, or on one of a cluster's workers."""

from contextvars import copy_context
from dataclasses import replace

import numpy as np

from clearwood.boosting.checkpoints import CHECKPOINTS, Checkpoints
from clearwood.dataset.dataset import Dataset, Examples
from clearwood.dataset.encoding.new_rows import Surprises
from clearwood.dataset.encoding.unused_labels import without_empty_branches
from clearwood.dataset.fingerprint import fingerprint_of
from clearwood.dataset.leaks import leak_notice, likely_leaks
from clearwood.dataset.roles.roles import Roles, training_examples, validation_examples
from clearwood.dataset.schema import Schema
from clearwood.ensemble.model_file import Origin
from clearwood.errors import ClearwoodError, listing, notice
from clearwood.fitting.notices import notices_on
from clearwood.fitting.preparation import learned
from clearwood.io.options import ReadOptions
from clearwood.learners.base import TRACE, Learner
from clearwood.learners.options import spelled_options, whole_number
from clearwood.learners.trees import C45, CART, ID3
from clearwood.model import Model
from clearwood.table.labels import UNMATCHED
from clearwood.table.table import Table, TableLike

_USUAL_STEPS = 50
_LEAVES_PER_STEP = 4  # a larger tree is not printed among its steps


def checked(learner: Learner | None) -> Learner:
    learner = CART() if learner is None else learner
    if not isinstance(learner, Learner):
        raise ClearwoodError(f"learner must be a learner such as CART(), not {learner!r}.")
    learner.check()
    return learner


def steps_wanted(steps: bool | int) -> int:
    if isinstance(steps, bool | np.bool_):
        return _USUAL_STEPS * int(steps)
    if not whole_number(1).test(steps):
        raise ClearwoodError(f"steps must be True, False or a number from 1 up, not {steps!r}.")
    return int(steps)


def examples_for(
    learner: Learner, source: TableLike, roles: Roles, options: ReadOptions | None = None
) -> Examples:
    if roles.task == "regression" and not learner.can_regress:
        raise ClearwoodError(f"{learner.title} predicts classes only. Use CART for regression.")
    examples = training_examples(roles.open(source, options), roles, learner.likely_task())
    if isinstance(learner, ID3 | C45):
        return examples
    features = {name: without_empty_branches(cells) for name, cells in examples.features.items()}
    return replace(examples, features=features)


def validation_set(
    source: TableLike,
    schema: Schema,
    roles: Roles,
    options: ReadOptions | None = None,
    training: Table | None = None,
) -> tuple[Examples, Dataset]:
    """Its rows are weighted if it has the column that weighted the `training` table."""
    surprises = Surprises()
    try:
        examples = validation_examples(source, schema, roles, options, training)
        dataset = examples.under(schema, surprises)
    except ClearwoodError as error:
        raise ClearwoodError(f"In the validation table: {error}") from None
    surprises.report()
    if schema.is_classification and (is_new := dataset.target == UNMATCHED).any():
        labels = listing(examples.target.take(is_new).as_categories(keeps_declared=False).labels)
        if is_new.all():
            raise ClearwoodError(f"The validation table has none of the classes, only {labels}.")
        notice(f"The validation table has classes that training lacks: {labels}.")
    return examples, dataset


def fit(
    learner: Learner,
    dataset: Dataset,
    validation: Dataset | None = None,
    most_steps: int = 0,
    checkpoints: Checkpoints | None = None,
) -> Model:
    if checkpoints:
        context = copy_context()
        context.run(CHECKPOINTS.set, checkpoints)
        return context.run(fit, learner, dataset, validation, most_steps)
    if not most_steps:
        return _fit(learner, dataset, validation)
    from clearwood.steps.steps import steps_of
    from clearwood.trees.trace import Trace

    trace = Trace(dataset.schema, most_steps)
    token = TRACE.set(trace)
    try:
        model = _fit(learner, dataset, validation)
    finally:
        TRACE.reset(token)
    is_shown = model.n_trees > 1 or model.n_leaves <= _LEAVES_PER_STEP * max(
        most_steps, _USUAL_STEPS
    )
    result = str(model) if is_shown else None
    model.recorded_steps = steps_of(trace, learner, dataset, model.ensemble, model.origin, result)
    return model


def _fit(learner: Learner, dataset: Dataset, validation: Dataset | None) -> Model:
    for name, share in likely_leaks(dataset).items():
        notice(leak_notice(name, share))
    fitted = learned(learner, dataset, validation)
    for message in notices_on(learner, dataset, fitted):
        notice(message)
    origin = Origin(
        learner.title,
        spelled_options(learner),
        fitted.chosen,
        fitted.out_of_bag,
        fitted.curves,
        dataset.n_rows_in_all,
        fingerprint_of(dataset),
        fitted.held_out,
    )
    return Model(fitted.ensemble, origin, learner.n_jobs)
