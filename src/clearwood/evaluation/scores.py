"""Scoring a model on a table."""

from typing import Unpack

from clearwood.dataset.roles.examples import scored_examples
from clearwood.errors import ClearwoodError
from clearwood.io.options import ReadKeywords, options_for_files
from clearwood.metrics.scores import Scores, scores_on
from clearwood.metrics.table import MetricLike, model_metric
from clearwood.model import Model
from clearwood.table.table import ColumnLike, TableLike


def evaluate(
    model: Model,
    table: TableLike,
    *,
    weight: ColumnLike | None = None,
    metric: MetricLike | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Scores:
    """Score a model on a table that has its features and its target.

    Classification gives accuracy, log_loss, auc, and a confusion matrix with a row for each actual
    class and a column for each predicted one, in the order of classes. Regression gives rmse, mae
    and r2. The model's own metric is added, or else `metric`: a name or a function. `weight` is a
    column's name, or a weight for each row. The other arguments are the options of
    `read_table`, for a file.
    """
    if not isinstance(model, Model):
        raise ClearwoodError(
            f"evaluate takes a Model first, not a {type(model).__name__}. Use load(path), or an "
            "estimator's model_."
        )
    wanted = model_metric(model.origin, model.schema.target, metric)
    examples = scored_examples(table, model.schema, weight, options_for_files(read_options, table))
    return scores_on(model.predictor, examples, wanted, model.n_jobs)
