"""`clearwood train`."""

from pathlib import Path
from textwrap import indent

from clearwood.cli.flags import (
    ColumnFlags,
    Json,
    LearnerFlags,
    ModelName,
    Output,
    ReadFlags,
    Switch,
    learner_from,
    read_options,
)
from clearwood.cli.output import check_destination, check_model_name, print_json, remark
from clearwood.errors import ClearwoodError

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
    steps: Switch = False,
    max_steps: int | None = None,
    markdown: Switch = False,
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
        steps: Show the working: each node's candidates, each pruning decision and each round.
        max_steps: The most nodes, decisions and rounds to show. Implies --steps. [default: 50]
        markdown: Print the steps as Markdown. Implies --steps.
    """
    learner, options = learner_from(model, learner_flags), read_options(read_flags)
    check_destination(output, data, validation)
    check_model_name(output)
    if markdown and as_json:
        raise ClearwoodError("Choose --markdown or --json, not both.")
    if max_steps is not None and max_steps < 1:
        raise ClearwoodError(f"--max-steps must be 1 or more, not {max_steps}.")

    from clearwood.cli import summary
    from clearwood.evaluation.cross_validation import cross_validate_examples
    from clearwood.training import examples_for, fit, steps_wanted, validation_set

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
    most_steps = steps_wanted(max_steps or steps or markdown)
    trained = fit(learner, dataset, held_out, most_steps)
    figures = summary.model_figures(trained, dataset, held_out)
    remark(summary.model_line(figures))
    if output:
        trained.save(output)
        remark(f"Saved {output}")

    if as_json:
        figures |= {"steps": trained.steps().to_dict()} if most_steps else {}
        print_json(figures | ({"cross_validation": scores} if scores else {}))
        return
    if markdown:
        print(trained.steps().to_markdown())
    elif most_steps:
        print(trained.steps())
    elif output and trained.n_trees == 1 and trained.n_leaves > _MOST_LEAVES_PRINTED_WHEN_SAVED:
        remark(f"To read the tree: clearwood show {output}")
    else:
        print(trained)
    if scores:
        text = f"{folds}-fold cross-validation\n{scores}"
        print(f"\n{indent(text, '    ') if markdown else text}")
