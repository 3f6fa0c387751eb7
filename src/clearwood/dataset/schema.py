"""A model's columns: the inputs that users give, the features that trees test, and the target."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import msgspec

from clearwood.dataset.derived.formulas import Formula, TextFormula
from clearwood.table.column import Column, Kind


@dataclass(frozen=True, kw_only=True)
class Derived(Column):
    """A feature that the model computes from its inputs."""

    formula: Formula
    sources: tuple[Column, ...]


class Recoding(StrEnum):
    RANK = "rank"  # of an ordered category among its labels
    SCORE = "score"  # a category's mean target; see `features.target_encoding`


@dataclass(frozen=True, kw_only=True)
class Recoded(Column):
    """A number that stands for a category while trees grow. A model has the category again."""

    recoding: Recoding
    source: Column


@dataclass(frozen=True)
class Schema:
    """Whatever reads a user's table or speaks of their columns uses `inputs`. Whatever looks up
    the feature of a tree's test uses `features`: the inputs, and then one for each formula."""

    inputs: tuple[Column, ...]
    target: Column
    formulas: tuple[Formula, ...] = ()
    # By position among the features. Each takes its source's place, or follows all the others.
    recoded: Mapping[int, Recoded] = field(default_factory=dict)

    @cached_property
    def features(self) -> tuple[Column, ...]:
        features = self.inputs + self.derived
        if not self.recoded:
            return features
        return tuple((dict(enumerate(features)) | dict(self.recoded)).values())

    @cached_property
    def derived(self) -> tuple[Derived, ...]:
        return tuple(self._named_formulas()) if self.formulas else ()

    @cached_property
    def offset_position(self) -> int | None:
        """Among the inputs, that of the exposure or offset, if there is one."""
        return next((at for at, column in enumerate(self.inputs) if column.offset), None)

    def sources_of(self, formula: Formula) -> tuple[Column, ...]:
        return tuple(self.inputs[position] for position in formula.sources)

    @cached_property
    def vocabularies(self) -> dict[int, list[str]]:
        """The terms to look for in each input that has features of its text."""
        terms: dict[int, list[str]] = {}
        for formula in self.formulas:
            if isinstance(formula, TextFormula):
                terms.setdefault(formula.sources[0], []).extend(formula.terms)
        return terms

    def using(self, formulas: Iterable[int], tested: Iterable[int] = ()) -> "Schema":
        """With only these formulas, and without the unique text that neither they nor a tree's
        tests use. Other text that they do not use is a plain category, if it has every label."""
        kept = [self.formulas[position] for position in formulas]
        read = {each.sources[0] for each in kept if isinstance(each, TextFormula)}
        used = {*tested, *(source for each in kept for source in each.sources)}
        inputs = {
            position: replace(column, is_text=False)
            if column.is_text and position not in read and not column.omits_labels
            else column
            for position, column in enumerate(self.inputs)
            if position in used or not column.is_identifier
        } or dict(enumerate(self.inputs))
        places = {position: place for place, position in enumerate(inputs)}
        moved = (
            msgspec.structs.replace(each, sources=tuple(map(places.__getitem__, each.sources)))
            for each in kept
        )
        return Schema(tuple(inputs.values()), self.target, tuple(moved))

    def is_recoded_as(self, recoding: Recoding) -> list[bool]:
        """For each feature."""
        return [isinstance(each, Recoded) and each.recoding is recoding for each in self.features]

    @property
    def is_classification(self) -> bool:
        return self.target.kind is Kind.CATEGORY

    @property
    def n_outputs(self) -> int:
        return len(self.target.labels) if self.is_classification else 1

    def _named_formulas(self) -> Iterator[Derived]:
        """A name that is taken gets a number, so that a rule can mean only one feature."""
        taken = {column.name for column in self.inputs}
        for formula in self.formulas:
            sources = self.sources_of(formula)
            column = formula.column(sources)
            name, number = column.name, 1
            while name in taken:
                number += 1
                name = f"{column.name} ({number})"
            taken.add(name)
            yield Derived(**vars(replace(column, name=name)), formula=formula, sources=sources)
