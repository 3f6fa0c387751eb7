"""The commands that make a model ready to serve: `threshold`, `compact` and `export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from clearwood.cli import flags
from clearwood.cli.flags import Json, ListFlag, Output, ReadFlags, SavedModel, Threads
from clearwood.cli.output import check_destination, check_model_name, print_file, print_json, remark
from clearwood.errors import ClearwoodError

_SQL = Parameter(group=Group("SQL", sort_key=(1, 0)))
_FORMATS = {".sql": "sql", ".py": "python", ".onnx": "onnx"}


def threshold(
    model: SavedModel,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    at: float | None = None,
    false_positive: float | None = None,
    false_negative: float | None = None,
) -> None:
    """Save a model of two classes with the probability from which it predicts the positive one.

    Args:
        output: Save the new model in this file.
        at: The threshold. Or give the two costs, for the threshold of least expected cost.
        false_positive: The cost of predicting the positive class wrongly.
        false_negative: The cost of missing a positive row.
    """
    from clearwood.loading import load

    if at is None and false_positive is None and false_negative is None:
        raise ClearwoodError("Give --at, or else --false-positive and --false-negative.")
    check_destination(output, model)
    check_model_name(output)
    new = load(model).with_threshold(
        at, false_positive=false_positive, false_negative=false_negative
    )
    new.save(output)
    remark(
        f"Saved {output}. It predicts {new.positive!r} from a probability of {new.threshold:.4g}."
    )


def compact(
    model: SavedModel,
    data: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    max_leaves: int = 5000,
    random_state: int = 0,
    n_jobs: Threads = None,
    as_json: Json = False,
    target: flags.TargetFlag = None,
    read_flags: ReadFlags = None,
) -> None:
    """Save a small model that imitates a large one, and say what it lost.

    Args:
        data: Rows like those to be predicted. The target is scored if the table has it.
        output: Save the small model in this file.
        max_leaves: The most leaves in all its trees.
        random_state: The seed of the rows that are held out, and of those that are made up.
    """
    from clearwood.cli.saved import load_one
    from clearwood.dataset.roles.examples import open_with_any_target

    check_destination(output, model, data)
    check_model_name(output)
    loaded = load_one(model, target, n_jobs)
    table = open_with_any_target(data, loaded.schema, flags.read_options(read_flags))
    small = loaded.compact(table, max_leaves, random_state=random_state)
    small.save(output)
    remark(f"Saved {output}")
    if as_json:
        print_json(small.compaction)


def export(
    model: SavedModel,
    /,
    *,
    to: Literal["sql", "python", "onnx"] | None = None,
    output: Output = None,
    check: Path | None = None,
    as_json: Json = False,
    dialect: Annotated[Literal["sqlite", "duckdb", "postgres", "postgresql"] | None, _SQL] = None,
    table: Annotated[str | None, _SQL] = None,
    keep: Annotated[ListFlag, _SQL] = None,
    layout: Annotated[Literal["auto", "case", "tables"] | None, _SQL] = None,
    target: flags.TargetFlag = None,
    read_flags: ReadFlags = None,
) -> None:
    """Write a model as SQL, Python or ONNX that gives the same answers.

    Args:
        to: The format. By default the one that the output's suffix names.
        output: Write to this file.
        check: Run the export on this table's rows, and report how far it is from the model.
        dialect: The database. [default: sqlite]
        table: The table or view to score, as in loans or sales.loans. [default: data]
        keep: Columns to return beside the predictions, such as keys.
        layout: The trees as CASE expressions, or as tables to walk. [default: auto]
    """
    from clearwood.cli.saved import load_one
    from clearwood.runtime.atomic import write_atomically

    form = _format(to, output)
    kept = keep and flags.listed(keep)
    query = flags.given({"dialect": dialect, "table": table, "keep": kept, "layout": layout})
    if query and form != "sql":
        raise ClearwoodError(f"--{next(iter(query))} is an option of --to sql alone.")
    if check is None and (as_json or flags.read_options(read_flags).given()):
        raise ClearwoodError("--json and the file options act only with --check.")
    if form == "onnx" and not (output or check) and sys.stdout.isatty():
        raise ClearwoodError("ONNX is not text. Name a file with -o.")
    check_destination(output, model, check)

    loaded = load_one(model, target)
    if form == "onnx":
        content = loaded.to_onnx()
    else:
        content = (loaded.to_sql(**query) if form == "sql" else loaded.to_python()).encode()
    if check:
        from clearwood.cli.export_check import check_export

        engine = (dialect or "sqlite") if form == "sql" else form
        check_export(loaded, content, engine, query, check, flags.read_options(read_flags), as_json)
    if output:
        write_atomically(output, content)
        remark(f"Wrote {output} ({len(content):,} bytes).")
    elif not check:
        print_file(content)


def _format(to: str | None, output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    form = to or _FORMATS.get(suffix)
    if form is None:
        raise ClearwoodError("Choose a format: --to sql, --to python or --to onnx.")
    # An export under the name of a table or a model would replace that.
    if suffix not in ("", ".txt") and _FORMATS.get(suffix) != form:
        right = next(each for each, name in _FORMATS.items() if name == form)
        raise ClearwoodError(f"--to {form} does not write a {suffix} file. Name it {right}.")
    return form
