"""`export --check`: running an export on the user's rows."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from clearwood.cli.first_look import in_seconds
from clearwood.cli.output import print_json
from clearwood.errors import ClearwoodError, counted, notice
from clearwood.export import engines
from clearwood.export.engines import raw_text_columns
from clearwood.io.options import ReadOptions
from clearwood.io.paths import opened
from clearwood.io.read import read_file
from clearwood.io.request import Request
from clearwood.model import Model

_ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB", "python": "Python", "onnx": "onnxruntime"}


def check_export(
    model: Model,
    content: bytes,
    engine: str,
    query: dict[str, Any],
    data: Path,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Runs the very bytes that are written on the file as it stands, while the model gets the
    file as `predict` reads it. `query` has the options that were given for SQL."""
    if engine not in _ENGINES:
        raise ClearwoodError(
            "--check cannot run PostgreSQL, which needs a server. Leave it out, and compare "
            "the query's results on your server with those of clearwood predict."
        )
    schema, title = model.schema, _ENGINES[engine]
    with _rereadable(data) as path:
        frame = read_file(path, options, Request(model.features, expected=schema.inputs)).frame
        texts = raw_text_columns(path, options, schema.inputs)
    if frame.is_empty():
        raise ClearwoodError(f"{data} has no rows to check.")
    predict = model.predict_proba if schema.is_classification else model.predict
    expected = predict(frame).reshape(frame.height, -1)
    agrees = False
    try:
        stored = _as_stored(frame.with_columns(texts), [*model.features, *query.get("keep", ())])
        if engine == "onnx":
            answers = engines.in_onnxruntime(content, stored, schema)
        elif engine == "python":
            answers = engines.in_python(content.decode(), stored, schema)
        else:
            run = engines.in_sqlite if engine == "sqlite" else engines.in_duckdb
            answers = run(content.decode(), query.get("table", "data"), stored, schema)
        found = engines.agreement(answers, expected, schema)
        agrees = not found.rows_that_differ
    except ClearwoodError:
        raise
    except Exception as error:  # each engine has errors of its own
        reason = str(error).partition("\n")[0]
        raise ClearwoodError(f"{title} could not run the export: {reason}") from error
    finally:
        if texts and not agrees:
            notice(
                f"The export does not tidy its input as predict tidies {data}. For a table "
                f"that it takes: clearwood describe {data} -o tidy.csv"
            )
    if as_json:
        print_json({"engine": title, **asdict(found)})
    else:
        rows = counted(found.rows, "row")
        print(f"Checked {rows} in {title}: largest difference {found.largest_difference:.2g}.")
    if not agrees:
        raise ClearwoodError(
            f"The export differs from the model on {counted(found.rows_that_differ, 'row')}, "
            "so it was not written."
        )


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """The file itself, or a copy of what a pipe gives."""
    if path.expanduser().is_file():
        yield path
        return
    with opened(path) as content, tempfile.TemporaryDirectory(prefix="clearwood-") as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(content.read())
        yield copy


def _as_stored(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """With times of day as seconds, and empty columns for the keys, which no answer depends on."""

    def stored(name: str) -> pl.Series:
        if name not in frame.columns or frame[name].dtype == pl.Null:
            return pl.Series(name, [None] * frame.height, pl.String)
        return in_seconds(frame[name])

    return pl.DataFrame([stored(name) for name in dict.fromkeys(names)])
