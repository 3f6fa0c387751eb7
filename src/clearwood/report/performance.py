"""Where the predictions are right and wrong: confusion, ROC and calibration, or residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clearwood.charts.chart import Chart, axis, bars, error_bars, figure, line, name_text
from clearwood.charts.explanations import on_plotted_classes, plotted_classes
from clearwood.charts.palette import BLUE, LINE, ORANGE, tint
from clearwood.ensemble.winners import likeliest
from clearwood.formatting import count_text
from clearwood.metrics.scores import Scores
from clearwood.report.context import FEWEST_ROWS, ReportContext
from clearwood.runtime.kernel import Floats, Ints

_MOST_CLASSES = 20
_MOST_MISTAKES = 15
_ROC_POINTS = 201
_GROUPS = 10
_RESIDUAL_BINS = 30
_SHARES = {"range": [-0.02, 1.02]}
_DIAGONAL = line([0, 1], [0, 1], line={"color": LINE, "dash": "dot", "width": 1}, hoverinfo="skip")


def confusion(scores: Scores) -> dict[str, Any]:
    """The matrix, shaded by share of the actual class. Of many classes, the commonest mistakes."""
    if scores.get("confusion") is None:
        return {}
    classes, matrix = scores["classes"], np.array(scores["confusion"], np.float64)
    if len(classes) > _MOST_CLASSES:
        np.fill_diagonal(matrix, 0)
        worst = np.argsort(-matrix, axis=None, kind="stable")[:_MOST_MISTAKES]
        pairs = (divmod(int(each), len(classes)) for each in worst if matrix.flat[each])
        return {"mistakes": [(classes[a], classes[p], count_text(matrix[a, p])) for a, p in pairs]}

    def cell(actual: int, predicted: int) -> dict[str, str]:
        count = matrix[actual, predicted]
        colour = BLUE if actual == predicted else ORANGE
        strength = 0.55 * count / (matrix[actual].sum() or 1)
        return {"text": count_text(count), "colour": tint(colour, strength)}

    places = range(len(classes))
    return {"classes": classes, "cells": [[cell(a, p) for p in places] for a in places]}


def performance_charts(context: ReportContext) -> list[Chart]:
    if context.dataset.schema.is_classification:
        return [*_roc(context), *_calibration(context)]
    return list(_residuals(context))


def _roc(context: ReportContext) -> Iterator[Chart]:
    from sklearn.metrics import roc_curve  # slow to import, and regression does without

    dataset = context.dataset
    curves = []
    for index in plotted_classes(context.colours):
        if (is_class := dataset.target == index).any() and not is_class.all():
            x, y, _ = roc_curve(is_class, context.outputs[:, index], sample_weight=dataset.weight)
            name = f"{dataset.schema.target.labels[index]} ({np.trapezoid(y, x):.3f})"
            if len(x) > _ROC_POINTS:
                steps = np.linspace(0, 2, _ROC_POINTS)
                x, y = np.interp(steps, x + y, x), np.interp(steps, x + y, y)
            curves.append(line(x, y, context.colours[index], name))
    if curves:
        axes = axis("false positive rate", **_SHARES), axis("true positive rate", **_SHARES)
        caption = "A class against the rest, with the area under its curve. The diagonal is chance."
        caption += on_plotted_classes(len(context.colours), len(curves))
        yield Chart("ROC", caption, figure([_DIAGONAL, *curves], *axes))


def _calibration(context: ReportContext) -> Iterator[Chart]:
    dataset, outputs = context.dataset, context.outputs
    if dataset.n_rows < FEWEST_ROWS:
        return
    if outputs.shape[1] == 2:
        probability, is_actual = outputs[:, 1], dataset.target == 1
        event = name_text(dataset.schema.target.labels[1])
    else:
        probability, is_actual = outputs.max(axis=1), dataset.target == likeliest(outputs)
        event = "the predicted class"
    groups = _groups(probability)
    x, y = (_means(groups, each, dataset.weight) for each in (probability, is_actual))
    points = line(x, y, mode="lines+markers", text=_sizes(groups))
    axes = axis(f"probability of {event}", **_SHARES), axis("actual share", **_SHARES)
    caption = "Rows in groups by probability. On the diagonal, a probability means what it says."
    yield Chart("Calibration", caption, figure([_DIAGONAL, points], *axes))


def _residuals(context: ReportContext) -> Iterator[Chart]:
    dataset, predicted = context.dataset, context.outputs[:, 0]
    if dataset.n_rows < FEWEST_ROWS:
        return
    weight = dataset.weight
    residuals = dataset.target - predicted
    groups = _groups(predicted)
    x, y = _means(groups, predicted, weight), _means(groups, residuals, weight)
    deviations = np.sqrt(_means(groups, (residuals - y[groups]) ** 2, weight))
    points = line(x, y, mode="markers", error_y=error_bars(deviations), text=_sizes(groups))
    caption = "Rows in groups by prediction: the mean residual, and one standard deviation."
    axes = axis("predicted"), axis("actual − predicted")
    yield Chart("Residuals by prediction", caption, figure([points], *axes))

    # The ends are percentiles, so that no bar stands for one extreme row.
    low, high = np.quantile(residuals, [0.01, 0.99])
    width = (high - low) / _RESIDUAL_BINS or 1.0
    bins = np.clip((residuals - low) / width, 0, _RESIDUAL_BINS - 1).astype(np.int64)
    heights = np.bincount(bins, weight)
    histogram = bars(low + width * (np.arange(len(heights)) + 0.5 * (high > low)), heights)
    axes = axis("actual − predicted"), axis("rows")
    caption = "The outermost bars include all that lies beyond them."
    yield Chart("Residuals", caption, figure([histogram], *axes, bargap=0.05))


def _groups(values: Floats) -> Ints:
    """Up to ten groups of about equal size, none too small. Equal values stay together."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    size = max(FEWEST_ROWS, len(values) // _GROUPS)
    ends = [0]
    below = np.cumsum(counts)
    for end in below[below <= len(values) - max(FEWEST_ROWS, size // 2)].tolist():
        if end >= ends[-1] + size:
            ends.append(end)
    return np.asarray(np.searchsorted(ends[1:], below[codes]), np.int64)


def _means(groups: Ints, values: Any, weight: Floats) -> Floats:
    return np.asarray(np.bincount(groups, weight * values) / np.bincount(groups, weight))


def _sizes(groups: Ints) -> list[str]:
    return [f"{count:,} rows" for count in np.bincount(groups)]
