"""Predictions as a table file."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
import polars as pl

from clearwood.data.table import Table
from clearwood.errors import ClearwoodError, ClearwoodWarning
from clearwood.model import Model
from clearwood.tree.prediction import likeliest

# Text that a spreadsheet would run. A lone sign or a signed number is harmless and is kept.
_FORMULA = re.compile(r"(?![+-](?:\d+\.?\d*|\.\d+)?(?:[eE][+-]?\d+)?$)\s*[=+\-@]|[\t\r]")


def predictions_file(
    model: Model, table: Table, proba: bool, quantiles: list[str], path: Path | None
) -> bytes:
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
    if quantiles:
        levels = _levels(quantiles)
        with warnings.catch_warnings(action="ignore", category=ClearwoodWarning):  # said already
            found = model.predict_quantiles(table, levels)
        frame = frame.hstack(
            pl.DataFrame(found, [f"q_{level:g}" for level in levels], orient="row")
        )
    buffer = io.BytesIO()
    (frame.write_parquet if is_parquet else frame.write_csv)(buffer)
    return buffer.getvalue()


def _levels(texts: list[str]) -> list[float]:
    try:
        return list(dict.fromkeys(float(level) for text in texts for level in text.split(",")))
    except ValueError:
        raise ClearwoodError("--quantiles takes numbers from 0 to 1, as in 0.05,0.95.") from None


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
