"""Charts of importance, of partial dependence and of a row's contributions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from clearwood.charts.chart import (
    Chart,
    Spec,
    axis,
    bars,
    error_bars,
    figure,
    full_names,
    line,
    name_text,
    named_axis,
)
from clearwood.charts.palette import BLUE, ORANGE, OTHER, tint
from clearwood.errors import counted
from clearwood.runtime.kernel import Floats
from clearwood.table.column import Column, Kind

_MOST_BARS = 15


class Series(NamedTuple):
    """One output's mean at each value of a column."""

    means: Floats
    colour: str = BLUE
    name: str = ""


def plotted_classes(colours: Sequence[str]) -> list[int]:
    """The second of two classes, or else those that have a colour of their own."""
    return [1] if len(colours) == 2 else [at for at, each in enumerate(colours) if each != OTHER]


def on_plotted_classes(n_classes: int, n_plotted: int) -> str:
    """A sentence for a caption, if some classes are left out."""
    is_whole = n_classes <= max(n_plotted, 2)
    return "" if is_whole else f" Shown: the {n_plotted} largest of {n_classes:,} classes."


def importance_chart(
    title: str, caption: str, features: Sequence[str], values: Floats, sd: Floats | None
) -> Chart:
    order = np.argsort(-values, kind="stable")[:_MOST_BARS]
    names = [features[index] for index in order]
    trace = bars(values[order], np.arange(len(order)), orientation="h", **full_names(names))
    if sd is not None:
        trace["error_x"] = error_bars(sd[order])
    if len(order) < len(values):
        caption += f" The top {len(order)} of {len(values):,}."
    return Chart(
        title, caption, figure([trace], axis("importance"), named_axis(names, showgrid=False))
    )


def dependence_figure(
    column: Column, values: list[Any], series: list[Series], outcome: Spec
) -> Spec:
    """`values` are the user's own, with None for a missing one. `outcome` is the means' axis."""
    if column.kind is not Kind.CATEGORY:
        traces = [trace for each in series for trace in _curve(values, each)]
        kind = "date" if column.kind.is_time else "linear"
        return figure(traces, axis(type=kind), outcome)
    names = _names(values)
    style = {"mode": "markers", "marker": {"size": 9}, **full_names(names)}
    dots = [
        line(means, np.arange(len(names)), colour, name, **style) for means, colour, name in series
    ]
    return figure(dots, outcome, named_axis(names))


def _names(values: list[Any]) -> list[str]:
    return [
        "missing" if each is None else f"{each:.6g}" if isinstance(each, float) else str(each)
        for each in values
    ]


def _curve(values: list[Any], series: Series) -> Iterator[Spec]:
    means, colour, name = series
    placed = [at for at, each in enumerate(values) if each not in (None, np.inf, -np.inf)]
    x = [values[at] for at in placed]
    yield line(x, means[placed], colour, name, mode="lines+markers")
    for mean in means[[each is None for each in values]]:
        dashed = {"color": colour, "dash": "dash", "width": 1}
        yield line([x[0], x[-1]] if x else [0, 1], [mean, mean], line=dashed)


def pair_figure(columns: Sequence[Column], values: Sequence[list[Any]], means: Floats) -> Spec:
    """A cell for each pair of values. `means` is (the first column's, the second's)."""
    down, across = map(_names, values)
    hover = [[f"{name_text(one)}<br>{name_text(other)}" for other in across] for one in down]
    cells = {"type": "heatmap", "z": means, "colorscale": [[0, tint(BLUE, 0.05)], [1, BLUE]]}
    cells |= {"hovertext": hover, "hovertemplate": "%{hovertext}<br>%{z:.4g}", "name": ""}
    x, y = named_axis(across, showgrid=False), named_axis(down, showgrid=False)
    for each, column in zip((y, x), columns, strict=True):
        each["title"]["text"] = name_text(column.name)
        each["range"] = sorted(each["range"])
    return figure([cells], x, y)


def contributions_figure(parts: Sequence[tuple[str, float]], base: float, output_name: str) -> Spec:
    """A waterfall from the base to the total. `parts` are named, and the largest come first."""
    shown = list(parts[:_MOST_BARS])
    if rest := parts[_MOST_BARS:]:
        shown.append((counted(len(rest), "other feature"), sum(value for _, value in rest)))
    names = ["base", *(name for name, _ in shown), "total"]
    steps = np.array([value for _, value in shown])
    ends = base + np.cumsum(np.append(0, steps))
    colours = [ORANGE if step > 0 else BLUE for step in steps]
    moves = bars(steps, np.arange(1, len(names) - 1), orientation="h", base=ends[:-1])
    moves |= {"marker": {"color": colours}, "text": [f"{step:+.3g}" for step in steps]}
    moves |= full_names(names[1:-1]) | {"hovertemplate": "%{hovertext}<br>%{text}"}
    marks = line(ends[[0, -1]], [0, len(names) - 1], OTHER, mode="markers+text", hoverinfo="skip")
    marks |= {"text": [f"{each:.4g}" for each in ends[[0, -1]]], "textposition": "middle right"}
    marks |= {"marker": {"size": 11, "symbol": "diamond"}, "cliponaxis": False}
    margin = 0.2 * np.ptp(ends) or 0.5
    x = axis(name_text(output_name), range=[ends.min() - margin, ends.max() + margin])
    return figure([moves, marks], x, named_axis(names, showgrid=False))
