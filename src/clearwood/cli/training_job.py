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


def run(
    job: Job, table: Table, folds: int | None, client: Any
) -> tuple[Model, Figures, Scores | None]:
    """The model, its figures, and the scores of any folds. With a client, it trains on Dask."""
    if client is not None:
        from clearwood.distributed.fitting import run_on_cluster

        job = replace(job, before=summary.table_lines, after=partial(_held_out, job.learner))
        (model, lines, held_out), traffic = run_on_cluster(client, job, table)
        for line in lines:
            remark(line)
        return model, summary.model_figures(model, None, None) | held_out | traffic, None

    def before(data: TrainingData) -> Scores | None:
        for line in summary.table_lines(data):
            remark(line)
        if data.examples is None or folds is None:
            return None
        return cross_validate_examples(job.learner, data.examples, folds, data.validation_examples)

    def after(model: Model, data: TrainingData) -> Figures:
        figures = summary.model_figures(model, data.dataset, data.validation)
        return figures | _held_out(job.learner, model, data)

    model, scores, figures = replace(job, before=before, after=after).run(table)
    return model, figures, scores


def _held_out(learner: Learner, model: Model, data: TrainingData) -> Figures:
    return {"held_out": scores_for_new_rows(learner, model, data.dataset, data.validation)}
