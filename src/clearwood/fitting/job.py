"""The one way from a table to a Model. `train`, the command and a cluster's workers run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clearwood.boosting.checkpoints import Checkpoints
from clearwood.dataset.roles.roles import Roles
from clearwood.fitting.datasets import TrainingData, training_data
from clearwood.fitting.fit import fit_model
from clearwood.io.options import ReadOptions
from clearwood.learners.base import Learner
from clearwood.model import Model
from clearwood.table.table import Table, TableLike


class Outcome(NamedTuple):
    model: Model
    before: Any = None  # what the job's functions of these names returned
    after: Any = None


@dataclass(frozen=True, kw_only=True)
class Job:
    learner: Learner
    roles: Roles
    validation: TableLike | None = None
    options: ReadOptions | None = None
    most_steps: int = 0
    checkpoints: Checkpoints | None = None
    # These look at the rows before and after the fit. On a cluster, every worker calls them.
    before: Callable[[TrainingData], Any] | None = None
    after: Callable[[Model, TrainingData], Any] | None = None

    def run(self, table: Table) -> Outcome:
        data = training_data(self.learner, table, self.roles, self.validation, self.options)
        if any(table.peers.gather(self.validation is not None)):  # one worker holds all its rows
            own = data.validation or data.dataset.take(np.arange(0))
            data = replace(data, validation=replace(own, peers=table.peers))
        before = self.before and self.before(data)
        model = fit_model(
            self.learner, data.dataset, data.validation, self.most_steps, self.checkpoints
        )
        return Outcome(model, before, self.after and self.after(model, data))
