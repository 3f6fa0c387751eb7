"""Columns of text that line up on a terminal, whatever the script."""

from collections.abc import Sequence

from rich.cells import cell_len

# A cell wider than this pushes its own row along, rather than every row.
_WIDEST_ALIGNED = 72


def printable(value: object) -> str:
    """A user's text with line breaks and terminal escapes spelled out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or each in "\u00a0\u3000\u200c\u200d" else repr(each)[1:-1]
        for each in text
    )


def count_text(weight: float) -> str:
    """A weight or a number of rows: 1,200 or 3.67."""
    return f"{weight:.3g}" if 0 < weight < 0.1 else f"{weight:,.2f}".rstrip("0").rstrip(".")


def grid(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """`alignments` has '<' or '>' for each column."""
    texts = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, each)), _WIDEST_ALIGNED) for each in zip(*texts, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        blanks = " " * (width - cell_len(cell))
        return cell + blanks if side == "<" else blanks + cell

    return "\n".join("  ".join(map(padded, row, widths, alignments)).rstrip() for row in texts)


def share_text(share: float) -> str:
    """A leaf that is nearly pure must not look pure."""
    return f"{share if share == 1 else min(share, 0.99):.0%}"


def number_text(value: float, digits: int) -> str:
    """To so many significant digits, but with the whole part in full."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e16 else f"{value:.{digits}g}"
