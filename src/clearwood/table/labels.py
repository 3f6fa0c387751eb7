"""Matching category values to labels, also when one table stores 1 and another "1"."""

import contextlib
from collections.abc import Sequence
from functools import cached_property

Label = str | bool | int | float

UNMATCHED = -1


def value_of(text: str) -> Label:
    """The boolean or number that a text spells, else the text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for parse in (int, float):
        with contextlib.suppress(ValueError):
            return parse(text)
    return text


class LabelIndex:
    """Finds a value among some labels. Text matches text only exactly."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._positions = {label: position for position, label in enumerate(labels)}
        self._has_text = bool(labels) and isinstance(labels[0], str)

    def position_of(self, value: Label) -> int:
        """Or UNMATCHED."""
        if isinstance(value, str) == self._has_text:
            return self._positions.get(value, UNMATCHED)
        if isinstance(value, str):
            return self._positions.get(value_of(value), UNMATCHED)
        return self._positions.get(str(value), self._spelled.get(value, UNMATCHED))

    @cached_property
    def _spelled(self) -> dict[Label, int]:
        spelled: dict[Label, int] = {}
        for label, position in self._positions.items():
            value = value_of(str(label))
            spelled[value] = UNMATCHED if value in spelled else position  # 7 could be "7" or "007"
        return spelled


def positions_in(labels: Sequence[Label], values: Sequence[Label]) -> list[int]:
    """Each value's position among the labels, or UNMATCHED."""
    return list(map(LabelIndex(labels).position_of, values))
