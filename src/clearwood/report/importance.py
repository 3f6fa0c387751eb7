"""Which features matter, and how the prediction depends on them."""

from collections.abc import Iterator

import numpy as np

from clearwood.draw.palette import BLUE
from clearwood.errors import counted
from clearwood.explain.dependence import Dependence, Grid, default_grid, partial_dependence
from clearwood.explain.importance import Importance, gain_importance
from clearwood.explain.permutation import permutation_importance
from clearwood.explain.rows import count_within_budget, decoded, value_text
from clearwood.report.charts import Chart, Spec, axis, bars, error_bars, figure, line, named_axis
from clearwood.report.context import FEWEST_ROWS, Overlap, ReportContext
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Column, Kind
from clearwood.table.times import DAY

_MOST_BARS = 15
_MOST_DEPENDENCES = 6
_POINTS = 20
_DEPENDENCE_ROWS = (200, 2_000)  # the fewest and the most


def importance_charts(context: ReportContext) -> tuple[Ints, list[Chart], list[Chart]]:
    """The features from the most important down, the charts of that, and those of dependence."""
    by_gain = gain_importance(context.predictor.ensemble)
    shuffled = permutation_importance(context.predictor, context.dataset, n_jobs=context.n_jobs)
    remark = ""
    if context.overlap is not Overlap.OTHER:
        remark = " Rows that were trained on also credit what was only memorised."
    importance = [
        _importance("Permutation importance", shuffled, remark),
        _importance("Gain importance", by_gain, " It favours features with many values."),
    ]
    ranked = np.lexsort((-by_gain.values, -shuffled.values))
    used = ranked[np.maximum(by_gain.values, shuffled.values)[ranked] > 0][:_MOST_DEPENDENCES]
    if context.dataset.n_rows < FEWEST_ROWS:  # a mean of so few would describe them
        return ranked, importance, []
    grids = {feature: _anonymous_grid(context, feature) for feature in used.tolist()}
    charts = [_dependence(context, feature, grid) for feature, grid in grids.items() if len(grid)]
    return ranked, importance, charts


def _importance(title: str, found: Importance, remark: str) -> Chart:
    order = np.argsort(-found.values, kind="stable")[:_MOST_BARS]
    trace = bars(found.values[order], np.arange(len(order)), orientation="h")
    if found.sd is not None:
        trace["error_x"] = error_bars(found.sd[order])
    names = named_axis([found.features[index] for index in order], showgrid=False)
    n_features = len(found.values)
    shown = f" The top {len(order)} of {n_features:,}." if len(order) < n_features else ""
    return Chart(title, f"{found.measure}.{shown}{remark}", figure([trace], axis(), names))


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


def _dependence(context: ReportContext, feature: int, grid: Floats) -> Chart:
    dataset = context.dataset
    n_rows = count_within_budget(context.predictor, _MOST_DEPENDENCES * _POINTS, _DEPENDENCE_ROWS)
    found = partial_dependence(
        context.predictor,
        dataset.features,
        {feature: Grid(dataset.schema.inputs[feature], grid)},
        weight=dataset.weight,
        max_rows=n_rows,
        n_jobs=context.n_jobs,
    )
    column, points = found.columns[0], found.points[:, 0]
    caption = f"The mean over {counted(found.rows, 'row')}, each given the value shown."
    outcome = axis("mean probability" if found.classes else "mean prediction")
    series = [(0, BLUE, "")]  # each output to plot, with its colour and name
    if labels := found.classes:
        series = [(at, context.colours[at], str(labels[at])) for at in context.plotted_classes]
    if column.kind is Kind.CATEGORY:
        if (n_shown := np.count_nonzero(~np.isnan(points))) < len(column.labels):
            caption += f" The commonest {n_shown} of {len(column.labels):,} categories."
        places = np.arange(len(points))
        names = list(map(value_text, decoded(column, points)))
        dots = [
            line(found.means[:, output], places, colour, name, mode="markers", marker={"size": 9})
            for output, colour, name in series
        ]
        return Chart(column.name, caption, figure(dots, outcome, named_axis(names)))
    traces = [trace for each in series for trace in _curve(column, found, *each)]
    if np.isnan(points).any():
        caption += " Dashed: given a missing value."
    kind = "date" if column.kind.is_time else "linear"
    return Chart(column.name, caption, figure(traces, axis(type=kind), outcome))


def _curve(
    column: Column, found: Dependence, output: int, colour: str, name: str
) -> Iterator[Spec]:
    points, means = found.points[:, 0], found.means[:, output]
    x = decoded(column, points[np.isfinite(points)])
    yield line(x, means[np.isfinite(points)], colour, name, mode="lines+markers")
    for mean in means[np.isnan(points)]:
        dashed = {"color": colour, "dash": "dash", "width": 1}
        yield line([x[0], x[-1]] if x else [0, 1], [mean, mean], line=dashed)
