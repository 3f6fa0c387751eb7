"""What `clearwood train` does between its flags and its output."""

from dataclasses import replace
from functools import partial
from typing import Any

from clearwood.cli import summary
from clearwood.cli.output import remark
from clearwood.evaluation.cross_validation import cross_validate_examples
from clearwood.fitting.datasets import TrainingData
from clearwood.fitting.job import Job
from clearwood.fitting.trial import scores_for_new_rows
from clearwood.learners.base import Learner
from clearwood.metrics.scores import Scores
from clearwood.model import Model
from clearwood.table.table import Table

Figures = dict[str, Any]


def train_here(job: Job, table: Table, folds: int | None) -> tuple[Model, Figures, Scores | None]:
    def before(data: TrainingData) -> Scores | None:
        for line in _table_lines(data):
            remark(line)
        if data.examples is None or folds is None:
            return None
        return cross_validate_examples(job.learner, data.examples, folds, data.validation_examples)

    def after(model: Model, data: TrainingData) -> Figures:
        figures = summary.model_figures(model, data.dataset, data.validation)
        return figures | _held_out(job.learner, model, data)

    outcome = replace(job, before=before, after=after).run(table)
    return outcome.model, outcome.after, outcome.before


def train_on_cluster(job: Job, table: Table, client: Any) -> tuple[Model, Figures]:
    from clearwood.distributed.fitting import run_on_cluster

    job = replace(job, before=_table_lines, after=partial(_held_out, job.learner))
    outcome, traffic = run_on_cluster(client, job, table)
    for line in outcome.before:
        remark(line)
    return outcome.model, summary.model_figures(outcome.model, None, None) | outcome.after | traffic


def _table_lines(data: TrainingData) -> list[str]:
    return summary.table_lines(data.dataset)


def _held_out(learner: Learner, model: Model, data: TrainingData) -> Figures:
    return {"held_out": scores_for_new_rows(learner, model, data.dataset, data.validation)}
