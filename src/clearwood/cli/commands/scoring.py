"""The commands that run a saved model on a table: `predict`, `evaluate` and `report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from clearwood.cli import flags
from clearwood.cli.flags import Json, ListFlag, Output, ReadFlags, SavedModel, Switch, Threads
from clearwood.cli.output import check_destination, print_json


def predict(
    model: SavedModel,
    data: Path,
    /,
    *,
    proba: Switch = False,
    keep: ListFlag = None,
    quantiles: ListFlag = None,
    interval: float | None = None,
    survival: ListFlag = None,
    n_jobs: Threads = None,
    output: Output = None,
    read_flags: ReadFlags = None,
) -> None:
    """Predict each row of a table, as CSV. The table may be larger than memory.

    Args:
        data: A table with the model's feature columns, in any order; - for standard input.
        proba: Add a column p_<class> for each class.
        keep: Columns to copy before the predictions, such as keys.
        quantiles: For a regression forest, add a column q_<level> for each, as in 0.05,0.95.
        interval: Add the columns lower and upper, between which this share of targets fall.
        survival: Add a column s_<time> for each time, with the chance of no event by then.
        output: Write to this .csv, .parquet or .xlsx file.
    """
    from clearwood.cli.predictions import check_suffix, predictions, write
    from clearwood.io.read import read_batches
    from clearwood.loading import load

    check_destination(output, model, data)
    check_suffix(output)
    loaded = load(model, n_jobs)
    options = flags.read_options(read_flags)
    batches = read_batches(data, options, loaded.inputs, list(dict.fromkeys(flags.listed(keep))))
    write(
        predictions(
            loaded, batches, proba, flags.listed(quantiles), interval, flags.listed(survival)
        ),
        output,
    )


def evaluate(
    model: SavedModel,
    data: Path,
    /,
    *,
    weight: str | None = None,
    metric: flags.MetricFlag = None,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Score a model on a table whose targets are known.

    Args:
        data: A table with the model's features and its target.
        weight: The column of row weights.
    """
    from clearwood.evaluation import scores
    from clearwood.loading import load

    options = flags.read_options(read_flags).given()
    found = scores.evaluate(load(model), data, weight=weight, metric=metric, **options)
    print_json(found) if as_json else print(found)


def report(
    model: SavedModel,
    data: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    weight: str | None = None,
    metric: flags.MetricFlag = None,
    tree: int = 0,
    n_jobs: Threads = None,
    target: flags.TargetFlag = None,
    read_flags: ReadFlags = None,
) -> None:
    """Write one HTML page with a model's scores, charts and tree. It works offline.

    Args:
        data: A table with the model's features and its target, best of rows not trained on.
        output: The .html file to write.
        weight: The column of row weights.
        tree: Which of an ensemble's trees to show, counting from 0.
    """
    from clearwood.cli.saved import load_one
    from clearwood.dataset.roles.examples import open_for_scoring

    check_destination(output, model, data)
    loaded = load_one(model, target, n_jobs)
    table = open_for_scoring(data, loaded.schema, weight, flags.read_options(read_flags))
    loaded.report(table, output, weight=weight, metric=metric, tree=tree, table_name=data.name)
