"""A sketch in Graphviz's language."""

from collections.abc import Iterable

from clearwood.draw.palette import INK, LINE
from clearwood.draw.placement import Direction, texts_of
from clearwood.draw.sketch import Card, Sketch

# Graphviz reads backslash escapes and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def dot_of(sketch: Sketch, direction: Direction | None) -> str:
    key = [f"Diamond: {sketch.mark}."] * bool(sketch.mark) + sketch.notes[1:]  # it has no bars
    lines = [
        f"graph [label={_quoted([sketch.heading, *key])}, labelloc=t, ordering=out, "
        f"rankdir={'LR' if direction == 'right' else 'TB'}, fontname=Helvetica]",
        f'node [shape=box, fontname=Helvetica, color="{LINE}"]',
        f'edge [fontname=Helvetica, color="{LINE}"]',
        *map(_node, sketch.cards),
        *(_edge(sketch.cards[card.parent], card) for card in sketch.cards[1:]),
    ]
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(lines: Iterable[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def _emphasis(card: Card) -> str:
    return f', color="{INK}", penwidth=3' if card.is_on_path else ""


def _node(card: Card) -> str:
    texts = texts_of(card)
    style = "filled" + ",rounded" * card.is_leaf + ",dashed" * card.is_cut
    label = _quoted([*texts.title, *texts.lines])
    return f'{card.node} [label={label}, style="{style}", fillcolor="{card.fill}"{_emphasis(card)}]'


def _edge(parent: Card, card: Card) -> str:
    arrow = "diamond" if card.takes_missing else "none"
    attributes = f"label={_quoted(texts_of(card).branch)}, arrowhead={arrow}"
    return f"{parent.node} -> {card.node} [{attributes}{_emphasis(card)}]"
