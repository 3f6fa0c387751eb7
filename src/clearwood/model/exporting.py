"""A model as SQL, Python or ONNX."""

import os
from collections.abc import Sequence
from typing import Literal

from clearwood.errors import ClearwoodError
from clearwood.model.predicting import Predicting
from clearwood.runtime.atomic import write_atomically
from clearwood.runtime.extras import require


class Exporting(Predicting):
    def to_sql(
        self,
        table: str = "data",
        dialect: str = "sqlite",
        *,
        keep: str | Sequence[str] = (),
        layout: Literal["auto", "case", "tables"] = "auto",
    ) -> str:
        """A SELECT on `table` that returns the columns in `keep`, `prediction` and a `p_<class>`
        for each class. `dialect` is "sqlite", "duckdb" or "postgres". `layout` writes the trees as
        CASE expressions, or as tables that the query walks."""
        from clearwood.export.sql.query import to_sql

        names = [keep] if isinstance(keep, str) else keep
        if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
            raise ClearwoodError(f"keep must be a list of column names, not {keep!r}.")
        return to_sql(self.ensemble, table, dialect, list(dict.fromkeys(names)), layout)

    def to_python(self, path: str | os.PathLike[str] | None = None) -> str:
        """The source of a module that needs only the standard library. It is saved too, if there
        is a `path`."""
        from clearwood.export.python.module import to_python

        source = to_python(self.ensemble)
        if path is not None:
            write_atomically(path, source.encode())
        return source

    def to_onnx(self, path: str | os.PathLike[str] | None = None) -> bytes:
        """An ONNX model with an input for each feature. It is saved too, if there is a
        `path`."""
        require("onnx", extra="onnx", purpose="Exporting to ONNX")
        from clearwood.export.onnx.model import to_onnx

        content = to_onnx(self.ensemble)
        if path is not None:
            write_atomically(path, content)
        return content
