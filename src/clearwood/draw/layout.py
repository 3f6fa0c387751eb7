"""Where each box, label and edge of a diagram lies.

As in Reingold and Tilford's layout, subtrees lie as close as their outlines allow, and each parent
is midway above its children.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from clearwood.charts.text_metrics import text_width, wrapped
from clearwood.draw.diagram import DiagramNode
from clearwood.runtime.kernel import Floats

Direction = Literal["down", "right"]
Point = tuple[float, float]
# The near and far edge of a subtree at each of its levels, measured from its root's centre.
_Outline = tuple[Floats, Floats]

_LINE_EMS = 16  # the widest line of text, in multiples of the font's size
_MOST_LINES = 4
# These are in pixels.
TITLE_SIZE, TEXT_SIZE = 13, 12
LINE_HEIGHT = 16
PADDING = 6
BAR_HEIGHT = 7
_LEAST_WIDTH = 84
_GAP = 12  # between neighbours in a level
_JUNCTION = 34  # between a level and the labels of the next, where the edges part
_STEM = 16  # between a label and its box, where the mark for missing values goes
_WIDEST_DOWNWARD = 1500


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class WrappedText(NamedTuple):
    """A node's words, broken into lines."""

    branch: list[str]
    title: list[str]
    lines: list[str]


@dataclass(frozen=True)
class PlacedNode:
    node: DiagramNode
    texts: WrappedText
    box: Box
    label: Box
    edge: list[Point]  # from the parent's box to this one
    mark: Point  # where the mark for missing values goes


def wrapped_text(node: DiagramNode) -> WrappedText:
    return WrappedText(
        wrapped(node.branch, _LINE_EMS, _MOST_LINES) if node.branch else [],
        wrapped(node.title, _LINE_EMS, _MOST_LINES),
        [part for line in node.lines for part in wrapped(line, _LINE_EMS, _MOST_LINES)],
    )


def layout_of(nodes: list[DiagramNode], direction: Direction | None) -> list[PlacedNode]:
    """With no direction, a tree too wide for a screen grows to the right, which is more compact."""
    layout = _directed_layout(nodes, is_down=direction != "right")
    if direction is None and extent(layout)[0] > _WIDEST_DOWNWARD:
        return _directed_layout(nodes, is_down=False)
    return layout


def extent(layout: list[PlacedNode]) -> Point:
    boxes = [box for each in layout for box in (each.box, each.label)]
    return max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)


def _box_size(texts: WrappedText) -> Point:
    widths = [text_width(line, TITLE_SIZE, is_bold=True) for line in texts.title]
    widths += [text_width(line, TEXT_SIZE) for line in texts.lines]
    height = len(widths) * LINE_HEIGHT + BAR_HEIGHT + 2.5 * PADDING
    return max(max(widths) + 2 * PADDING, _LEAST_WIDTH), height


def _label_size(texts: WrappedText) -> Point:
    widths = [text_width(line, TEXT_SIZE) + PADDING for line in texts.branch]
    return max(widths, default=0), len(widths) * LINE_HEIGHT + 2


def _directed_layout(nodes: list[DiagramNode], is_down: bool) -> list[PlacedNode]:
    """Sizes here are (breadth, depth), which is (x, y) for a tree that grows down.

    Labels, boxes and junctions each have a band to themselves, so nothing can cross.
    """

    def oriented(first: float, second: float) -> Point:
        return (first, second) if is_down else (second, first)

    texts = [wrapped_text(node) for node in nodes]
    boxes = [oriented(*_box_size(each)) for each in texts]
    labels = [oriented(*_label_size(each)) for each in texts]
    breadths = [max(box[0], label[0]) for box, label in zip(boxes, labels, strict=True)]
    centres = level_centres([node.parent for node in nodes], breadths, _GAP)
    box_bands, label_bands = _longest_by_level(nodes, boxes), _longest_by_level(nodes, labels)
    steps = zip(box_bands, label_bands[1:], strict=False)
    starts = [0.0, *accumulate(box + _JUNCTION + label + _STEM for box, label in steps)]

    def box_at(centre: float, start: float, size: Point) -> Box:
        return Box(*oriented(centre - size[0] / 2, start), *oriented(*size))

    layout = []
    for node, words, centre, box, label in zip(nodes, texts, centres, boxes, labels, strict=True):
        start = starts[node.depth]
        origin = centres[node.parent]
        junction = start - _STEM - label_bands[node.depth] - _JUNCTION / 2
        leaves_at = starts[node.depth - 1] + boxes[node.parent][1]
        corners = [(origin, leaves_at), (origin, junction), (centre, junction), (centre, start)]
        placed = PlacedNode(
            node,
            words,
            box=box_at(centre, start, box),
            label=box_at(centre, start - _STEM - label[1], label),
            edge=[oriented(*corner) for corner in corners] if node.depth else [],
            mark=oriented(centre, start - _STEM / 2),
        )
        layout.append(placed)
    return layout


def _longest_by_level(nodes: list[DiagramNode], sizes: list[Point]) -> list[float]:
    longest = [0.0] * (max(node.depth for node in nodes) + 1)
    for node, (_, length) in zip(nodes, sizes, strict=True):
        longest[node.depth] = max(longest[node.depth], length)
    return longest


def level_centres(parents: Sequence[int], breadths: Sequence[float], gap: float) -> list[float]:
    """Each node's centre along its level, with the drawing's edge at 0.

    Node 0 is the root, parents come before their children, and siblings are in order.
    """
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        children[parents[node]].append(node)
    centres = [0.0] * len(parents)
    outlines: dict[int, _Outline] = {}
    for node in reversed(range(len(parents))):
        offsets, (near, far) = _side_by_side([outlines.pop(each) for each in children[node]], gap)
        middle = offsets[-1] / 2 if offsets else 0.0
        half = breadths[node] / 2
        for child, offset in zip(children[node], offsets, strict=True):
            centres[child] = offset - middle
        outlines[node] = np.append(-half, near - middle), np.append(half, far - middle)
    centres[0] = -float(outlines[0][0].min())
    for node in range(1, len(parents)):
        centres[node] += centres[parents[node]]
    return centres


def _side_by_side(outlines: list[_Outline], gap: float) -> tuple[list[float], _Outline]:
    """How far each subtree lies from the first, and the outline of them all."""
    near, far = np.empty(0), np.empty(0)
    offsets = []
    for next_near, next_far in outlines:
        shared = min(len(far), len(next_near))
        offset = float((far[:shared] - next_near[:shared]).max()) + gap if shared else 0.0
        near = np.append(near, next_near[len(near) :] + offset)
        far = np.append(next_far + offset, far[len(next_far) :])
        offsets.append(offset)
    return offsets, (near, far)
