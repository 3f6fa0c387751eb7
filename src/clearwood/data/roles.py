"""Deciding what each column of a table is for: target, weight, feature or nothing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells
from clearwood.data.dataset import Examples, positions_of
from clearwood.data.files.options import ReadOptions
from clearwood.data.folds import Blocks
from clearwood.data.identifiers import is_identifier
from clearwood.data.schema import Kind, Label, Schema
from clearwood.data.table import Table, TableLike, open_table
from clearwood.data.target import LARGEST, SMALLEST, Task, typed_target
from clearwood.errors import ClearwoodError, counted, listing, notice

_MOST_PLAIN_CATEGORIES = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]*\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said about the columns. Target, weight, group and time are names or values."""

    target: Any
    features: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    weight: Any = None
    task: Task | None = None
    classes: Sequence[Label] | None = None
    group: Any = None
    time: Any = None

    def __post_init__(self) -> None:
        if self.group is not None and self.time is not None:
            raise ClearwoodError("Rows are held out by group or by time, so set only one of them.")
        if self.task not in (None, "classification", "regression"):
            raise ClearwoodError(
                f"task must be 'classification' or 'regression', not {self.task!r}."
            )
        if self.task == "regression" and self.classes is not None:
            raise ClearwoodError("classes has no meaning in regression.")
        for name in ("features", "categorical", "classes"):
            if (given := getattr(self, name)) is not None:
                if not isinstance(given, Iterable):
                    raise ClearwoodError(f"{name} must be a list, not {given!r}.")
                object.__setattr__(self, name, [given] if isinstance(given, str) else list(given))

    @classmethod
    def of(cls, target: Any, others: dict[str, Any]) -> "Roles":
        names = [each.name for each in fields(cls)]
        if unknown := [name for name in others if name not in names]:
            raise ClearwoodError(f"{unknown[0]} is not an argument here. Use {listing(names)}.")
        return cls(target=target, **others)

    @property
    def named(self) -> list[str]:
        return _names_among(self.target, self.weight)

    @property
    def splitting(self) -> list[str]:
        return _names_among(self.group, self.time)

    def open(
        self, source: TableLike, options: ReadOptions | None = None, whole: bool = False
    ) -> Table:
        """Unless `whole`, a file's other columns are not read when the features are named."""
        needed = [*map(str, self.features or ()), *self.named, *self.splitting]
        only = None if whole or self.features is None else needed
        categorical = [str(name) for name in self.categorical or ()]
        if isinstance(self.target, str) and (self.task == "classification" or self.classes):
            categorical.append(self.target)
        return open_table(source, options, only=only, categorical=categorical)


def _names_among(*given: Any) -> list[str]:
    return [str(each) for each in given if isinstance(each, str | int)]


def training_examples(
    table: Table, roles: Roles, likely_task: Task | None = None, keeps_identifiers: bool = False
) -> Examples:
    """The usable rows and columns. `likely_task` settles a numeric target when the user has not."""
    reserved = {table.require(name) for name in roles.named}
    categorical = {table.require(name) for name in roles.categorical or ()}
    if roles.features is None:
        reserved |= _passed_as_series(table, roles) | set(map(table.require, roles.splitting))
        names = [name for name in table.names if name not in reserved]
    else:
        names = [table.require(name) for name in roles.features]
        if clashes := reserved.intersection(names):
            raise ClearwoodError(f"{clashes.pop()!r} is the target or weight, so not a feature.")
        if len(set(names)) < len(names):
            raise ClearwoodError("features names a column twice.")
    examples = _usable_rows(table, names, roles.target, roles.weight)
    if idle := categorical.difference(names, [examples.target_name], roles.splitting):
        raise ClearwoodError(f"categorical names {listing(sorted(idle))}, which is not a feature.")

    features = {
        name: cells.as_categories() if name in categorical else cells
        for name, cells in examples.features.items()
    }
    if roles.features is None:
        for name in features.keys() - categorical if not table.is_file else ():
            _note_numbers_as_text(name, features[name])
        features = _informative(features, set(features) if keeps_identifiers else categorical)
    if not features:
        raise ClearwoodError("The table has no feature columns to learn from.")
    task = roles.task or ("classification" if examples.target_name in categorical else None)
    target = typed_target(examples.target_name, examples.target, task, likely_task, roles.classes)
    blocks = _blocks(table, roles, examples)
    return replace(examples, features=features, target=target, blocks=blocks)


def _blocks(table: Table, roles: Roles, examples: Examples) -> Blocks | None:
    role, given = ("group", roles.group) if roles.time is None else ("time", roles.time)
    if given is None:
        return None
    cells = table.beside(given, role).take(positions_of(examples))
    if cells.n_missing:
        raise ClearwoodError(f"The {role} is missing in {counted(cells.n_missing, 'row')}.")
    if role == "time" and cells.kind is Kind.CATEGORY:
        raise ClearwoodError(
            f"The time must hold dates or numbers, not text such as {listing(cells.labels, 3)}."
        )
    distinct, of_row = np.unique(cells.values, return_inverse=True)
    if len(distinct) < 2:
        raise ClearwoodError(f"Every row has the same {role}, so no rows can be held out.")
    return Blocks(of_row, in_time_order=role == "time")


def _passed_as_series(table: Table, roles: Roles) -> set[str]:
    """The columns from which table["y"] or table["w"] was taken, which must not be features."""
    names = {getattr(roles.target, "name", None)} & set(table.names)
    for given in (roles.weight, roles.group, roles.time):
        name = getattr(given, "name", None)
        if name in table.names and len(given) == table.n_rows:
            own, passed = table.cells(name), table.beside(given, "column")
            if own.labels == passed.labels and np.array_equal(own.values, passed.values):
                names.add(name)
    return {str(name) for name in names}


def _note_numbers_as_text(name: str, cells: Cells) -> None:
    """One stray word makes pandas keep a whole column as text."""
    if cells.is_declared or len(cells.labels) <= _MOST_PLAIN_CATEGORIES:
        return
    labels = [label for label in cells.labels[:1000] if isinstance(label, str)]
    words = [label for label in labels if not _NUMBER_OR_DATE.fullmatch(label)]
    if len(words) < 0.1 * len(labels):
        such_as = f", apart from {listing(words, 3)}" if words else ""
        notice(
            f"Column {name!r} holds numbers or dates as text{such_as}, so each value is a "
            "category. Convert the column, or list it in categorical."
        )


def scored_examples(
    source: TableLike,
    schema: Schema,
    weight: Any = None,
    options: ReadOptions | None = None,
    weight_is_optional: bool = False,
) -> Examples:
    """The rows of a table on which a model is to be scored."""
    columns = (*schema.features, schema.target)
    names = [column.name for column in columns]
    only = [*names, weight] if isinstance(weight, str) else names
    table = open_table(source, options, only=only, expected=columns, array_names=names)
    if weight_is_optional and table.find(weight) is None:
        weight = None
    return _usable_rows(table, names[:-1], schema.target.name, weight)


def _usable_rows(table: Table, features: Sequence[str], target: Any, weight: Any) -> Examples:
    target_name = table.name_for(target, features)
    examples = Examples(
        {name: table.cells(name) for name in features},
        target_name,
        table.beside(target, "target"),
        np.broadcast_to(1.0, table.n_rows)
        if weight is None
        else _weights(table.beside(weight, "weight")),
    )
    if table.n_rows == 0:
        raise ClearwoodError("The table has no rows.")
    unlabelled = examples.target.missing()
    if unlabelled.all():
        raise ClearwoodError(f"The target {target_name!r} is missing in every row.")
    usable = ~unlabelled & (examples.weight > 0)
    if not usable.any():
        raise ClearwoodError("Every row has a weight of zero.")
    if unlabelled.any():
        notice(f"Left out {counted(int(unlabelled.sum()), 'row')} with no {target_name!r}.")
    return examples if usable.all() else examples.take(usable)


def _weights(cells: Cells) -> NDArray[np.float64]:
    if cells.kind is not Kind.NUMBER:
        raise ClearwoodError("Weights must be numbers.")
    weights = np.array(cells.floats(), np.float64)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))):
        found = "missing" if np.isnan(weights[bad[0]]) else weights[bad[0]]
        raise ClearwoodError(
            f"Weights must be from 0 to {LARGEST:g}, but that of row {bad[0] + 1} is {found}."
        )
    if 0 < weights.max(initial=0) < SMALLEST:
        raise ClearwoodError(f"The weights are all below {SMALLEST:g}. Scale them up.")
    return weights


def _informative(features: dict[str, Cells], wanted: set[str]) -> dict[str, Cells]:
    empty = [name for name, cells in features.items() if cells.n_missing == len(cells)]
    if empty:
        notice(f"Left out {counted(len(empty), 'column')} with no values: {listing(empty)}.")
    for name in empty:
        del features[name]
    identifiers = [
        name
        for name, cells in features.items()
        if name not in wanted and is_identifier(name, cells)
    ]
    if identifiers and len(identifiers) < len(features):
        notice(
            f"Left out as row numbers, unique text or IDs: {listing(identifiers)}. "
            "To use such a column, list it in features (--features)."
        )
        for name in identifiers:
            del features[name]
    return features
