"""The features that trees test: inputs, and what `dataset.derived.formulas` makes of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, assert_never

from clearwood.dataset.derived.formulas import (
    LENGTH_SMOOTHING,
    CalendarPart,
    CategoryTable,
    Contains,
    Formula,
    Length,
    Linear,
    WordScore,
)
from clearwood.dataset.derived.terms import BLANKS, needle
from clearwood.dataset.schema import Derived
from clearwood.export.calendar import part_expression
from clearwood.export.sql.inputs import Input
from clearwood.export.sql.stages import Stages
from clearwood.export.trees import ExportEnsemble
from clearwood.export.words import folding_for, weights_by_search
from clearwood.table.column import Column
from clearwood.table.times import SECOND

_OFFSETS_PER_CASE = 16


class Feature(NamedTuple):
    column: Column
    value: str  # in `cw_inputs`; NULL where it is missing
    label: Callable[[int], str]  # what the value is for a category, given its code


Features = dict[int, Feature]


def features_of(ensemble: ExportEnsemble, stages: Stages, uses_labels: bool) -> Features:
    """Each is a double, but a category of the user's is its label if `uses_labels`."""
    inputs = {at: Input(column, stages) for at, column in ensemble.inputs.items()}
    formulas = _Formulas(inputs, ensemble.schema.vocabularies, stages)
    features = {}
    for at, column in ensemble.features.items():
        if isinstance(column, Derived):
            expression, needs = formulas.written(column.formula)
            double = f"CAST({expression} AS {stages.dialect.double})"
            name = stages.define(double, *needs, name=stages.free_name(column.name))
            features[at] = Feature(column, name, partial(_calendar_label, column))
        else:
            read = inputs[at]
            features[at] = Feature(column, read.name if uses_labels else read.code, read.label)
    return features


def _calendar_label(column: Column, code: int) -> str:
    return f"{code} /* {column.labels[code]} */"


class _Formulas:
    """Each kind gives an expression, and the columns that it needs."""

    def __init__(
        self, inputs: dict[int, Input], vocabularies: dict[int, list[str]], stages: Stages
    ) -> None:
        self.inputs = inputs
        self.foldings = {source: folding_for(terms) for source, terms in vocabularies.items()}
        self.stages = stages
        self.dialect = stages.dialect

    def written(self, formula: Formula) -> tuple[str, list[str]]:
        source = formula.sources[0]
        match formula:
            case CalendarPart():
                seconds = self._local_seconds(self.inputs[source])
                return part_expression(formula.part, seconds, self.dialect.division), [seconds]
            case Linear():
                return self._linear(formula)
            case CategoryTable():
                return self._category_table(formula)
            case Contains():
                folded = self._folded(source)
                has = self.dialect.contains(folded, self.dialect.text(needle(formula.terms[0])))
                return f"CASE WHEN {has} THEN 1 ELSE 0 END", [folded]
            case Length():
                length = self._length(source)
                return length, [length]
            case WordScore():
                return self._word_score(formula)
            case _:
                assert_never(formula)

    def _local_seconds(self, source: Input) -> str:
        whole = f"CAST({source.name} AS BIGINT)"
        # Division rounds toward zero, which before 1970 is upward.
        is_rounded_up = f"CASE WHEN {whole} % {SECOND} < 0 THEN 1 ELSE 0 END"
        floor = f"{whole} {self.dialect.division} {SECOND} - {is_rounded_up}"
        seconds = self.stages.define(floor, source.name)
        if offsets := source.column.utc_offsets:
            return self.stages.define(f"{seconds} + {_offset_at(seconds, offsets)}", seconds)
        return seconds

    def _linear(self, formula: Linear) -> tuple[str, list[str]]:
        terms, needs = [], []
        for source, weight, *limits in zip(
            formula.sources,
            formula.weights,
            formula.lows,
            formula.highs,
            formula.centres,
            strict=True,
        ):
            value = self.stages.define(self.dialect.as_double(self.inputs[source].raw))
            low, high, centre = (self.dialect.exact(float(each)) for each in limits)
            clipped = self.stages.define(
                f"CASE WHEN {value} IS NULL THEN {centre} WHEN {value} < {low} THEN {low}"
                f" WHEN {value} > {high} THEN {high} ELSE {value} END",
                value,
            )
            terms.append(self.dialect.product(float(weight), clipped))
            needs.append(clipped)
        return " + ".join(terms), needs  # Brackets would change the rounding.

    def _category_table(self, formula: CategoryTable) -> tuple[str, list[str]]:
        sources = [self.inputs[source] for source in formula.sources]
        digits = ""
        for source in sources:
            missing = len(source.column.labels)
            earlier = f"CAST({digits} AS BIGINT) * {missing + 1} + " if digits else ""
            digits = f"{earlier}COALESCE({source.code}, {missing})"
        key = self.stages.define(digits, *(source.code for source in sources))
        number = self.stages.looked_up(key, dict(zip(formula.keys, formula.numbers, strict=True)))
        return f"COALESCE({number}, 0)", [number]

    def _word_score(self, formula: WordScore) -> tuple[str, list[str]]:
        dialect = self.dialect
        folded, length = self._folded(formula.sources[0]), self._length(formula.sources[0])
        words, substrings = weights_by_search(formula)
        searches = []
        if words:
            lookup = self.stages.lookup("words.word", words)
            own = f"({dialect.words(folded)}) AS words"
            searches.append(f"SELECT SUM({lookup.value}) FROM {own} {lookup.join}")
        if substrings:
            table = self.stages.table({"term": [*substrings], "weight": [*substrings.values()]})
            has = dialect.contains(folded, "terms.term")
            searches.append(f"SELECT SUM(terms.weight) FROM {table} AS terms WHERE {has}")
        total = " + ".join(f"COALESCE(({each}), 0)" for each in searches) or "0"
        root = f"SQRT(CAST({length} + {LENGTH_SMOOTHING} AS {dialect.double}))"
        return f"CAST({total} AS {dialect.double}) / {root}", [folded, length]

    def _text(self, source: int) -> str:
        return f"COALESCE({self.dialect.as_text(self.inputs[source].raw)}, '')"

    def _length(self, source: int) -> str:
        trimmed = f"TRIM({self._text(source)}, {self.dialect.text(BLANKS)})"
        return self.stages.define(self.dialect.length(trimmed))

    def _folded(self, source: int) -> str:
        """With a blank at each end."""
        pairs = list(self.foldings[source].items())
        text = self.stages.define(f"' ' || {self._text(source)} || ' '")
        for start in range(0, len(pairs), self.dialect.most_replacements):
            some = dict(pairs[start : start + self.dialect.most_replacements])
            text = self.stages.define(self.dialect.translated(text, some), text)
        return text


def _offset_at(seconds: str, offsets: Sequence[tuple[int, int]]) -> str:
    """Found by halving, as a zone with daylight saving has hundreds."""
    if len(offsets) > _OFFSETS_PER_CASE:
        half = len(offsets) // 2
        early, late = _offset_at(seconds, offsets[:half]), _offset_at(seconds, offsets[half:])
        return f"CASE WHEN {seconds} < {offsets[half][0]} THEN {early} ELSE {late} END"
    (_, first), *later = offsets
    whens = " ".join(f"WHEN {seconds} >= {start} THEN {offset}" for start, offset in later[::-1])
    return f"CASE {whens} ELSE {first} END" if later else str(first)
