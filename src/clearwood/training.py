"""From a table to a Model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clearwood.boosting.checkpoints import Checkpoints
from clearwood.dataset.roles.roles import Roles
from clearwood.dataset.roles.target import Task
from clearwood.dataset.streaming import is_large, streamed_dataset
from clearwood.errors import ClearwoodError, notice
from clearwood.fitting.fit import checked, examples_for, fit, steps_wanted, validation_set
from clearwood.learners.base import Learner
from clearwood.learners.ensembles import GradientBoosting
from clearwood.model import Model
from clearwood.table.column import Label
from clearwood.table.frames import library_of
from clearwood.table.table import TableLike


def train(
    table: TableLike,
    target: Any,
    learner: Learner | None = None,
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    weight: Any = None,
    validation: TableLike | None = None,
    task: Task | None = None,
    classes: Sequence[Label] | None = None,
    group: Any = None,
    time: Any = None,
    steps: bool | int = False,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Model:
    """Learn to predict a table's target from its other columns.

    Args:
        table: A file, folder or pattern; a pandas, polars or Dask frame; an Arrow table,
            a dict or an array.
        target: The name of the column to predict, or a value for each row.
        learner: Such as C45() or GradientBoosting(). The default is CART().
        features: The columns to learn from, in the order that settles ties. By default all,
            except empty columns and IDs.
        exclude: Columns to leave out.
        categorical: Columns of numbers or dates to treat as categories.
        weight: The name of a column of row weights, or a weight for each row.
        validation: A table with the same columns, for the pruning methods that use one.
        task: By default classification, unless the target holds many different numbers.
        classes: The classes in the order that settles ties and orders probabilities.
        group: A column, or a value for each row. A learner holds out only whole groups.
        time: Likewise. A learner holds out only rows later than those that it learns from.
        steps: Record the working, for `model.steps()`: True, or the most nodes, pruning
            decisions and rounds to record. True means 50 of each.
        checkpoint: A file in which boosting saves its progress, and from which it resumes.
    """
    roles = Roles(
        target=target,
        features=features,
        exclude=exclude,
        categorical=categorical,
        weight=weight,
        task=task,
        classes=classes,
        group=group,
        time=time,
    )
    learner, most_steps = checked(learner), steps_wanted(steps)
    checkpoints = checkpoints_at(checkpoint, learner)
    if validation is not None and not learner.reads_validation():
        notice(f"{learner!r} does not read the validation table.")
    if library_of(table) == "dask":
        from clearwood.distributed.fitting import active_client, fit_on_cluster

        if most_steps:
            raise ClearwoodError("steps cannot be recorded on a cluster.")
        return fit_on_cluster(active_client(), table, roles, learner, validation, checkpoints).model
    is_streamed = learner.needs_only_bins and is_large(table)
    opened = roles.open(table, lazily=is_streamed)
    if is_streamed:
        dataset = streamed_dataset(opened, roles, learner.likely_task())
    else:
        dataset = examples_for(learner, opened, roles).for_training()
    held_out = None
    if validation is not None:
        held_out = validation_set(validation, dataset.schema, roles, training=opened)[1]
    return fit(learner, dataset, held_out, most_steps, checkpoints)


def checkpoints_at(path: str | os.PathLike[str] | None, learner: Learner) -> Checkpoints | None:
    if path is None:
        return None
    if not isinstance(learner, GradientBoosting):
        raise ClearwoodError(f"Only gradient boosting keeps a checkpoint, not {learner.title}.")
    if not isinstance(path, str | os.PathLike):
        raise ClearwoodError(f"checkpoint must be a file's path, not {path!r}.")
    return Checkpoints.in_file(Path(path).expanduser())
