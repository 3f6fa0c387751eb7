"""A model's columns: the inputs that users give, the features that trees test, and the target."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from clearwood.table.column import Column, Kind


class Transform(StrEnum):
    RANK = "rank"  # of an ordered category among its labels
    SCORE = "score"  # a category's mean target; see `features.target_encoding`


@dataclass(frozen=True, kw_only=True)
class Derived(Column):
    """A feature that is computed from an input."""

    transform: Transform
    source: Column


@dataclass(frozen=True)
class Schema:
    """Whatever reads a user's table or speaks of their columns uses `inputs`. Whatever looks up
    the feature of a tree's test uses `features`."""

    inputs: tuple[Column, ...]
    target: Column
    # By position among the features. Each takes its input's place, or follows all the inputs.
    derived: Mapping[int, Derived] = field(default_factory=dict)

    @cached_property
    def features(self) -> tuple[Column, ...]:
        if not self.derived:
            return self.inputs
        return tuple((dict(enumerate(self.inputs)) | dict(self.derived)).values())

    def with_derived(self, derived: Mapping[int, Derived]) -> "Schema":
        return replace(self, derived={**self.derived, **derived})

    def is_made_by(self, transform: Transform) -> list[bool]:
        """For each feature."""
        return [isinstance(each, Derived) and each.transform is transform for each in self.features]

    @property
    def is_classification(self) -> bool:
        return self.target.kind is Kind.CATEGORY

    @property
    def n_outputs(self) -> int:
        return len(self.target.labels) if self.is_classification else 1
