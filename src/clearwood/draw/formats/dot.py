"""A diagram in Graphviz's language."""

from collections.abc import Iterable

from clearwood.charts.palette import INK, LINE
from clearwood.draw.diagram import Diagram, DiagramNode
from clearwood.draw.layout import Direction, wrapped_text

# Graphviz reads backslash escapes and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def dot_of(diagram: Diagram, direction: Direction | None) -> str:
    key = diagram.notes[1:]  # the first note is on the bars, which DOT lacks
    if diagram.mark:
        key.insert(0, f"Diamond: {diagram.mark}.")
    lines = [
        f"graph [label={_quoted([diagram.heading, *key])}, labelloc=t, ordering=out, "
        f"rankdir={'LR' if direction == 'right' else 'TB'}, fontname=Helvetica]",
        f'node [shape=box, fontname=Helvetica, color="{LINE}"]',
        f'edge [fontname=Helvetica, color="{LINE}"]',
        *map(_node, diagram.nodes),
        *(_edge(diagram.nodes[node.parent], node) for node in diagram.nodes[1:]),
    ]
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(lines: Iterable[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def _emphasis(node: DiagramNode) -> str:
    return f', color="{INK}", penwidth=3' if node.is_on_path else ""


def _node(node: DiagramNode) -> str:
    texts = wrapped_text(node)
    style = "filled,rounded" if node.is_leaf else "filled"
    if node.is_cut:
        style += ",dashed"
    label = _quoted([*texts.title, *texts.lines])
    return f'{node.node} [label={label}, style="{style}", fillcolor="{node.fill}"{_emphasis(node)}]'


def _edge(parent: DiagramNode, node: DiagramNode) -> str:
    arrow = "diamond" if node.takes_missing else "none"
    attributes = f"label={_quoted(wrapped_text(node).branch)}, arrowhead={arrow}"
    return f"{parent.node} -> {node.node} [{attributes}{_emphasis(node)}]"
