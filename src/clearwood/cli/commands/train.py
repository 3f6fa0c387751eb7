"""`clearwood train`."""

from pathlib import Path

from clearwood.cli.flags import (
    ColumnFlags,
    Json,
    LearnerFlags,
    ModelName,
    Output,
    ReadFlags,
    learner_from,
    read_options,
)
from clearwood.cli.output import check_destination, check_model_name, print_json, remark

_MOST_LEAVES_PRINTED_WHEN_SAVED = 200


def train(
    data: Path,
    /,
    *,
    columns: ColumnFlags,
    model: ModelName = "cart",
    output: Output = None,
    validation: Path | None = None,
    folds: int | None = None,
    as_json: Json = False,
    learner_flags: LearnerFlags = None,
    read_flags: ReadFlags = None,
) -> None:
    """Train a model on a table. A single tree is printed.

    Args:
        data: A CSV, Parquet, Excel, ARFF or C4.5 file.
        model: The learner.
        output: Save the model in this file.
        validation: A table on which to score the model, and to prune it or stop it early.
        folds: Also give scores from cross-validation with this many folds.
    """
    learner, options = learner_from(model, learner_flags), read_options(read_flags)
    check_destination(output, data, validation)
    check_model_name(output)

    from clearwood.cli import summary
    from clearwood.evaluation.cross_validation import cross_validate_examples
    from clearwood.training import examples_for, fit, validation_set

    table, roles = columns.open(data, options)
    examples = examples_for(learner, table, roles)
    dataset = examples.for_training()
    held_examples, held_out = (
        validation_set(validation, dataset.schema, roles, options) if validation else (None, None)
    )
    for line in summary.table_lines(dataset):
        remark(line)
    scores = (
        None if folds is None else cross_validate_examples(learner, examples, folds, held_examples)
    )
    trained = fit(learner, dataset, held_out)
    figures = summary.model_figures(trained, dataset, held_out)
    remark(summary.model_line(figures))
    if output:
        trained.save(output)
        remark(f"Saved {output}")

    if as_json:
        print_json(figures | ({"cross_validation": scores} if scores else {}))
        return
    if output and trained.n_trees == 1 and trained.n_leaves > _MOST_LEAVES_PRINTED_WHEN_SAVED:
        remark(f"To read the tree: clearwood show {output}")
    else:
        print(trained)
    if scores:
        print(f"\n{folds}-fold cross-validation\n{scores}")
