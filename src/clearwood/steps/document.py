"""Headings, lines and tables, as text or Markdown. All their text is taken literally."""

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


class Heading(NamedTuple):
    level: int
    text: str


class Lines(NamedTuple):
    lines: Sequence[str]


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]  # the titles first
    alignments: str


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
    return grid(*block) if isinstance(block, Table) else block.text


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
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *rows))


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), printable(text))
