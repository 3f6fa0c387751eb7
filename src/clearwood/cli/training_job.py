"""What `clearwood train` does between its flags and its output."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from clearwood.boosting.checkpoints import Checkpoints
from clearwood.cli import summary
from clearwood.cli.flags import ColumnFlags
from clearwood.cli.output import remark
from clearwood.dataset.dataset import Dataset
from clearwood.dataset.streaming import is_large, streamed_dataset
from clearwood.evaluation.cross_validation import cross_validate_examples
from clearwood.fitting.fit import examples_for, fit, validation_set
from clearwood.fitting.trial import scores_for_new_rows
from clearwood.io.options import ReadOptions
from clearwood.learners.base import Learner
from clearwood.metrics.scores import Scores
from clearwood.model import Model

Figures = dict[str, Any]


@dataclass(frozen=True)
class TrainingJob:
    data: Path
    columns: ColumnFlags
    options: ReadOptions
    learner: Learner
    validation: Path | None
    checkpoints: Checkpoints | None

    def here(self, folds: int | None, most_steps: int) -> tuple[Model, Figures, Scores | None]:
        learner, examples = self.learner, None
        is_streamed = learner.needs_only_bins and folds is None and is_large(self.data)
        table, roles = self.columns.open(self.data, self.options, lazily=is_streamed)
        if is_streamed:
            dataset = streamed_dataset(table, roles, learner.likely_task())
        else:
            examples = examples_for(learner, table, roles)
            dataset = examples.for_training()
        held_examples = held_out = scores = None
        if self.validation:
            held_examples, held_out = validation_set(
                self.validation, dataset.schema, roles, self.options
            )
        for line in summary.table_lines(dataset):
            remark(line)
        if examples and folds is not None:
            scores = cross_validate_examples(learner, examples, folds, held_examples)
        model = fit(learner, dataset, held_out, most_steps, self.checkpoints)
        figures = summary.model_figures(model, dataset, held_out)
        figures["held_out"] = scores_for_new_rows(learner, model, dataset, held_out)
        return model, figures, scores

    def on_cluster(self, address: str) -> tuple[Model, Figures]:
        from clearwood.distributed.fitting import connected, fit_on_cluster

        with connected(address) as client:
            table, roles = self.columns.open(self.data, self.options, lazily=True)
            given = self.learner, self.validation, self.checkpoints, self.options
            outcome = fit_on_cluster(
                client, table, roles, *given, describe=partial(_described, self.learner)
            )
        lines, held_out = outcome.description
        for line in lines:
            remark(line)
        figures = summary.model_figures(outcome.model, None, None) | {"held_out": held_out}
        return outcome.model, figures | outcome.traffic


def _described(
    learner: Learner, model: Model, dataset: Dataset, validation: Dataset | None
) -> tuple[list[str], dict[str, float]]:
    return summary.table_lines(dataset), scores_for_new_rows(learner, model, dataset, validation)
