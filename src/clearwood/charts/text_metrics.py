"""How wide text will be. The reader's font is unknown, so widths are those of a broad one."""

import re
import unicodedata

_NARROW = frozenset(" ijlI.,:;'|!·іїј")
_SLIM = frozenset('ftr()[]/\\-"J')
_WIDE = frozenset("mwMW@%&<>=≤≥±×+~#^…æœÆŒжмфшщъыюљњДМФЪ")
_WIDEST = frozenset("ЖШЩЫЮЉЊ")
_BOLD = 1.15
# A word with the blanks after it. Chinese and Japanese have no blanks, and break anywhere.
_WORD = re.compile(r"[^\s\u2e80-\u9fff]+\s*|.\s*")


def _ems(character: str) -> float:
    if character in _NARROW:
        return 0.33
    if character in _SLIM:
        return 0.43
    if character in _WIDE:
        return 0.98
    if character in _WIDEST:
        return 1.1
    if character < "\u0250" or "\u0370" <= character < "\u0530":  # Latin, Greek, Cyrillic
        return 0.78 if character.isupper() else 0.65
    match unicodedata.category(character):
        case "Mn" | "Me" | "Cf":
            return 0.0
        case "So":  # emoji
            return 1.3
    return 1.02


def text_width(text: str, size: float, is_bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (_BOLD if is_bold else 1)


def wrapped(text: str, ems: float, most_lines: int) -> list[str]:
    """Lines no wider than so many times the font's size. What does not fit becomes '…'."""
    lines = [""]
    for word in _WORD.findall(text):
        for piece in [word] if text_width(word.rstrip(), 1) <= ems else word:
            if lines[-1] and text_width(lines[-1] + piece.rstrip(), 1) > ems:
                if len(lines) == most_lines:
                    return [*map(str.rstrip, lines[:-1]), lines[-1].rstrip() + "…"]
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]
