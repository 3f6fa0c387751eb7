"""Which features matter, and how the prediction depends on them."""

from dataclasses import replace

import numpy as np

from clearwood.charts.chart import Chart
from clearwood.charts.explanations import plotted_classes
from clearwood.explain.dependence import Dependence, Grid, default_grid, partial_dependence
from clearwood.explain.importance import gain_importance
from clearwood.explain.permutation import permutation_importance
from clearwood.explain.rows import count_within_budget
from clearwood.report.context import FEWEST_ROWS, Overlap, ReportContext
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Kind
from clearwood.table.times import DAY

_MOST_DEPENDENCES = 6
_POINTS = 20
_DEPENDENCE_ROWS = (200, 2_000)  # the fewest and the most


def importance_charts(context: ReportContext) -> tuple[Ints, list[Chart], list[Chart]]:
    """The features from the most important down, the charts of that, and those of dependence."""
    by_gain = gain_importance(context.predictor.ensemble)
    shuffled = permutation_importance(
        context.predictor, context.dataset, context.metric, n_jobs=context.n_jobs
    )
    remark = ""
    if context.overlap is not Overlap.OTHER:
        remark = " Rows that were trained on also credit what was only memorised."
    importance = [
        replace(chart, caption=chart.caption + ending)
        for chart, ending in (
            (shuffled.plot(), remark),
            (by_gain.plot(), " It favours features with many values."),
        )
    ]
    ranked = np.lexsort((-by_gain.values, -shuffled.values))
    used = ranked[np.maximum(by_gain.values, shuffled.values)[ranked] > 0][:_MOST_DEPENDENCES]
    if context.dataset.n_rows < FEWEST_ROWS:  # a mean of so few would describe them
        return ranked, importance, []
    grids = {feature: _anonymous_grid(context, feature) for feature in used.tolist()}
    found = [_dependence(context, feature, grid) for feature, grid in grids.items() if len(grid)]
    return ranked, importance, _on_one_scale(context, found)


def _anonymous_grid(context: ReportContext, feature: int) -> Floats:
    """The values to try, without any that only a few of the table's rows have."""
    column = context.dataset.schema.inputs[feature]
    values = np.asarray(context.dataset.features[feature], np.float64)
    known = np.sort(values[np.isfinite(values)])
    grid = default_grid(column, values, _POINTS)
    points, missing = grid[np.isfinite(grid)], grid[np.isnan(grid)]
    if column.kind is Kind.CATEGORY and len(column.labels) <= _POINTS and not column.is_text:
        return np.append(np.arange(len(column.labels)), missing)  # the model's, not the table's
    starts = np.searchsorted(known, points)
    is_common = np.searchsorted(known, points, "right") - starts >= FEWEST_ROWS
    if column.kind is Kind.CATEGORY or len(known) < FEWEST_ROWS:
        return np.append(points[is_common], missing)
    # A rare number is replaced by the mean of a run of sorted rows. The runs do not overlap, as
    # the means of overlapping runs could be solved for single values.
    runs = known[: len(known) - len(known) % FEWEST_ROWS].reshape(-1, FEWEST_ROWS)
    means = runs[np.minimum(starts // FEWEST_ROWS, len(runs) - 1)].mean(axis=1)
    if column.kind is Kind.DATE:  # The chart names the day, so that is what is tried.
        means = means // DAY * DAY
    return np.append(np.unique(np.where(is_common, points, means)), missing)


def _dependence(context: ReportContext, feature: int, grid: Floats) -> Dependence:
    dataset = context.dataset
    n_rows = count_within_budget(context.predictor, _MOST_DEPENDENCES * _POINTS, _DEPENDENCE_ROWS)
    return partial_dependence(
        context.predictor,
        dataset.features,
        {feature: Grid(dataset.schema.inputs[feature], grid)},
        weight=dataset.weight,
        max_rows=n_rows,
        n_jobs=context.n_jobs,
    )


def _on_one_scale(context: ReportContext, found: list[Dependence]) -> list[Chart]:
    """On scales of their own, a slight effect would look as steep as a strong one."""
    if not found:
        return []
    outputs = plotted_classes(context.colours)
    means = np.concatenate([each.means[:, outputs] for each in found])
    margin = 0.06 * np.ptp(means) or 0.5
    limits = [float(means.min() - margin), float(means.max() + margin)]
    return [each.chart(context.colours, outputs, limits) for each in found]
