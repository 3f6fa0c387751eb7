"""Matching category values to labels, also when one table stores 1 and another "1"."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.table.column import Label

UNMATCHED = -1


def value_of(text: str) -> Label:
    """The boolean or number that a text spells, else the text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for parse in (int, float):
        with contextlib.suppress(ValueError):
            return parse(text)
    return text


def exact_array(values: Sequence[Label]) -> NDArray[Any]:
    """NumPy alone would trim text, and round integers that no one type of its own can hold."""
    if isinstance(values[0], str):
        return np.array(values, object)
    array = np.array(values)
    is_rounded = array.dtype.kind == "f" and float not in map(type, values)
    return np.array(values, object) if is_rounded else array


def positions_in(labels: Sequence[Label], values: Sequence[Label]) -> list[int]:
    """Each value's position among the labels, or UNMATCHED. Text matches text only exactly."""
    positions = {label: position for position, label in enumerate(labels)}
    if not labels or not values or isinstance(labels[0], str) == isinstance(values[0], str):
        return [positions.get(value, UNMATCHED) for value in values]
    if isinstance(values[0], str):
        return [positions.get(value_of(str(value)), UNMATCHED) for value in values]
    spelled: dict[Label, int] = {}
    for position, label in enumerate(labels):
        value = value_of(str(label))
        spelled[value] = UNMATCHED if value in spelled else position  # 7 could be "7" or "007"
    return [positions.get(str(value), spelled.get(value, UNMATCHED)) for value in values]
