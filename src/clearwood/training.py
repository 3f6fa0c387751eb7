"""From a table to a Model."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from clearwood.data.dataset import Dataset, Examples
from clearwood.data.encoding import Surprises
from clearwood.data.files.options import ReadOptions
from clearwood.data.fingerprint import fingerprint_of
from clearwood.data.labels import UNMATCHED
from clearwood.data.roles import Roles, scored_examples, training_examples
from clearwood.data.schema import Label, Schema
from clearwood.data.table import TableLike
from clearwood.data.target import Task
from clearwood.errors import ClearwoodError, listing, notice
from clearwood.learners.base import Learner
from clearwood.learners.options import options_set
from clearwood.learners.trees import CART
from clearwood.model import Model
from clearwood.tree.model_file import Origin


def train(
    table: TableLike,
    target: Any,
    learner: Learner | None = None,
    *,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    weight: Any = None,
    validation: TableLike = None,
    task: Task | None = None,
    classes: Sequence[Label] | None = None,
    group: Any = None,
    time: Any = None,
) -> Model:
    """Learn to predict a table's target from its other columns.

    Args:
        table: A file's path, a pandas or polars frame, an Arrow table, a dict or an array.
        target: The name of the column to predict, or a value for each row.
        learner: Such as C45() or GradientBoosting(). The default is CART().
        features: The columns to learn from, in the order that settles ties. By default all,
            except empty columns and IDs.
        categorical: Columns of numbers or dates to treat as categories.
        weight: The name of a column of row weights, or a weight for each row.
        validation: A table with the same columns, for the pruning methods that use one.
        task: By default classification, unless the target holds many different numbers.
        classes: The classes in the order that settles ties and orders probabilities.
        group: A column, or a value for each row. A learner holds out only whole groups.
        time: Likewise. A learner holds out only rows later than those that it learns from.
    """
    roles = Roles(
        target=target,
        features=features,
        categorical=categorical,
        weight=weight,
        task=task,
        classes=classes,
        group=group,
        time=time,
    )
    learner = checked(learner)
    dataset = examples_for(learner, table, roles).for_training()
    if validation is None:
        return fit(learner, dataset)
    if not learner.reads_validation():
        notice(f"{learner!r} does not read the validation table.")
    return fit(learner, dataset, validation_set(validation, dataset.schema, roles)[1])


def checked(learner: Learner | None) -> Learner:
    learner = CART() if learner is None else learner
    if not isinstance(learner, Learner):
        raise ClearwoodError(f"learner must be a learner such as CART(), not {learner!r}.")
    learner.check()
    return learner


def examples_for(
    learner: Learner, source: TableLike, roles: Roles, options: ReadOptions | None = None
) -> Examples:
    if roles.task == "regression" and not learner.can_regress:
        raise ClearwoodError(f"{learner.title} predicts classes only. Use CART for regression.")
    return training_examples(roles.open(source, options), roles, learner.likely_task())


def validation_set(
    source: TableLike, schema: Schema, roles: Roles, options: ReadOptions | None = None
) -> tuple[Examples, Dataset]:
    """Its rows are weighted if it has the training table's weight column."""
    surprises = Surprises()
    weight = roles.weight if isinstance(roles.weight, str) else None
    try:
        examples = scored_examples(source, schema, weight, options, weight_is_optional=True)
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


def fit(learner: Learner, dataset: Dataset, validation: Dataset | None = None) -> Model:
    fitted = learner.learn(dataset, validation)
    for message in fitted.notices:
        notice(message)
    options = {name: _spelled(value) for name, value in options_set(learner).items()}
    options.pop("n_jobs", None)  # the file must not depend on the threads
    origin = Origin(
        learner.title,
        options,
        fitted.chosen,
        fitted.out_of_bag,
        fitted.curves,
        dataset.n_rows,
        fingerprint_of(dataset),
    )
    return Model(fitted.ensemble, origin, learner.n_jobs)


def _spelled(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    return repr(value) if isinstance(value, Number | str | dict | None) else "..."
