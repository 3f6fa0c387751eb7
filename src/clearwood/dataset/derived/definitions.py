"""Each formula written out, for a reader who wants to work a feature out by hand."""

from collections.abc import Callable, Sequence
from typing import assert_never

import numpy as np

from clearwood.dataset.derived.formulas import (
    LENGTH_SMOOTHING,
    CalendarPart,
    CategoryTable,
    Contains,
    Formula,
    Length,
    Linear,
    Part,
    WordScore,
)
from clearwood.errors import in_prose
from clearwood.table.column import Column, Kind


def definition(formula: Formula, sources: Sequence[Column], most: int | None = None) -> str:
    """Of a score's words or categories, only the `most` with the largest numbers are listed."""
    name = sources[0].name
    match formula:
        case CalendarPart():
            unit = ", in whole minutes" if formula.part is Part.TIME_OF_DAY else ""
            zone = ", in the time zone of training" if sources[0].kind is Kind.INSTANT else ""
            return f"the {formula.part} of {name}{unit}{zone}"
        case Contains():
            return f'1 if {name} has the word "{formula.terms[0]}" in any case, and else 0'
        case Length():
            return f"the number of characters in {name}, or 0 if it is missing"
        case Linear():
            return _linear(formula, sources)
        case WordScore():
            weights = _listed(lambda at: f'"{formula.terms[at]}"', formula.weights, most)
            return (
                f"the sum of the weights of the different words in {name}, over the square root "
                f"of (its length + {LENGTH_SMOOTHING}){weights}"
            )
        case CategoryTable():
            numbers = _listed(lambda at: _labels(formula.keys[at], sources), formula.numbers, most)
            names = in_prose([each.name for each in sources])
            return f"a number looked up by {names}, or 0 if there is none{numbers}"
        case _:
            assert_never(formula)


def _linear(formula: Linear, sources: Sequence[Column]) -> str:
    limits = zip(sources, formula.lows, formula.highs, strict=True)
    clipped = [f"clip({each.name}, {_exact(low)}, {_exact(high)})" for each, low, high in limits]
    centres = zip(sources, formula.centres, strict=True)
    if_missing = ", ".join(f"{each.name} = {_exact(centre)}" for each, centre in centres)
    return f"{formula.written(clipped, _exact)}; if missing, {if_missing}"


def _labels(key: int, sources: Sequence[Column]) -> str:
    """The inverse of `key_of`."""
    labels = []
    for column in reversed(sources):
        key, code = divmod(key, len(column.labels) + 1)
        is_known = code < len(column.labels)
        labels.append(repr(column.labels[code]) if is_known else "missing or unseen")
    return " and ".join(reversed(labels))


def _listed(name_at: Callable[[int], str], numbers: Sequence[float], most: int | None) -> str:
    largest = np.argsort(-np.abs(numbers), kind="stable")[:most].tolist()
    entries = [f"{name_at(at)} = {_exact(numbers[at])}" for at in largest]
    if 0 < len(entries) < len(numbers):
        entries.append(f"... {len(numbers) - len(entries):,} more (see --formulas)")
    return f": {', '.join(entries)}" if entries else ""


def _exact(number: float) -> str:
    return repr(number).removesuffix(".0")
