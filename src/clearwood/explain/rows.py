"""Encoded rows as explanations need them: sampled, dense, and back in the user's values."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from clearwood.dataset.encoding.derived import TextColumn
from clearwood.dataset.encoding.matrices import Encoded
from clearwood.dataset.encoding.new_rows import as_texts
from clearwood.dataset.schema import Schema
from clearwood.dataset.where import Where, rows_where
from clearwood.ensemble.joined import TreeViews
from clearwood.ensemble.tree import copied
from clearwood.ensemble.view import is_time_of_day, threshold_text
from clearwood.errors import ClearwoodError
from clearwood.learners.options import whole_number
from clearwood.predict.predictor import Predictor
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Column, Kind
from clearwood.table.table import Table
from clearwood.table.times import time_text

_LONGEST_VALUE = 60  # characters
_MOST_VISITS = 100_000_000  # of a row to a tree
_OUTPUTS_PER_VISIT = 16  # adding this many of a leaf's values costs as much as finding the leaf


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not whole_number(least).test(value):
        raise ClearwoodError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_index(name: str, value: Any, count: int) -> None:
    if not count:
        raise ClearwoodError(f"The table has no {name}s.")
    if not whole_number(0).test(value) or value >= count:
        raise ClearwoodError(f"{name} must be from 0 to {count - 1}, not {value!r}.")


def chosen_rows(n_rows: int, rows: Iterable[int] | int | None) -> Ints:
    """The positions that a user gave, or all of them."""
    if rows is None:
        return np.arange(n_rows)
    positions = list(rows) if isinstance(rows, Iterable) else [rows]
    for row in positions:
        require_index("row", row, n_rows)
    return np.array(positions, np.int64)


def rows_meeting(table: Table, where: Where) -> list[int]:
    if not (rows := np.flatnonzero(rows_where(table, where)).tolist()):
        raise ClearwoodError(f"No row meets the conditions {where!r}.")
    return list(rows)


def texts_in(table: Table, schema: Schema, rows: Ints, matrix: Floats) -> dict[str, TextColumn]:
    """Some rows' own texts and categories, by the input's name, in each column where `matrix` may
    hide one. Encoded, a value that training did not have looks missing."""
    return {
        column.name: as_texts(table.cells(column.name).take(rows))
        for column, codes in zip(schema.inputs, matrix.T, strict=False)
        if column.is_text or (column.kind is Kind.CATEGORY and np.isnan(codes).any())
    }


def sampled_rows(n_rows: int, max_rows: int | None, random_state: int) -> Ints:
    """All the rows, or a random `max_rows` of them, in order."""
    require_count("random_state", random_state, 0)
    if max_rows is not None:
        require_count("max_rows", max_rows)
    if not n_rows:
        raise ClearwoodError("The table has no rows.")
    if max_rows is None or n_rows <= max_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(random_state).choice(n_rows, max_rows, replace=False))


def count_within_budget(
    predictor: Predictor, predictions_each: int, limits: tuple[int, int]
) -> int:
    """How many rows or repeats, within `limits`, can be predicted in a few seconds."""
    trees = predictor.ensemble.trees
    visits_each = max(predictions_each, 1) * len(trees)
    visits_each *= 1 + trees[0].values.shape[1] // _OUTPUTS_PER_VISIT
    return int(np.clip(_MOST_VISITS // visits_each, *limits))


def matrix_of(encoded: Encoded, rows: Ints, features: Ints | None = None) -> Floats:
    """A new (rows, features) array."""
    if isinstance(encoded, np.ndarray):
        chosen = encoded[rows] if features is None else encoded[np.ix_(rows, features)]
        return np.ascontiguousarray(chosen, np.float64)
    columns = encoded if features is None else [encoded[feature] for feature in features]
    matrix = np.empty((len(rows), len(columns)))
    for place, column in enumerate(columns):
        matrix[:, place] = column[rows]
    return matrix


def on_tested_features(predictor: Predictor) -> tuple[Ints, Predictor]:
    """The features that the trees test, with any offset, and a predictor that takes only those."""
    ensemble = predictor.ensemble
    columns = ensemble.schema.features
    used = ensemble.used_features
    if len(used) in (0, len(columns)):
        return np.arange(len(columns)), predictor
    tests = copied(ensemble.joined.tests)
    tests["feature"] = used.searchsorted(tests["feature"])
    trees = TreeViews(ensemble.joined._replace(tests=tests))
    schema = Schema(tuple(columns[feature] for feature in used), ensemble.schema.target)
    return used, Predictor(replace(ensemble, schema=schema, trees=trees))


def decoded(column: Column, values: Floats) -> list[Any]:
    """Numbers, categories, or times as ISO 8601 text. A missing value is None."""
    known = ~np.isnan(values)
    cells = np.full(len(values), None, object)
    if column.kind is Kind.CATEGORY:
        cells[known] = np.array(column.labels, object)[values[known].astype(np.int64)]
    elif column.kind.is_time:
        cells[known] = [time_text(value, column.kind) for value in values[known]]
    elif is_time_of_day(column):
        cells[known] = [threshold_text(column, value) for value in values[known]]
    else:
        cells[known] = values[known]
    return list(cells)


def decoded_texts(texts: TextColumn, rows: Any) -> list[Any]:
    return [None if np.isnan(code) else texts.labels[int(code)] for code in texts.codes[rows]]


def value_text(value: Any) -> str:
    if value is None:
        return "missing"
    text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def frame_of(columns: list[tuple[str, Any]]) -> pl.DataFrame:
    """A name that an earlier column has taken gains an underscore."""
    named: dict[str, pl.Series] = {}
    for name, values in columns:
        while name in named:
            name += "_"
        named[name] = pl.Series(values, strict=False)
    return pl.DataFrame(named)
