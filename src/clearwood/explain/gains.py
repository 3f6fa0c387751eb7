"""The textbook's figures for every feature of a table.

They are worked out from whole contingency tables in NumPy, so they need no compiler.
"""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.roles.examples import training_examples
from clearwood.dataset.roles.roles import Roles, TableKeywords, open_with_roles
from clearwood.dataset.where import Where, rows_where
from clearwood.errors import ClearwoodError, counted, listing
from clearwood.explain.contingency import Splits, splits_of
from clearwood.features.midpoints import midpoints
from clearwood.formatting import count_text, grid
from clearwood.table.column import Column, Kind, Label
from clearwood.table.table import ColumnLike, Table, TableLike
from clearwood.table.times import time_text
from clearwood.trees.impurity import ENTROPY, GINI, TIE_TOLERANCE, impurity_of, variance_of

_FIGURES = {
    "gain": "gain",
    "split_info": "split info",
    "gain_ratio": "gain ratio",
    "gini_index": "Gini index",
}


@dataclass(frozen=True, repr=False)
class Gains:
    """`table` has a row per feature. In regression, gain is the fall in variance."""

    table: pl.DataFrame
    rows: int
    class_counts: dict[Label, float] | None
    entropy: float | None
    gini: float | None
    variance: float | None
    _splits: dict[str, tuple[Column, NDArray[np.float64], Splits]] = field(compare=False)

    def splits(self, feature: str) -> pl.DataFrame:
        """Each two-way split: at every threshold, or of every category against the rest."""
        if feature not in self._splits:
            raise ClearwoodError(f"{feature!r} is not among the features: {listing(self._splits)}.")
        column, places, splits = self._splits[feature]
        if column.kind is Kind.CATEGORY:
            where = {"category": [column.labels[int(code)] for code in places]}
        else:
            where = {"threshold": [_threshold(value, column.kind) for value in places.tolist()]}
        figures = {name: values[: len(places)] for name, values in splits.two_way.items()}
        return pl.DataFrame({**where, **figures})

    def to_dict(self) -> dict[str, Any]:
        whole = ("rows", "class_counts", "entropy", "gini", "variance")
        figures = {name: getattr(self, name) for name in whole if getattr(self, name) is not None}
        return {**figures, "features": self.table.to_dicts()}

    def __repr__(self) -> str:
        if self.class_counts is None:
            heading = f"{counted(self.rows, 'row')}: variance {self.variance:.6g}"
        else:
            counts = ", ".join(f"{label} {count_text(n)}" for label, n in self.class_counts.items())
            heading = f"{counted(self.rows, 'row')} ({counts}): "
            heading += f"entropy {self.entropy:.3f}, Gini {self.gini:.3f}"
        return f"{grid([[heading]], '<')}\n\n{figures_text(self.table)}"


def figures_text(table: pl.DataFrame) -> str:
    """Figures to three places, as the books print them. A column that says nothing is dropped."""
    empty = [name for name in table.columns if table[name].null_count() == table.height > 0]
    if "known" in table.columns and set(table["known"].to_list()) <= {1}:
        empty.append("known")
    # Unlike `drop`, this needs none of polars' threads, which a forked process lacks.
    table = pl.DataFrame([column for column in table if column.name not in empty])
    places = ".3f" if "gini_index" in table.columns else ".6g"

    def text(name: str, value: Any) -> str:
        if name in (*_FIGURES, "known") and value is not None:
            return format(value, places)
        if value is None:
            return ""
        return str(value).removesuffix(".0") if name == "threshold" else str(value)

    rows = [[text(*item) for item in row.items()] for row in table.iter_rows(named=True)]
    titles = [_FIGURES.get(name, name.replace("_", " ")) for name in table.columns]
    return grid([titles, *rows], "<" + ">" * (table.width - 1))


def gains(
    table: TableLike,
    target: ColumnLike,
    *,
    where: Where | None = None,
    **keywords: Unpack[TableKeywords],
) -> Gains:
    """The entropy and Gini of a table, and how well each feature would split it.

    Args:
        table: As for `train`.
        target: As for `train`.
        where: Conditions on the rows: "colour=green", ["size<=3", "shape!=round"] or a dict.
        keywords: `train`'s features, exclude, categorical, weight, task and classes, and the
            options for reading a file.
    """
    return gains_of(*open_with_roles(table, target, keywords, whole=where is not None), where)


def gains_of(table: Table, roles: Roles, where: Where | None) -> Gains:
    dataset = training_examples(table, roles, keeps_identifiers=True).for_training()
    if where is not None:
        dataset = dataset.take(rows_where(table, where)[dataset.rows.positions])
        if not dataset.n_rows:
            raise ClearwoodError(f"No row meets the conditions {where!r}.")

    rows, splits = [], {}
    for column, values in zip(dataset.schema.inputs, dataset.features, strict=True):
        found = splits_of(np.asarray(values, np.float64), dataset, column.kind is Kind.CATEGORY)
        places = found.distinct
        if column.kind is not Kind.CATEGORY:
            places = midpoints(places[:-1], places[1:], column.kind)
        splits[column.name] = column, places, found
        rows.append(_row(column, places, found))
    types: dict[str, Any] = dict.fromkeys(rows[0], pl.Float64)
    types |= {"feature": str, "date_threshold": str}
    return Gains(pl.DataFrame(rows, types), dataset.n_rows, *_whole_table(dataset), splits)


def _row(column: Column, places: NDArray[np.float64], found: Splits) -> dict[str, Any]:
    figures = dict(found.multiway)
    threshold = None
    if column.kind is not Kind.CATEGORY and len(places):
        cut_gains = found.two_way["gain"][: len(places)]
        best = int(np.argmax(cut_gains >= cut_gains.max() * (1 - TIE_TOLERANCE)))
        figures = {name: float(values[best]) for name, values in found.two_way.items()}
        threshold = _threshold(float(places[best]), column.kind)
    return {
        "feature": column.name,
        **figures,
        "threshold": None if column.kind.is_time else threshold,
        "date_threshold": threshold if column.kind.is_time else None,
        "known": found.known_share,
    }


def _threshold(value: float, kind: Kind) -> float | str:
    return time_text(value, kind) if kind.is_time else value


def _whole_table(
    dataset: Dataset,
) -> tuple[dict[Label, float] | None, float | None, float | None, float | None]:
    """The class counts, entropy, Gini and variance, of which some suit each task."""
    if not dataset.schema.is_classification:
        return None, None, None, variance_of(dataset.target, dataset.weight)[1]
    labels = dataset.schema.target.labels
    counts = np.bincount(dataset.target.astype(np.int64), dataset.weight, len(labels)).tolist()
    by_class = dict(zip(labels, counts, strict=True))
    return by_class, impurity_of(ENTROPY, counts), impurity_of(GINI, counts), None
