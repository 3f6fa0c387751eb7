"""How each kind of derived feature is computed. The model file holds these classes' fields.

Every formula is a few exact steps in a fixed order, so that an export gives the same bits.
`values` and `of_texts` take columns. `of_row` and `of_text` give the same for one row, in plain
Python, since each call to NumPy would cost more than the whole formula.
`sources` are positions among the model's inputs.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from clearwood.dataset.derived.terms import BLANKS, Incidence, is_term
from clearwood.errors import in_prose
from clearwood.table.column import Column, Kind
from clearwood.table.times import SECOND

Floats = NDArray[np.float64]
_Position = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Number = Annotated[float, msgspec.Meta(ge=-1e100, le=1e100)]

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAY_OF_1970 = 3  # The first of January was a Thursday.
_MINUTES_PER_DAY = 24 * 60
_DAYS_PER_CYCLE = 146_097  # The calendar repeats every 400 years.
MOST_COMBINED = 4  # columns of categories
MOST_KEYS = 2**53  # of a combination, so that every engine holds a key exactly
# This is added to a text's length before it divides the sum of its terms' weights.
LENGTH_SMOOTHING = 10


class Part(StrEnum):
    WEEKDAY = "weekday"  # a position in WEEKDAYS
    MONTH = "month"  # a position in MONTHS
    TIME_OF_DAY = "time of day"  # whole minutes since midnight
    DAY_OF_MONTH = "day of month"  # from 1
    DAY_OF_YEAR = "day of year"  # from 1


class _Formula(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    sources: Annotated[tuple[_Position, ...], msgspec.Meta(min_length=1)]


class CalendarPart(_Formula, frozen=True, tag="calendar"):
    """A part of a date, on the clock of the column's own zone. A missing date has none."""

    part: Part

    def column(self, sources: Sequence[Column]) -> Column:
        (source,) = sources
        labels = {Part.WEEKDAY: WEEKDAYS, Part.MONTH: MONTHS}.get(self.part, ())
        kind = Kind.CATEGORY if labels else Kind.NUMBER
        return Column(f"{self.part} of {source.name}", kind, labels, source.had_missing)

    def fits(self, sources: Sequence[Column]) -> bool:
        return len(sources) == 1 and sources[0].kind.is_time

    def values(self, sources: Sequence[Column], inputs: Sequence[Floats]) -> Floats:
        is_known = ~np.isnan(inputs[0])
        seconds = np.where(is_known, inputs[0], 0).astype(np.int64) // SECOND
        if sources[0].utc_offsets:
            starts, offsets = np.array(sources[0].utc_offsets).T
            seconds += offsets[starts[1:].searchsorted(seconds, "right")]
        days, minutes = np.divmod(seconds // 60, _MINUTES_PER_DAY)
        dates = days.astype("datetime64[D]")
        match self.part:
            case Part.WEEKDAY:
                values = (days + _WEEKDAY_OF_1970) % 7
            case Part.MONTH:
                values = dates.astype("datetime64[M]").astype(np.int64) % 12
            case Part.TIME_OF_DAY:
                values = minutes
            case Part.DAY_OF_MONTH:
                values = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
            case Part.DAY_OF_YEAR:
                values = (dates - dates.astype("datetime64[Y]")).astype(np.int64) + 1
        return np.where(is_known, values, np.nan)

    def of_row(self, inputs: Sequence[Column], row: Sequence[float]) -> float:
        (source,) = self.sources
        if math.isnan(row[source]):
            return math.nan
        seconds = int(row[source]) // SECOND
        if offsets := inputs[source].utc_offsets:
            seconds += offsets[bisect_right(offsets, (seconds, math.inf), 1) - 1][1]
        days, minutes = divmod(seconds // 60, _MINUTES_PER_DAY)
        day = date(1970, 1, 1) + timedelta(days % _DAYS_PER_CYCLE)
        match self.part:
            case Part.WEEKDAY:
                return day.weekday()
            case Part.MONTH:
                return day.month - 1
            case Part.TIME_OF_DAY:
                return minutes
            case Part.DAY_OF_MONTH:
                return day.day
            case Part.DAY_OF_YEAR:
                return day.timetuple().tm_yday


class Linear(_Formula, frozen=True, tag="linear"):
    """The sum, from left to right, of weight * clip(input, low, high). A missing input counts as
    its centre. Clipping keeps one wild value from swamping the rest."""

    weights: tuple[_Number, ...]
    lows: tuple[_Number, ...]
    highs: tuple[_Number, ...]
    centres: tuple[_Number, ...]

    def column(self, sources: Sequence[Column]) -> Column:
        """A long sum is named after the columns that move it most."""
        names = [each.name for each in sources]
        if len(names) <= 2:
            return Column(self.written(names, "{:g}".format), Kind.NUMBER)
        first, second, *rest = (names[at] for at in np.argsort(-self.term_ranges, kind="stable"))
        last = f"{len(rest)} more" if rest[1:] else rest[0]
        return Column(f"weighted sum of {first}, {second} and {last}", Kind.NUMBER)

    def written(self, terms: Sequence[str], number_text: Callable[[float], str]) -> str:
        """'2 × a - 0.5 × b'."""
        text = f"{number_text(self.weights[0])} × {terms[0]}"
        for weight, term in zip(self.weights[1:], terms[1:], strict=True):
            text += f" {'-' if weight < 0 else '+'} {number_text(abs(weight))} × {term}"
        return text

    @property
    def term_ranges(self) -> Floats:
        return np.asarray(np.abs(self.weights) * np.subtract(self.highs, self.lows))

    def fits(self, sources: Sequence[Column]) -> bool:
        lengths = set(map(len, (sources, self.weights, self.lows, self.highs, self.centres)))
        is_in_order = all(low <= high for low, high in zip(self.lows, self.highs, strict=False))
        return len(lengths) == 1 and is_in_order and all(c.kind is Kind.NUMBER for c in sources)

    def values(self, sources: Sequence[Column], inputs: Sequence[Floats]) -> Floats:
        total = np.zeros(len(inputs[0]))
        term = np.empty_like(total)
        for values, (_, weight, low, high, centre) in zip(inputs, self._terms, strict=True):
            values.clip(low, high, out=term)
            np.copyto(term, centre, where=np.isnan(term))
            term *= weight
            total += term
        return total

    def of_row(self, inputs: Sequence[Column], row: Sequence[float]) -> float:
        total = 0.0
        for source, weight, low, high, centre in self._terms:
            value = row[source]
            if value > high:
                value = high
            elif not value >= low:
                value = low if value < low else centre
            total += weight * value
        return total

    @cached_property
    def _terms(self) -> list[tuple[int, float, float, float, float]]:
        fields = self.sources, self.weights, self.lows, self.highs, self.centres
        return list(zip(*fields, strict=True))


class CategoryTable(_Formula, frozen=True, tag="categories"):
    """A number for each category of a column, or combination from several. Any other has 0.

    A row's key is `key_of` its categories, where a missing or unseen one has the last position.
    """

    measure: Annotated[str, msgspec.Meta(max_length=40)]  # what the number is, such as "score"
    keys: tuple[Annotated[int, msgspec.Meta(ge=0, lt=2**62)], ...]  # rising
    numbers: tuple[_Number, ...]

    def column(self, sources: Sequence[Column]) -> Column:
        names = in_prose([each.name for each in sources])
        return Column(f"{self.measure} of {names}", Kind.NUMBER)

    def fits(self, sources: Sequence[Column]) -> bool:
        n_keys = np.prod([len(each.labels) + 1.0 for each in sources])
        return (
            len(sources) <= MOST_COMBINED
            and bool(n_keys < MOST_KEYS)
            and all(each.kind is Kind.CATEGORY for each in sources)
            and len(self.keys) == len(self.numbers)
            and bool((np.diff(np.fromiter(self.keys, np.int64), append=n_keys) > 0).all())
        )

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.int64], Floats]:
        return np.array([*self.keys, 2**62]), np.array([*self.numbers, 0.0])

    def values(self, sources: Sequence[Column], inputs: Sequence[Floats]) -> Floats:
        listed, numbers = self._arrays
        keys = key_of(sources, inputs)
        places = listed.searchsorted(keys)
        return np.where(listed[places] == keys, numbers[places], 0.0)

    def of_row(self, inputs: Sequence[Column], row: Sequence[float]) -> float:
        key = 0
        for source in self.sources:
            missing = len(inputs[source].labels)
            key = key * (missing + 1) + (missing if math.isnan(row[source]) else int(row[source]))
        place = bisect_right(self.keys, key) - 1
        return self.numbers[place] if place >= 0 and self.keys[place] == key else 0.0


def key_of(sources: Sequence[Column], inputs: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """The categories' positions as the digits of one number."""
    keys = np.zeros(len(inputs[0]), np.int64)
    for column, codes in zip(sources, inputs, strict=True):
        missing = len(column.labels)
        keys = keys * (missing + 1) + np.where(np.isnan(codes), missing, codes).astype(np.int64)
    return keys


class Texts:
    """Some texts, and which of the terms in `vocabulary` each has."""

    def __init__(self, texts: Sequence[str], vocabulary: Sequence[str]) -> None:
        self.positions = {term: place for place, term in enumerate(dict.fromkeys(vocabulary))}
        self.incidence = Incidence.of(texts, self.positions)
        self.lengths = np.array(list(map(_length_of, texts)), np.float64)


def _length_of(text: str) -> int:
    return len(text.strip(BLANKS))


class TextFormula(_Formula, frozen=True):
    """A feature of one text, in which a missing text counts as an empty one."""

    terms: tuple[str, ...]

    def fits(self, sources: Sequence[Column]) -> bool:
        are_terms = all(map(is_term, self.terms)) and len(set(self.terms)) == len(self.terms)
        return len(sources) == 1 and sources[0].is_text and are_terms

    def of_texts(self, texts: Texts) -> Floats:
        raise NotImplementedError

    def of_text(self, text: str, terms: set[str]) -> float:
        """`terms` are all those in the text."""
        raise NotImplementedError

    def _sum_of(self, weights: Sequence[int], texts: Texts) -> Floats:
        """Of the weights of each text's terms. They are whole, so the order cannot matter."""
        by_term = np.zeros(len(texts.positions))
        by_term[[texts.positions[term] for term in self.terms]] = weights
        owners, terms = texts.incidence
        return np.asarray(np.bincount(owners, by_term[terms], len(texts.lengths)), np.float64)


class Contains(TextFormula, frozen=True, tag="contains"):
    """1 if the text has the one term, and else 0."""

    def column(self, sources: Sequence[Column]) -> Column:
        return Column(f'"{self.terms[0]}" in {sources[0].name}', Kind.NUMBER)

    def fits(self, sources: Sequence[Column]) -> bool:
        return len(self.terms) == 1 and super().fits(sources)

    def of_texts(self, texts: Texts) -> Floats:
        return self._sum_of([1], texts)

    def of_text(self, text: str, terms: set[str]) -> float:
        return float(self.terms[0] in terms)


class Length(TextFormula, frozen=True, tag="length"):
    """The text's number of Unicode code points, without the blanks at its ends. It has no terms."""

    def column(self, sources: Sequence[Column]) -> Column:
        return Column(f"length of {sources[0].name}", Kind.NUMBER)

    def of_texts(self, texts: Texts) -> Floats:
        return texts.lengths

    def of_text(self, text: str, terms: set[str]) -> float:
        return _length_of(text)


class WordScore(TextFormula, frozen=True, tag="words"):
    """The sum of the weights of the text's terms, over sqrt(length + LENGTH_SMOOTHING)."""

    measure: Annotated[str, msgspec.Meta(max_length=40)]
    weights: tuple[Annotated[int, msgspec.Meta(ge=-(2**15), le=2**15)], ...]

    def column(self, sources: Sequence[Column]) -> Column:
        return Column(f"word {self.measure} of {sources[0].name}", Kind.NUMBER)

    def fits(self, sources: Sequence[Column]) -> bool:
        return len(self.terms) == len(self.weights) and super().fits(sources)

    def of_texts(self, texts: Texts) -> Floats:
        return self._sum_of(self.weights, texts) / np.sqrt(texts.lengths + LENGTH_SMOOTHING)

    def of_text(self, text: str, terms: set[str]) -> float:
        total = sum(map(self._weight_of.__getitem__, self._weight_of.keys() & terms))
        return total / math.sqrt(_length_of(text) + LENGTH_SMOOTHING)

    @cached_property
    def _weight_of(self) -> dict[str, int]:
        return dict(zip(self.terms, self.weights, strict=True))


Formula: TypeAlias = CalendarPart | Linear | CategoryTable | Contains | Length | WordScore
