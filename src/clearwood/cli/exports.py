"""An export that the command makes, and its check on the user's rows."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from clearwood.errors import ClearwoodError, notice
from clearwood.io.options import ReadOptions
from clearwood.model import Model

if TYPE_CHECKING:
    import polars as pl

    from clearwood.export.engines import Agreement, Answers

_ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB", "python": "Python", "onnx": "onnxruntime"}


@dataclass(frozen=True)
class Query:
    dialect: Literal["sqlite", "duckdb", "postgres", "postgresql"] = "sqlite"
    table: str = "data"
    keep: Sequence[str] = ()
    layout: Any = "auto"


@dataclass(frozen=True)
class Export:
    model: Model
    form: str
    query: Query

    @cached_property
    def content(self) -> bytes:
        model = self.model
        query = self.query
        if self.form == "onnx":
            return model.to_onnx()
        if self.form == "python":
            return model.to_python().encode()
        return model.to_sql(
            query.table, query.dialect, keep=query.keep, layout=query.layout
        ).encode()

    def check(self, data: Path, options: ReadOptions) -> tuple[str, "Agreement"]:
        """Runs the very bytes that are written on the file as it stands, while the model gets the
        file as `predict` reads it. Gives the engine's name too."""
        from clearwood.export.engines import agreement
        from clearwood.export.raw_columns import raw_text_columns
        from clearwood.io.read import read_file

        engine = self.query.dialect if self.form == "sql" else self.form
        if engine not in _ENGINES:
            raise ClearwoodError(
                "--check cannot run PostgreSQL, which needs a server. Leave it out, and compare "
                "the query's results on your server with those of clearwood predict."
            )
        schema = self.model.schema
        names = [*self.model.features, *self.query.keep]
        with _rereadable(data) as path:
            frame = read_file(path, options, only=self.model.features, expected=schema.inputs).frame
            texts = raw_text_columns(path, options, schema.inputs)
        if frame.is_empty():
            raise ClearwoodError(f"{data} has no rows to check.")
        predict = self.model.predict_proba if schema.is_classification else self.model.predict
        expected = predict(frame).reshape(frame.height, -1)
        agrees = False
        try:
            answers = self._run(engine, _as_stored(frame.with_columns(texts), names))
            found = agreement(answers, expected, schema)
            agrees = not found.rows_that_differ
        except ClearwoodError:
            raise
        except Exception as error:  # each engine has errors of its own
            reason = str(error).partition("\n")[0]
            raise ClearwoodError(
                f"{_ENGINES[engine]} could not run the export: {reason}"
            ) from error
        finally:
            if texts and not agrees:
                notice(
                    f"The export does not tidy its input as predict tidies {data}. For a table "
                    f"that it takes: clearwood.read_table({str(data)!r}).write_csv('tidy.csv')"
                )
        return _ENGINES[engine], found

    def _run(self, engine: str, frame: "pl.DataFrame") -> "Answers":
        from clearwood.export import engines

        schema = self.model.schema
        if engine == "onnx":
            return engines.in_onnxruntime(self.content, frame, schema)
        if engine == "python":
            return engines.in_python(self.content.decode(), frame, schema)
        run = engines.in_sqlite if engine == "sqlite" else engines.in_duckdb
        return run(self.content.decode(), self.query.table, frame, schema)


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """The file itself, or a copy of what a pipe gives."""
    from clearwood.io.source import opened

    if path.expanduser().is_file():
        yield path
        return
    with opened(path) as content, tempfile.TemporaryDirectory(prefix="clearwood-") as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(content.read())
        yield copy


def _as_stored(frame: "pl.DataFrame", names: list[str]) -> "pl.DataFrame":
    """With times of day as seconds, and empty columns for the keys, which no answer depends on."""
    import polars as pl

    def stored(name: str) -> pl.Series:
        if name not in frame.columns or frame[name].dtype == pl.Null:
            return pl.Series(name, [None] * frame.height, pl.String)
        if frame[name].dtype in (pl.Time, pl.Duration):
            return frame[name].cast(pl.Duration("us")).dt.total_microseconds() / 1e6
        return frame[name]

    return pl.DataFrame([stored(name) for name in dict.fromkeys(names)])
