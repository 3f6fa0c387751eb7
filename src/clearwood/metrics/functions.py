"""The metrics' formulas. Each takes what was predicted, the rows, and the metric's parameter.

`outputs` is (rows, classes) of probabilities, or (rows, 1) of numbers. A figure that is undefined
for the rows is None. scikit-learn is slow to import, so those that every fit reports do without.
"""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from clearwood.dataset.row_data import RowData
from clearwood.ensemble.decisions import decided
from clearwood.errors import ClearwoodError
from clearwood.metrics.deviance import unit_deviance
from clearwood.runtime.kernel import Floats
from clearwood.table.labels import UNMATCHED

Rows = RowData[Floats]

LEAST_PROBABILITY = 1e-15  # keeps the loss of a confident mistake finite


def _mean(by_row: Any, rows: Rows) -> float:
    return float(np.average(by_row, weights=rows.weight)) + 0.0


def accuracy(outputs: Floats, rows: Rows, threshold: float | None) -> float:
    return _mean(decided(outputs, threshold) == rows.target, rows)


def log_loss(outputs: Floats, rows: Rows, _: Any) -> float:
    actual = rows.target.astype(np.int64)
    given = outputs[np.arange(len(actual)), actual] * (actual != UNMATCHED)
    return _mean(-np.log(given.clip(LEAST_PROBABILITY, 1)), rows)


def _scored_classes(outputs: Floats, rows: Rows) -> list[int]:
    """The second of two classes. Of more, all that the rows have, to be averaged."""
    present = np.unique(rows.target[rows.target != UNMATCHED]).astype(np.int64).tolist()
    return [each for each in present if each or outputs.shape[1] != 2]


def of_ranking(name: str, outputs: Floats, rows: Rows, _: Any) -> float | None:
    """scikit-learn's function of that name, for each class's probability against the rest."""
    from sklearn import metrics

    if rows.target.min() == rows.target.max():
        return None
    figures = [
        getattr(metrics, name)(rows.target == each, outputs[:, each], sample_weight=rows.weight)
        for each in _scored_classes(outputs, rows)
    ]
    return float(np.mean(figures)) if figures else None


def of_decisions(name: str, outputs: Floats, rows: Rows, threshold: float | None) -> float | None:
    """Likewise, for the classes that are predicted."""
    from sklearn import metrics

    if not (labels := _scored_classes(outputs, rows)):
        return None
    options = {"labels": labels, "average": "macro", "sample_weight": rows.weight}
    actual = rows.target.astype(np.int64)
    predicted = decided(outputs, threshold)
    return float(getattr(metrics, name)(actual, predicted, zero_division=0, **options))


def rmse(outputs: Floats, rows: Rows, _: Any) -> float:
    return math.sqrt(_mean((outputs[:, 0] - rows.target) ** 2, rows))


def mae(outputs: Floats, rows: Rows, _: Any) -> float:
    return _mean(np.abs(outputs[:, 0] - rows.target), rows)


def r2(outputs: Floats, rows: Rows, _: Any) -> float | None:
    from sklearn.metrics import r2_score

    if rows.target.min() == rows.target.max():
        return None
    return float(r2_score(rows.target, outputs[:, 0], sample_weight=rows.weight))


def pinball(outputs: Floats, rows: Rows, levels: float | tuple[float, ...]) -> float | None:
    """Of several quantiles, the mean of their losses."""
    if outputs.shape[1] not in (1, np.size(levels)):
        return None
    errors = rows.target[:, None] - outputs
    return _mean((errors * (np.array(levels) - (errors < 0))).mean(axis=1), rows)


def deviance(outputs: Floats, rows: Rows, power: float) -> float | None:
    """A prediction of 0 or less, as a plain tree may give, counts as a tiny one."""
    lowest = rows.target.min()
    if lowest < 0 or (lowest == 0 and power == 2):
        return None
    least = LEAST_PROBABILITY * (rows.target.max() or 1)
    return _mean(unit_deviance(rows.target, np.maximum(outputs[:, 0], least), power), rows)


def of_user(function: Callable[..., Any], outputs: Floats, rows: Rows, _: Any) -> float:
    """function(target, prediction), as in scikit-learn. Of two classes it gets the second's
    probability, and the rows' weights only if they differ."""
    predicted = outputs[:, -1] if outputs.shape[1] <= 2 else outputs
    target = rows.target.astype(np.int64 if outputs.shape[1] > 1 else np.float64)
    weights = {"sample_weight": rows.weight.copy()} if np.ptp(rows.weight) else {}
    if weights and not _takes_weights(function):
        raise ClearwoodError("The rows have weights, so the metric must take sample_weight.")
    figure = function(target, predicted.copy(), **weights)
    if not isinstance(figure, Real) or not math.isfinite(figure):
        raise ClearwoodError(f"The metric must return one finite number, not {figure!r}.")
    return float(figure)


def _takes_weights(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)
