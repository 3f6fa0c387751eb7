"""What the user says that a table's columns are for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from clearwood.dataset.roles.target import Task
from clearwood.errors import ClearwoodError
from clearwood.io.options import ReadKeywords, ReadOptions, options_for_files
from clearwood.io.tables import open_lazily, open_table
from clearwood.table.column import Label
from clearwood.table.names import folded
from clearwood.table.table import ColumnLike, Table, TableLike


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said about the columns. Target, weight, group and time are names or values."""

    target: Any
    features: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    text: Sequence[str] | None = None
    weight: Any = None
    task: Task | None = None
    classes: Sequence[Label] | None = None
    group: Any = None
    time: Any = None

    def __post_init__(self) -> None:
        if self.task not in (None, "classification", "regression"):
            raise ClearwoodError(
                f"task must be 'classification' or 'regression', not {self.task!r}."
            )
        if self.task == "regression" and self.classes is not None:
            raise ClearwoodError("classes has no meaning in regression.")
        for name in ("features", "exclude", "categorical", "text", "classes"):
            if (given := getattr(self, name)) is not None:
                if not isinstance(given, Iterable):
                    raise ClearwoodError(f"{name} must be a list, not {given!r}.")
                object.__setattr__(self, name, [given] if isinstance(given, str) else list(given))

    @property
    def named(self) -> list[str]:
        """The columns that have a role other than feature, or are excluded."""
        return names_among(self.target, self.weight, self.group, self.time, *self.exclude or ())

    def open(
        self,
        source: TableLike,
        options: ReadOptions | None = None,
        whole: bool = False,
        lazily: bool = False,
    ) -> Table:
        """Unless `whole`, a file's other columns are not read when the features are named.
        If `lazily`, no column is read until it is asked for."""
        only, categorical = self._columns_asked
        if not whole:
            categorical += self._unparsed
        if lazily:
            return open_lazily(source, options or ReadOptions(), only, categorical)
        return open_table(source, options, only=None if whole else only, categorical=categorical)

    @property
    def _columns_asked(self) -> tuple[list[str] | None, list[str]]:
        """Those to read, unless all, and those that hold categories."""
        needed = [*map(str, self.features or ()), *self.named]
        categorical = [str(name) for name in (*(self.categorical or ()), *(self.text or ()))]
        if isinstance(self.target, str) and (self.task == "classification" or self.classes):
            categorical.append(self.target)
        return None if self.features is None else needed, categorical

    @property
    def _unparsed(self) -> list[str]:
        """Excluded columns are read as categories, so that their numbers and dates cannot fail."""
        in_use = set(map(folded, names_among(self.target, self.weight, self.time)))
        return [str(name) for name in self.exclude or () if folded(str(name)) not in in_use]


class TableKeywords(ReadKeywords, total=False):
    """The arguments of `train` that say what a table's columns are for, and how to read a file."""

    features: Sequence[str] | None
    exclude: Sequence[str] | None
    categorical: Sequence[str] | None
    text: Sequence[str] | None
    weight: ColumnLike | None
    task: Task | None
    classes: Sequence[Label] | None
    group: ColumnLike | None
    time: ColumnLike | None


def open_with_roles(
    source: TableLike, target: ColumnLike, keywords: TableKeywords, whole: bool = False
) -> tuple[Table, Roles]:
    others: dict[str, Any] = dict(keywords)
    given = {each.name: others.pop(each.name) for each in fields(Roles) if each.name in others}
    roles = Roles(target=target, **given)
    return roles.open(source, options_for_files(others, source), whole), roles


def names_among(*given: Any) -> list[str]:
    return [str(each) for each in given if isinstance(each, str | int)]
