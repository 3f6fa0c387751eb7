"""Which features matter, and how the prediction depends on them."""

from collections.abc import Iterator

import numpy as np

from clearwood.draw.palette import BLUE
from clearwood.errors import counted
from clearwood.explain.dependence import Dependence, default_grid, partial_dependence
from clearwood.explain.importance import Importance, gain_importance
from clearwood.explain.permutation import permutation_importance
from clearwood.explain.rows import affordable, decoded, value_text
from clearwood.report.charts import (
    Chart,
    Spec,
    axis,
    bars,
    figure,
    line,
    named_axis,
    spread,
)
from clearwood.report.evidence import FEWEST_ROWS, Evidence, Rows
from clearwood.report.quality import plotted_classes
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Column, Kind

_MOST_BARS, _MOST_DEPENDENCES = 15, 6
_POINTS, _DEPENDENCE_ROWS = 20, (200, 2_000)


def influence_charts(evidence: Evidence) -> tuple[Ints, list[Chart], list[Chart]]:
    """The features from the most important down, the charts of that, and those of dependence."""
    by_gain = gain_importance(evidence.predictor.ensemble)
    shuffled = permutation_importance(evidence.predictor, evidence.dataset, n_jobs=evidence.n_jobs)
    caution = " Rows that were trained on also credit what was only memorised."
    importance = [
        _importance("Permutation importance", shuffled, caution * (evidence.rows != Rows.OTHER)),
        _importance("Gain importance", by_gain, " It favours features with many values."),
    ]
    ranked = np.lexsort((-by_gain.values, -shuffled.values))
    used = ranked[np.maximum(by_gain.values, shuffled.values)[ranked] > 0][:_MOST_DEPENDENCES]
    if evidence.dataset.n_rows < FEWEST_ROWS:  # a mean of so few would describe them
        return ranked, importance, []
    grids = {feature: _discreet_grid(evidence, feature) for feature in used.tolist()}
    charts = [_dependence(evidence, feature, grid) for feature, grid in grids.items() if len(grid)]
    return ranked, importance, charts


def _importance(title: str, found: Importance, remark: str) -> Chart:
    order = np.argsort(-found.values, kind="stable")[:_MOST_BARS]
    trace = bars(found.values[order], np.arange(len(order)), orientation="h")
    if found.sd is not None:
        trace["error_x"] = spread(found.sd[order])
    names = named_axis([found.features[index] for index in order], showgrid=False)
    shown = f" The top {len(order)} of {len(found.values):,}." * (len(order) < len(found.values))
    return Chart(title, f"{found.measure}.{shown}{remark}", figure([trace], axis(), names))


def _discreet_grid(evidence: Evidence, feature: int) -> Floats:
    """The values to try, without any that only a few of the table's rows have."""
    column = evidence.dataset.schema.inputs[feature]
    values = np.asarray(evidence.dataset.features[feature], np.float64)
    grid, known = default_grid(column, values, _POINTS), np.sort(values[np.isfinite(values)])
    points, missing = grid[np.isfinite(grid)], grid[np.isnan(grid)]
    if column.kind is Kind.CATEGORY and len(column.labels) <= _POINTS:
        return np.append(np.arange(len(column.labels)), missing)  # the model's, not the table's
    starts = np.searchsorted(known, points)
    is_common = np.searchsorted(known, points, "right") - starts >= FEWEST_ROWS
    if column.kind is Kind.CATEGORY or len(known) < FEWEST_ROWS:
        return np.append(points[is_common], missing)
    # A rare number gives way to the mean of its run of rows. Runs that overlapped could be solved.
    runs = known[: len(known) - len(known) % FEWEST_ROWS].reshape(-1, FEWEST_ROWS)
    means = runs[np.minimum(starts // FEWEST_ROWS, len(runs) - 1)].mean(axis=1)
    return np.append(np.unique(np.where(is_common, points, means)), missing)


def _dependence(evidence: Evidence, feature: int, grid: Floats) -> Chart:
    dataset = evidence.dataset
    found = partial_dependence(
        evidence.predictor,
        dataset.features,
        {feature: grid},
        weight=dataset.weight,
        max_rows=affordable(evidence.predictor, _MOST_DEPENDENCES * _POINTS, _DEPENDENCE_ROWS),
        n_jobs=evidence.n_jobs,
    )
    column, points = found.columns[0], found.points[:, 0]
    caption = f"The mean over {counted(found.rows, 'row')}, each given the value shown."
    outcome = axis("mean probability" if found.classes else "mean prediction")
    series = list(_series(evidence, found))
    if column.kind is Kind.CATEGORY:
        if (n_shown := np.count_nonzero(~np.isnan(points))) < len(column.labels):
            caption += f" The commonest {n_shown} of {len(column.labels):,} categories."
        places, names = np.arange(len(points)), list(map(value_text, decoded(column, points)))
        dots = [
            line(found.means[:, output], places, colour, name, mode="markers", marker={"size": 9})
            for output, colour, name in series
        ]
        return Chart(column.name, caption, figure(dots, outcome, named_axis(names)))
    traces = [trace for each in series for trace in _curve(column, found, *each)]
    caption += " Dashed: given a missing value." * bool(np.isnan(points).any())
    kind = "date" if column.kind.is_time else "linear"
    return Chart(column.name, caption, figure(traces, axis(type=kind), outcome))


def _series(evidence: Evidence, found: Dependence) -> Iterator[tuple[int, str, str]]:
    """Each output to plot, with its colour and name."""
    if not found.classes:
        yield 0, BLUE, ""
    for index in plotted_classes(evidence) if found.classes else ():
        yield index, evidence.colours[index], str(found.classes[index])


def _curve(
    column: Column, found: Dependence, output: int, colour: str, name: str
) -> Iterator[Spec]:
    points, means = found.points[:, 0], found.means[:, output]
    x = decoded(column, points[np.isfinite(points)])
    yield line(x, means[np.isfinite(points)], colour, name, mode="lines+markers")
    for mean in means[np.isnan(points)]:
        dashed = {"color": colour, "dash": "dash", "width": 1}
        yield line([x[0], x[-1]] if x else [0, 1], [mean, mean], line=dashed)
