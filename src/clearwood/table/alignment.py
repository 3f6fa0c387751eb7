"""Pairing the values of a pandas Series with a table's rows, by their index."""

from typing import Any

from clearwood.errors import ClearwoodError, notice
from clearwood.table.frames import library_of

_BY_POSITION = "To pair them by position, give its .to_numpy()."


def index_of(source: Any) -> Any:
    """A pandas frame's or Series' index. Anything else has none."""
    return getattr(source, "index", None) if library_of(source) == "pandas" else None


def is_reordered(values: Any, index: Any) -> bool:
    """Whether the values have the index's labels in another order.

    Other labels prove nothing, since resetting an index leaves the rows in their order.
    """
    own = index_of(values)
    if own is None or index is None or len(own) != len(index) or own.equals(index):
        return False
    return bool(own.nlevels == index.nlevels and own.isin(index).all() and index.isin(own).all())


def aligned(values: Any, index: Any, subject: str) -> Any:
    """The values in the order of the index, with a notice if they were in another."""
    if not is_reordered(values, index):
        return values
    if not index.is_unique:
        refuse_reordered(values, index, subject)
    notice(f"{_reordered(subject)}, so its values were matched to rows by index. {_BY_POSITION}")
    return values.reindex(index)


def refuse_reordered(values: Any, index: Any, subject: str) -> None:
    if is_reordered(values, index):
        raise ClearwoodError(f"{_reordered(subject)}. Put both in one order. {_BY_POSITION}")


def _reordered(subject: str) -> str:
    return f"{subject} has the table's index in another order"
