"""Where each box, label and edge of a sketch lies."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

from clearwood.draw.measure import text_width, wrapped
from clearwood.draw.sketch import Card
from clearwood.draw.tidy import tidy_centres

Direction = Literal["down", "right"]
Point = tuple[float, float]

TITLE_SIZE, TEXT_SIZE, LINE_HEIGHT, PADDING, BAR_HEIGHT = 13, 12, 16, 6, 7
_EMS, _MOST_LINES, _LEAST_WIDTH = 16, 4, 84
_GAP = 12  # between neighbours in a level
_FORK = 34  # between a level and the labels of the next, where the edges part
_STEM = 16  # between a label and its box, where the mark for missing values goes
_WIDEST_DOWNWARD = 1500


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Texts(NamedTuple):
    """A card's words, broken into lines."""

    branch: list[str]
    title: list[str]
    lines: list[str]


@dataclass(frozen=True)
class Placed:
    card: Card
    texts: Texts
    box: Box
    label: Box
    edge: list[Point]  # from the parent's box to this one
    mark: Point


def texts_of(card: Card) -> Texts:
    return Texts(
        wrapped(card.branch, _EMS, _MOST_LINES) if card.branch else [],
        wrapped(card.title, _EMS, _MOST_LINES),
        [part for line in card.lines for part in wrapped(line, _EMS, _MOST_LINES)],
    )


def placed(cards: list[Card], direction: Direction | None) -> list[Placed]:
    """With no direction, a tree too wide for a screen grows to the right, which is more compact."""
    layout = _laid_out(cards, is_down=direction != "right")
    if direction is None and extent(layout)[0] > _WIDEST_DOWNWARD:
        return _laid_out(cards, is_down=False)
    return layout


def extent(layout: list[Placed]) -> Point:
    boxes = [box for each in layout for box in (each.box, each.label)]
    return max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)


def _box_size(texts: Texts) -> Point:
    widths = [text_width(line, TITLE_SIZE, is_bold=True) for line in texts.title]
    widths += [text_width(line, TEXT_SIZE) for line in texts.lines]
    height = len(widths) * LINE_HEIGHT + BAR_HEIGHT + 2.5 * PADDING
    return max(max(widths) + 2 * PADDING, _LEAST_WIDTH), height


def _label_size(texts: Texts) -> Point:
    widths = [text_width(line, TEXT_SIZE) + PADDING for line in texts.branch]
    return max(widths, default=0), len(widths) * LINE_HEIGHT + 2


def _laid_out(cards: list[Card], is_down: bool) -> list[Placed]:
    """Works in (across, along) a level, which is (x, y) for a tree that grows down.

    Labels, boxes and forks each have a band to themselves, so nothing can cross.
    """

    def turned(first: float, second: float) -> Point:
        return (first, second) if is_down else (second, first)

    texts = [texts_of(card) for card in cards]
    boxes = [turned(*_box_size(each)) for each in texts]
    labels = [turned(*_label_size(each)) for each in texts]
    breadths = [max(box[0], label[0]) for box, label in zip(boxes, labels, strict=True)]
    centres = tidy_centres([card.parent for card in cards], breadths, _GAP)
    box_bands, label_bands = _longest_by_level(cards, boxes), _longest_by_level(cards, labels)
    steps = zip(box_bands, label_bands[1:], strict=False)
    starts = [0.0, *accumulate(box + _FORK + label + _STEM for box, label in steps)]

    def box_at(centre: float, start: float, size: Point) -> Box:
        return Box(*turned(centre - size[0] / 2, start), *turned(*size))

    layout = []
    for card, words, centre, box, label in zip(cards, texts, centres, boxes, labels, strict=True):
        start, origin = starts[card.depth], centres[card.parent]
        fork = start - _STEM - label_bands[card.depth] - _FORK / 2
        leaves_at = starts[card.depth - 1] + boxes[card.parent][1]
        corners = [(origin, leaves_at), (origin, fork), (centre, fork), (centre, start)]
        layout.append(
            Placed(
                card,
                words,
                box_at(centre, start, box),
                box_at(centre, start - _STEM - label[1], label),
                [turned(*corner) for corner in corners] if card.depth else [],
                turned(centre, start - _STEM / 2),
            )
        )
    return layout


def _longest_by_level(cards: list[Card], sizes: list[Point]) -> list[float]:
    longest = [0.0] * (max(card.depth for card in cards) + 1)
    for card, (_, length) in zip(cards, sizes, strict=True):
        longest[card.depth] = max(longest[card.depth], length)
    return longest
