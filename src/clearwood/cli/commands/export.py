"""`clearwood export`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from clearwood.cli.flags import Json, Output, ReadFlags, read_options
from clearwood.cli.lists import ListFlag, listed
from clearwood.cli.output import check_destination, print_file, print_json, remark
from clearwood.errors import ClearwoodError, counted

if TYPE_CHECKING:
    from clearwood.export.engines import Agreement

_SQL = Parameter(group=Group("SQL", sort_key=(1, 0)))
_FORMATS = {".sql": "sql", ".py": "python", ".onnx": "onnx"}


def export(
    model: Path,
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
    read_flags: ReadFlags = None,
) -> None:
    """Write a model as SQL, Python or ONNX that gives the same answers.

    Args:
        model: A model saved by train.
        to: The format. By default the one that the output's suffix names.
        output: Write to this file.
        check: Run the export on this table's rows, and report how far it is from the model.
        dialect: The database. [default: sqlite]
        table: The table or view to score, as in loans or sales.loans. [default: data]
        keep: Columns to return beside the predictions, such as keys.
        layout: The trees as CASE expressions, or as tables to walk. [default: auto]
    """
    from clearwood.cli.exports import Export, Query
    from clearwood.model import load
    from clearwood.runtime.atomic import write_atomically

    form = _format(to, output)
    given = {
        "dialect": dialect,
        "table": table,
        "keep": keep and listed(keep),
        "layout": layout,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if given and form != "sql":
        raise ClearwoodError(f"--{next(iter(given))} is an option of --to sql alone.")
    if check is None and (as_json or read_options(read_flags).given()):
        raise ClearwoodError("--json and the file options act only with --check.")
    if form == "onnx" and not (output or check) and sys.stdout.isatty():
        raise ClearwoodError("ONNX is not text. Name a file with -o.")
    check_destination(output, model, check)

    made = Export(load(model), form, Query(**given))  # type: ignore[arg-type]
    if check:
        _report(*made.check(check, read_options(read_flags)), as_json)
    if output:
        write_atomically(output, made.content)
        remark(f"Wrote {output} ({len(made.content):,} bytes).")
    elif not check:
        print_file(made.content)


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


def _report(engine: str, found: "Agreement", as_json: bool) -> None:
    if as_json:
        print_json({"engine": engine, **asdict(found)})
    else:
        rows = counted(found.rows, "row")
        print(f"Checked {rows} in {engine}: largest difference {found.largest_difference:.2g}.")
    if found.rows_that_differ:
        raise ClearwoodError(
            f"The export differs from the model on {counted(found.rows_that_differ, 'row')}, "
            "so it was not written."
        )
