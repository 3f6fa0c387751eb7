"""Where the predictions are right and wrong: ROC and calibration, or residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clearwood.charts.chart import Chart, axis, bars, error_bars, figure, line, name_text
from clearwood.charts.explanations import on_plotted_classes, plotted_classes
from clearwood.charts.palette import LINE
from clearwood.ensemble.winners import likeliest
from clearwood.metrics.scores import HeldOut
from clearwood.report.context import FEWEST_ROWS, ReportContext
from clearwood.runtime.kernel import Floats, Ints

_ROC_POINTS = 201
_GROUPS = 10
_RESIDUAL_BINS = 30
_SHARES = {"range": [-0.02, 1.02]}
_DIAGONAL = line([0, 1], [0, 1], line={"color": LINE, "dash": "dot", "width": 1}, hoverinfo="skip")


def performance_charts(context: ReportContext, rows: HeldOut) -> list[Chart]:
    if context.dataset.schema.is_classification:
        return [*_roc(context, rows), *_calibration(context, rows)]
    if rows.rows.queries is not None or rows.rows.events is not None:
        return []  # A score or a censored time has no residual.
    return list(_residuals(rows))


def _roc(context: ReportContext, rows: HeldOut) -> Iterator[Chart]:
    from sklearn.metrics import roc_curve  # slow to import, and regression does without

    labels = context.dataset.schema.target.labels
    curves = []
    plotted = plotted_classes(context.colours)
    for index in plotted:
        if (is_class := rows.target == index).any() and not is_class.all():
            x, y, _ = roc_curve(is_class, rows.outputs[:, index], sample_weight=rows.weight)
            name = f"{labels[index]} ({np.trapezoid(y, x):.3f})"
            if len(x) > _ROC_POINTS:
                steps = np.linspace(0, 2, _ROC_POINTS)
                x, y = np.interp(steps, x + y, x), np.interp(steps, x + y, y)
            curves.append(line(x, y, context.colours[index], name))
    if curves:
        axes = axis("false positive rate", **_SHARES), axis("true positive rate", **_SHARES)
        caption = "A class against the rest, with the area under its curve. The diagonal is chance."
        caption += on_plotted_classes(len(labels), len(plotted))
        yield Chart("ROC", caption, figure([_DIAGONAL, *curves], *axes))


def _calibration(context: ReportContext, rows: HeldOut) -> Iterator[Chart]:
    outputs = rows.outputs
    if len(rows.target) < FEWEST_ROWS:
        return
    if outputs.shape[1] == 2:
        probability, is_actual = outputs[:, 1], rows.target == 1
        event = name_text(context.dataset.schema.target.labels[1])
    else:
        probability, is_actual = outputs.max(axis=1), rows.target == likeliest(outputs)
        event = "the predicted class"
    groups = _groups(probability)
    x, y = (_means(groups, each, rows.weight) for each in (probability, is_actual))
    points = line(x, y, mode="lines+markers", text=_sizes(groups))
    axes = axis(f"probability of {event}", **_SHARES), axis("actual share", **_SHARES)
    caption = "Rows in groups by probability. On the diagonal, a probability means what it says."
    yield Chart("Calibration", caption, figure([_DIAGONAL, points], *axes))


def _residuals(rows: HeldOut) -> Iterator[Chart]:
    predicted = rows.outputs[:, 0]
    if len(rows.target) < FEWEST_ROWS:
        return
    weight = rows.weight
    residuals = rows.target - predicted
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
