"""A diagram as SVG. It has no style sheet and no ids, so that any page can hold several."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from clearwood.charts.palette import FAINT_INK, INK, LINE, TRACK
from clearwood.charts.text_metrics import text_width, wrapped
from clearwood.draw.diagram import Diagram
from clearwood.draw.layout import (
    BAR_HEIGHT,
    LINE_HEIGHT,
    PADDING,
    TEXT_SIZE,
    TITLE_SIZE,
    Box,
    Direction,
    PlacedNode,
    Point,
    extent,
    layout_of,
)

_FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
_MARGIN = 16
_LEAST_WIDTH = 420
_WIDEST_KEY = 900
_BASELINE = 12.5  # below the top of a line
_SYMBOL = 17  # the room for a swatch in the key


def svg_of(diagram: Diagram, direction: Direction | None) -> Element:
    layout = layout_of(diagram.nodes, direction)
    tree_width, tree_height = extent(layout)
    width = max(tree_width, _LEAST_WIDTH)
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "xml:space": "preserve"})
    _add(root, "title").text = diagram.heading
    _add(root, "rect", width="100%", height="100%", fill="white")
    key = _add(root, "g", class_="key", transform=f"translate({_MARGIN} {_MARGIN})")
    top = _MARGIN + _draw_key(key, diagram, min(width, _WIDEST_KEY)) + _MARGIN
    left = _MARGIN + (width - tree_width) / 2
    tree = _add(root, "g", transform=f"translate({left:.1f} {top:.1f})", text_anchor="middle")
    edges = _add(tree, "g", fill="none", stroke=LINE, stroke_linejoin="round")
    for each in sorted(layout[1:], key=lambda each: each.node.is_on_path):
        _draw_edge(edges, each)
    for each in layout:
        _draw_node(_add(tree, "g", class_="node", data_node=each.node.node), each)
    width, height = math.ceil(width + 2 * _MARGIN), math.ceil(top + tree_height + _MARGIN)
    _set(root, width=width, height=height, viewBox=f"0 0 {width} {height}", role="img")
    _set(root, font_family=_FONTS, font_size=TEXT_SIZE, fill=INK)
    return root


def _set(element: Element, **attributes: Any) -> Element:
    for name, value in attributes.items():
        text = f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else str(value)
        element.set(name.rstrip("_").replace("_", "-"), text)
    return element


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    return _set(SubElement(parent, tag), **attributes)


def _write(parent: Element, lines: Sequence[str], x: float, top: float, **style: Any) -> float:
    """Returns the top of the next line."""
    for line in lines:
        _add(parent, "text", x=x, y=top + _BASELINE, **style).text = line
        top += LINE_HEIGHT
    return top


def _draw_edge(parent: Element, placed: PlacedNode) -> None:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in placed.edge)
    edge = _add(parent, "polyline", points=points, stroke_width=1 + 3 * placed.node.weight_share)
    if placed.node.is_on_path:
        _set(edge, stroke=INK, stroke_width=4)


def _draw_node(group: Element, placed: PlacedNode) -> None:
    node, texts, box, label = placed.node, placed.texts, placed.box, placed.label
    _add(group, "title").text = "\n".join([node.condition, node.title, *node.lines])
    if texts.branch:
        _add(group, "rect", class_="label", **label._asdict(), fill="white")
        _write(group, texts.branch, label.x + label.width / 2, label.y + 1)
    if node.takes_missing:
        _draw_mark(group, placed.mark)
    frame = _add(group, "rect", class_="box", **box._asdict(), fill=node.fill, stroke=LINE)
    _set(frame, rx=9 if node.is_leaf else 2)
    if node.is_cut:
        _set(frame, stroke=FAINT_INK, stroke_dasharray="4 3")
    if node.is_on_path:
        _set(frame, stroke=INK, stroke_width=3)
    write = partial(_write, group, x=box.x + box.width / 2)
    top = write(texts.title, top=box.y + PADDING, font_size=TITLE_SIZE, font_weight="bold")
    top = write(texts.lines, top=top, fill=INK if node.is_leaf else FAINT_INK)
    track = Box(box.x + PADDING, top + PADDING / 2, box.width - 2 * PADDING, BAR_HEIGHT)
    _add(group, "rect", **track._asdict(), fill="white" if node.is_leaf and node.bar else TRACK)
    for start, stop, colour in node.bar:
        part = track._replace(x=track.x + start * track.width, width=(stop - start) * track.width)
        _add(group, "rect", class_="bar", **part._asdict(), fill=colour)


def _draw_mark(parent: Element, centre: Point) -> None:
    diamond = f"M{centre[0]:.1f} {centre[1] - 5:.1f}l5 5l-5 5l-5-5z"
    _add(parent, "path", class_="missing", d=diamond, fill=FAINT_INK)


def _draw_key(key: Element, diagram: Diagram, width: float) -> float:
    """The heading, what the colours and marks mean, and the notes. Returns their height."""
    heading = wrapped(diagram.heading, width / text_width("中", TITLE_SIZE, is_bold=True) - 1, 4)
    top = _write(key, heading, 0, 0, font_size=TITLE_SIZE, font_weight="bold") + 4
    ems = (width - _SYMBOL) / TEXT_SIZE - 1
    entries = [*diagram.swatches, ("", diagram.mark)] if diagram.mark else diagram.swatches
    x = 0.0
    for colour, meaning in entries:
        (text,) = wrapped(meaning, ems, 1)
        length = _SYMBOL + text_width(text, TEXT_SIZE)
        if x and x + length > width:
            x, top = 0, top + LINE_HEIGHT + 2
        if colour:
            _add(key, "rect", x=x, y=top + 2, width=12, height=12, rx=2, fill=colour, stroke=TRACK)
        else:
            _draw_mark(key, (x + 6, top + 8))
        _write(key, [text], x + _SYMBOL, top)
        x += length + 14
    if entries:
        top += LINE_HEIGHT + 2
    return _write(key, wrapped(" ".join(diagram.notes), ems, 6), 0, top, fill=FAINT_INK)
