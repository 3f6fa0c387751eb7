"""Partial dependence: the mean prediction when every row is given the same value of a feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from clearwood.errors import counted
from clearwood.explain.rows import (
    count_rows,
    decoded,
    frame_of,
    matrix_of,
    narrowed,
    require_count,
    sampled_rows,
    value_text,
)
from clearwood.formatting import grid
from clearwood.predict.predictor import Encoded, Predictor
from clearwood.runtime.kernel import Floats
from clearwood.runtime.progress import progress
from clearwood.table.column import Column, Kind, Label

MOST_ROWS = 2_000
POINTS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    columns: tuple[Column, ...]
    points: Floats  # (points, features), encoded; NaN stands for a missing value
    means: Floats  # (points, classes) of probabilities, or (points, 1) of numbers
    classes: tuple[Label, ...]  # empty in regression
    rows: int

    @property
    def table(self) -> pl.DataFrame:
        """A row for each point: the features' values, then `prediction` or each `p_<class>`."""
        names = [f"p_{label}" for label in self.classes] or ["prediction"]
        values = [
            (column.name, decoded(column, points))
            for column, points in zip(self.columns, self.points.T, strict=True)
        ]
        return frame_of([*values, *zip(names, self.means.T.copy(), strict=True)])

    def to_dict(self) -> dict[str, Any]:
        features = [column.name for column in self.columns]
        return {"features": features, "rows": self.rows, "points": self.table.to_dicts()}

    def __repr__(self) -> str:
        table, n, style = self.table, len(self.columns), ".4f" if self.classes else ".6g"
        lines = [
            [*map(value_text, row[:n]), *(format(mean, style) for mean in row[n:])]
            for row in table.iter_rows()
        ]
        body = grid([table.columns, *lines], "<" * n + ">" * (table.width - n))
        return f"Mean prediction for {counted(self.rows, 'row')} given each value\n\n{body}"


def partial_dependence(
    predictor: Predictor,
    encoded: Encoded,
    features: Sequence[int],
    *,
    grids: Sequence[Floats | None] | None = None,
    n_points: int = POINTS,
    weight: Floats | None = None,
    max_rows: int | None = MOST_ROWS,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Dependence:
    """At every combination of the features' grids, which by default come from the rows."""
    require_count("n_points", n_points, 2)
    schema, n_rows = predictor.ensemble.schema, count_rows(encoded)
    rows = sampled_rows(n_rows, max_rows, random_state)
    columns = tuple(schema.inputs[feature] for feature in features)
    found = matrix_of(encoded, np.arange(n_rows), np.array(features)).T
    axes = [
        default_grid(column, values, n_points) if given is None else given
        for column, values, given in zip(columns, found, grids or [None] * len(found), strict=True)
    ]
    points = np.array(list(product(*axes)))
    used, predictor = narrowed(predictor)
    matrix, is_used = matrix_of(encoded, rows, used), np.isin(features, used)
    places = np.searchsorted(used, np.array(features)[is_used])
    means = np.empty((len(points), schema.n_outputs))
    weight = None if weight is None else weight[rows]
    with progress("Predicting", len(points)) as advance:
        for index, point in enumerate(points):
            matrix[:, places] = point[is_used]
            means[index] = np.average(predictor.outputs(matrix, n_jobs), axis=0, weights=weight)
            advance(index + 1)
    return Dependence(columns, points, means, schema.target.labels, len(rows))


def default_grid(column: Column, values: Floats, n_points: int) -> Floats:
    """Every value if they are few, else evenly spaced quantiles or the commonest categories.
    Then NaN, if any is missing."""
    known = values[~np.isnan(values)]
    points, counts = np.unique(known, return_counts=True)
    if len(points) > n_points and column.kind is Kind.CATEGORY:
        points = np.sort(points[np.argsort(-counts, kind="stable")[:n_points]])
    elif len(points) > n_points:
        levels = (np.arange(n_points) + 0.5) / n_points
        quantiles = np.unique(np.quantile(known, levels, method="inverted_cdf"))
        # Where one value fills most rows, its quantiles would show no curve at all.
        is_flat = len(quantiles) < max(2, n_points // 2)
        spaced = np.quantile(points, levels, method="inverted_cdf")
        points = np.union1d(quantiles, spaced[1::2]) if is_flat else quantiles
    return np.append(points, [np.nan] * (len(known) < len(values)))
