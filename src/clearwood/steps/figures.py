"""Numbers and lists, as the steps write them."""

from collections.abc import Iterable, Mapping, Sequence

from clearwood.document import Table
from clearwood.errors import counted


def not_shown(count: int, noun: str, which: str = "") -> str:
    advice = "To see more, use --max-steps N, or steps=N."
    return only_if(count, f"Not shown: {which}{counted(count, noun)}. {advice}")


def decimal(value: float) -> str:
    """To three places, as the books print them, unless that would hide a small figure."""
    if abs(value) < 1e-12:
        return "0"
    return f"{value:.3f}" if 0.001 <= abs(value) < 1e6 else f"{value:.2g}"


def significant(value: float) -> str:
    """For figures in the target's own units, which may be of any size."""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def listed(texts: Iterable[str], most: int, separator: str = ", ") -> str:
    every = list(texts)
    return separator.join([*every[:most], "..."] if len(every) > most else every)


def only_if(condition: object, text: str) -> str:
    return text if condition else ""


def place(path: Sequence[str]) -> str:
    return " / ".join(path) or "all rows"


def row_table(numbers: Iterable[int], columns: Mapping[str, Iterable[float]]) -> Table:
    by_row = zip(numbers, *columns.values(), strict=True)
    rows = [[str(number), *map(significant, figures)] for number, *figures in by_row]
    return Table([["row", *columns], *rows], ">" * (len(columns) + 1))
