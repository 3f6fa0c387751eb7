"""Charts as Plotly's figures."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clearwood.draw.palette import BLUE, INK, LINE, TRACK
from clearwood.draw.text_metrics import wrapped
from clearwood.formatting import printable

Spec = dict[str, Any]

_LONGEST_NAME = 16  # in ems
_HEIGHT, _BAR_HEIGHT = 300, 22


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Spec

    @property
    def key(self) -> list[tuple[str, str]]:
        """Colours and names, for the page to list: Plotly's own legend would squeeze the plot."""
        named = (trace for trace in self.figure["data"] if trace.get("meta"))
        return [(trace["line"]["color"], trace["meta"]) for trace in named]


def name_text(value: object) -> str:
    """A user's text for Plotly, which would read tags, entities and TeX in it."""
    (text,) = wrapped(printable(value), _LONGEST_NAME, 1)
    return html.escape(text, quote=False).replace("$", "&#36;")


def axis(title: str = "", **settings: Any) -> Spec:
    usual = {"gridcolor": TRACK, "zerolinecolor": LINE, "automargin": True, "ticklabelstandoff": 4}
    return {"title": {"text": title, "standoff": 8}, **usual, **settings}


def named_axis(names: Sequence[object], **settings: Any) -> Spec:
    """Positions stand for the names, which Plotly might merge or take for dates."""
    ticks: Spec = {"tickvals": list(range(len(names))), "ticktext": list(map(name_text, names))}
    return axis(**ticks, range=[len(names) - 0.5, -0.5], zeroline=False, **settings)


def line(x: Any, y: Any, colour: str = BLUE, name: str = "", **settings: Any) -> Spec:
    trace = {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": {"color": colour}}
    return trace | {"name": name and name_text(name), "meta": name, **settings}


def bars(x: Any, y: Any, **settings: Any) -> Spec:
    return {"type": "bar", "x": x, "y": y, "marker": {"color": BLUE}, "name": "", **settings}


def error_bars(lengths: Any) -> Spec:
    return {"array": lengths, "color": INK, "thickness": 1, "width": 2}


def figure(traces: list[Spec], x: Spec, y: Spec, **settings: Any) -> Spec:
    layout = {
        "xaxis": x,
        "yaxis": y,
        "height": max(_HEIGHT, 80 + _BAR_HEIGHT * len(y.get("tickvals", ()))),
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "showlegend": False,
    }
    return {"data": traces, "layout": layout | settings}
