"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from clearwood import __version__
from clearwood.cli.flags import (
    ColumnFlags,
    Json,
    LearnerFlags,
    ModelName,
    ReadFlags,
    learner_from,
    read_options,
)
from clearwood.cli.output import check_destination, check_model_name, is_utf8, print_json, remark
from clearwood.errors import ClearwoodError, ClearwoodWarning
from clearwood.layout import printable

app = App(
    name="clearwood",
    help="Decision trees that show their work, trained straight from your table.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
)

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
_MOST_LEAVES_PRINTED_WHEN_SAVED = 200


@app.command(sort_key=0)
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


@app.command(sort_key=1)
def predict(
    model: Path,
    data: Path,
    /,
    *,
    proba: Switch = False,
    quantiles: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    n_jobs: int | None = None,
    output: Output = None,
    read_flags: ReadFlags = None,
) -> None:
    """Predict each row of a table, as CSV.

    Args:
        model: A model saved by train.
        data: A table with the model's feature columns, in any order.
        proba: Add a column p_<class> for each class.
        quantiles: For a regression forest, add a column q_<level> for each, as in 0.05,0.95.
        n_jobs: The most threads to use. [default: every CPU]
        output: Write to this .csv or .parquet file.
    """
    from clearwood.cli.predictions import check_suffix, predictions_file
    from clearwood.data.table import open_table
    from clearwood.model import load
    from clearwood.runtime.atomic import write_atomically

    check_destination(output, model, data)
    check_suffix(output)
    loaded, options = load(model, n_jobs), read_options(read_flags)
    table = open_table(data, options, only=loaded.features, expected=loaded.schema.features)
    content = predictions_file(loaded, table, proba, quantiles or [], output)
    if output:
        write_atomically(output, content)
    elif sys.stdout.isatty():
        for line in content.decode().splitlines():
            print(printable(line))
    else:
        sys.stdout.buffer.write(content)


@app.command(sort_key=2)
def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    weight: str | None = None,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Score a model on a table whose targets are known.

    Args:
        model: A model saved by train.
        data: A table with the model's features and its target.
        weight: The column of row weights.
    """
    from clearwood.evaluation.scores import evaluate_file
    from clearwood.model import load

    scores = evaluate_file(load(model), data, weight, read_options(read_flags))
    (print_json if as_json else print)(scores)


@app.command(sort_key=3)
def gains(
    data: Path,
    /,
    *,
    columns: ColumnFlags,
    where: Annotated[list[str] | None, Parameter(negative=())] = None,
    splits: Switch = False,
    as_json: Json = False,
    read_flags: ReadFlags = None,
) -> None:
    """Print a table's entropy and Gini, and each feature's gain, gain ratio and Gini index.

    Args:
        data: A CSV, Parquet, Excel, ARFF or C4.5 file.
        where: Use only the rows that meet this, such as colour=green or size<=3. Repeatable.
        splits: Also list every threshold, and every category against the rest.
    """
    from clearwood.explain.gains import figures_text, gains_of

    found = gains_of(*columns.open(data, read_options(read_flags), whole=bool(where)), where)
    by_feature = {name: found.splits(name) for name in found.table["feature"]} if splits else {}
    if as_json:
        listed = {name: table.to_dicts() for name, table in by_feature.items()}
        print_json(found.to_dict() | ({"splits": listed} if splits else {}))
        return
    print(found)
    for name, table in by_feature.items():
        print(f"\n{printable(name)}\n{figures_text(table)}")


@app.command(sort_key=4)
def show(model: Path, /, *, tree: int | None = None, as_json: Json = False) -> None:
    """Print a saved tree. With --json, print its nested-dict form.

    Args:
        model: A model saved by train.
        tree: Which of an ensemble's trees to print, counting from 0.
    """
    from clearwood.draw.nested import nested_json
    from clearwood.model import load

    loaded = load(model)
    if not as_json:
        print(loaded if tree is None else loaded.to_text(tree))
    elif isinstance(nested := loaded.to_dict(tree), list):
        print("[" + ",\n".join(nested_json(each, not is_utf8()) for each in nested) + "]")
    else:
        print(nested_json(nested, not is_utf8()))


def _show_notice(message: Warning | str, *_: Any, **__: Any) -> None:
    remark(f"note: {message}")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="always", category=ClearwoodWarning):
            warnings.showwarning = _show_notice
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        remark(f"error: {' '.join(str(error).split())}")
        return 2
    except ClearwoodError as error:
        remark(f"error: {error}")
        return 1
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        remark(f"error: {error.filename or 'output'}: {error.strerror}.")
        return 1
    except MemoryError:
        remark("error: There is not enough memory for this table.")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
