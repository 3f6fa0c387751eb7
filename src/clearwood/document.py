"""Headings, lines and tables, as text, Markdown or HTML. All their text is taken literally."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from clearwood.formatting import grid, printable

_UNDERLINES = {1: "=", 2: "-"}
# What could start markup, a link or a formula. A star between blanks, or "<= ", cannot.
_MARKUP = re.compile(
    r"[\\`_\[\]|~$#@&]|<(?!=? )|(?<! )\*|\*(?! )|:(?=//)|(?<=www)\.", re.IGNORECASE
)
_BLOCK_START = re.compile(r"^(\d*)([-+>=.)<*])")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_BAR_CHARACTERS = 20
_BAR_PIXELS = 160
_STYLES = {"<": "text-align: left", ">": "text-align: right; white-space: nowrap"}


class Heading(NamedTuple):
    level: int
    text: str


class Lines(NamedTuple):
    lines: Sequence[str]


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]  # the titles first
    alignments: str
    caption: str = ""  # the line above it
    bars: Sequence[float] = ()  # from 0 to 1, one beside each row below the titles
    has_titles: bool = True


class Verbatim(NamedTuple):
    text: str  # already printable


Block = Heading | Lines | Table | Verbatim


def lines(*texts: str) -> Lines:
    """Empty texts are left out."""
    return Lines([text for text in texts if text])


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_text, blocks)))


def _text(block: Block) -> str:
    if isinstance(block, Heading):
        text = printable(block.text)
        return f"{text}\n{_UNDERLINES.get(block.level, '.') * min(cell_len(text), 100)}"
    if isinstance(block, Lines):
        return "\n".join(map(printable, block.lines))
    if isinstance(block, Verbatim):
        return block.text
    rows, alignments, caption, bars, _ = block
    if bars:
        marks = ["", *("#" * round(_BAR_CHARACTERS * each) for each in bars)]
        rows = [[*row, mark] for row, mark in zip(rows, marks, strict=True)]
        alignments += "<"
    return f"{printable(caption)}\n" * bool(caption) + grid(rows, alignments)


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown, blocks)))


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * (block.level + 1)} {_escaped(block.text)}"
    if isinstance(block, Lines):
        return "  \n".join(
            _BLOCK_START.sub(r"\1\\\2", _escaped(each).lstrip()) for each in block.lines
        )
    if isinstance(block, Verbatim):
        return "\n".join(f"    {line}" for line in block.text.split("\n"))
    titles, *rows = ([_escaped(cell) for cell in row] for row in block.rows)
    rule = ["---" if side == "<" else "--:" for side in block.alignments]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *rows))
    return as_markdown([lines(block.caption)]) + "\n\n" * bool(block.caption) + table


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), printable(text))


def as_html(blocks: Iterable[Block]) -> str:
    """For a notebook, whose own style sheet it follows. The classes keep MathJax off "$5"."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, blocks))}</div>'


def _html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h{block.level + 2}>{_as_html_text(block.text)}</h{block.level + 2}>"
    if isinstance(block, Lines):
        return f"<p>{'<br>'.join(map(_as_html_text, block.lines))}</p>" if block.lines else ""
    if isinstance(block, Verbatim):
        return f"<pre>{html.escape(block.text)}</pre>"
    rows = [
        "".join(
            f'<{tag} style="{_STYLES[side]}">{_as_html_text(cell)}</{tag}>'
            for cell, side in zip(row, block.alignments, strict=True)
        )
        for row, tag in zip(
            block.rows, ["th"] * block.has_titles + ["td"] * len(block.rows), strict=False
        )
    ]
    for place, share in enumerate(block.bars, 1):
        size = f"width: {_BAR_PIXELS * share:.0f}px; height: 10px"
        rows[place] += f'<td><div style="{size}; background: #0072b2"></div></td>'
    body = [f"<tr>{row}</tr>" for row in rows]
    head = f"<thead>{body.pop(0)}</thead>" if block.has_titles else ""
    table = f"<table>{head}<tbody>{''.join(body)}</tbody></table>"
    return _html(lines(block.caption)) + table


def _as_html_text(text: str) -> str:
    return html.escape(printable(text)).replace("$", "<span>$</span>")


class Displayed:
    """A result that prints as text, and that a notebook shows as labelled tables."""

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())
