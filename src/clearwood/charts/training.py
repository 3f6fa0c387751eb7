"""How the loss went in training: by round, or by the strength of pruning."""

from collections.abc import Iterator
from itertools import cycle

from clearwood.charts.chart import Chart, Spec, axis, figure, line
from clearwood.charts.palette import LINE, SERIES
from clearwood.ensemble.origin import PRUNING_CURVES, Origin
from clearwood.metrics.table import METRICS

# AdaBoost's curves are not losses, so each has a chart of its own.
_OWN_SCALE = {
    "error": ("Error by round", "The weighted error of each round's tree."),
    "weight": ("Weight by round", "The say that each round's tree has."),
}


def training_charts(origin: Origin, is_classification: bool) -> Iterator[Chart]:
    if all(name in origin.curves for name in PRUNING_CURVES):
        cps, losses = (origin.curves[name] for name in PRUNING_CURVES)
        x = axis("cp (larger trees to the right)", type="log", autorange="reversed", dtick=1)
        y = axis("Brier score" if is_classification else "squared error")
        caption = "The loss on rows held out in training. The dotted line is the cp chosen."
        marks = _marks(origin.chosen.get("cp"))
        yield Chart("Pruning curve", caption, figure([line(cps, losses)], x, y, shapes=marks))
    curves = origin.curves_by_round
    for name in (name for name in _OWN_SCALE if name in curves):
        trace = _by_round(curves.pop(name), SERIES[0], "")
        yield Chart(*_OWN_SCALE[name], figure([trace], axis("round"), axis(name)))
    for metric in (each for each in METRICS.values() if each.name in curves):
        trace = _by_round(curves.pop(metric.name), SERIES[0], "")
        marks = _marks(origin.chosen.get("rounds"))
        drawn = figure([trace], axis("round"), axis(metric.title), shapes=marks)
        caption = "On the held-out rows. The dotted line is the last round kept."
        yield Chart("Early stopping", caption, drawn)
    if curves:
        traces = list(map(_by_round, curves.values(), cycle(SERIES), curves))
        marks = _marks(origin.chosen.get("rounds"))
        caption = "The loss after each round."
        if marks:
            caption += " The dotted line is the last one kept."
        drawn = figure(traces, axis("round"), axis("loss"), shapes=marks)
        yield Chart("Learning curve", caption, drawn)


def _by_round(figures: list[float], colour: str, name: str) -> Spec:
    mode = "lines" if len(figures) > 30 else "lines+markers"
    return line(list(range(1, len(figures) + 1)), figures, colour, name, mode=mode)


def _marks(x: float | None) -> list[Spec]:
    upright = {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    return [] if x is None else [upright | {"line": {"color": LINE, "dash": "dot"}}]
