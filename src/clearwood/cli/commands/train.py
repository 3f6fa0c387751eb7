"""`clearwood train`."""

from contextlib import nullcontext
from pathlib import Path
from textwrap import indent
from typing import Any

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
    scheduler: str | None = None,
    checkpoint: Path | None = None,
    steps: Switch = False,
    max_steps: int | None = None,
    markdown: Switch = False,
    as_json: Json = False,
    learner_flags: LearnerFlags = None,
    read_flags: ReadFlags = None,
) -> None:
    """Train a model on a table. A single tree is printed.

    Args:
        data: A CSV, Parquet, Excel, ARFF or C4.5 file, or a folder or pattern of files.
        model: The learner.
        output: Save the model in this file.
        validation: A table on which to score the model, and to prune it or stop it early.
        folds: Also give scores from cross-validation with this many folds.
        scheduler: Train on the Dask cluster at this address.
        checkpoint: Save boosting's progress in this file, and resume from it.
        steps: Show the working: each node's candidates, each pruning decision and each round.
        max_steps: The most nodes, decisions and rounds to show. Implies --steps. [default: 50]
        markdown: Print the steps as Markdown. Implies --steps.
    """
    learner = learner_from(model, learner_flags)
    options = read_options(read_flags)
    check_destination(output, data, validation)
    check_model_name(output)
    if scheduler and (folds or steps or max_steps or markdown):
        raise ClearwoodError("--folds and --steps do not work with --scheduler.")
    if checkpoint and output and checkpoint.resolve() == output.resolve():
        raise ClearwoodError("--checkpoint and -o must be different files.")
    if markdown and as_json:
        raise ClearwoodError("Choose --markdown or --json, not both.")
    if max_steps is not None and max_steps < 1:
        raise ClearwoodError(f"--max-steps must be 1 or more, not {max_steps}.")

    from clearwood.cli import summary
    from clearwood.cli.training_job import train_here, train_on_cluster
    from clearwood.fitting.datasets import streams
    from clearwood.fitting.fit import checkpoints_at, steps_wanted
    from clearwood.fitting.job import Job

    most_steps = steps_wanted(max_steps or steps or markdown)
    checkpoints = checkpoints_at(checkpoint, learner)
    cluster: Any = nullcontext()
    if scheduler:
        from clearwood.distributed.fitting import connected

        cluster = connected(scheduler)
    with cluster as client:
        is_lazy = client is not None or (folds is None and streams(learner, data))
        table, roles = columns.open(data, options, lazily=is_lazy)
        job = Job(
            learner=learner,
            roles=roles,
            validation=validation,
            options=options,
            most_steps=most_steps,
            checkpoints=checkpoints,
        )
        if client is None:
            trained, figures, scores = train_here(job, table, folds)
        else:
            (trained, figures) = train_on_cluster(job, table, client)
            scores = None
    remark(summary.model_line(figures))
    remark(summary.held_out_line(figures["held_out"]))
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
