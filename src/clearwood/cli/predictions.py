"""Predictions as a table file."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl

from clearwood.data.table import Table
from clearwood.errors import ClearwoodError
from clearwood.model import Model
from clearwood.tree.prediction import likeliest

# Text that a spreadsheet would run. A lone sign or a signed number is harmless and is kept.
_FORMULA = re.compile(r"(?![+-](?:\d+\.?\d*|\.\d+)?(?:[eE][+-]?\d+)?$)\s*[=+\-@]|[\t\r]")


def predictions_file(model: Model, table: Table, proba: bool, path: Path | None) -> bytes:
    """Parquet if the path says so, else CSV."""
    is_parquet = path is not None and path.suffix.lower() == ".parquet"
    if model.classes is None and not proba:
        frame = pl.DataFrame({"prediction": model.predict(table)})
    else:
        shares, classes = model.predict_proba(table), model.classes or []
        labels = classes if is_parquet else [_as_cell(label) for label in classes]
        columns = {"prediction": pl.Series(labels, strict=False).gather(likeliest(shares))}
        if proba:
            names = (f"p_{label}" for label in classes)
            columns |= {
                name: pl.Series(np.ascontiguousarray(each))
                for name, each in zip(names, shares.T, strict=True)
            }
        frame = pl.DataFrame(columns)
    buffer = io.BytesIO()
    (frame.write_parquet if is_parquet else frame.write_csv)(buffer)
    return buffer.getvalue()


def check_suffix(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in (
        ".xlsx",
        ".xls",
        ".json",
        ".arff",
        ".tsv",
        ".cw",
    ):
        raise ClearwoodError(f"Predictions are written as .csv or .parquet, not {path.suffix}.")


def _as_cell(label: object) -> object:
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label
