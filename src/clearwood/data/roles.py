"""Deciding what each column of a table is for: target, weight, feature or nothing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells, categories, from_objects
from clearwood.data.dataset import Examples
from clearwood.data.files.options import ReadOptions
from clearwood.data.identifiers import is_identifier
from clearwood.data.labels import UNMATCHED, positions_in
from clearwood.data.schema import Kind, Label, Schema
from clearwood.data.table import Table, TableLike, open_table
from clearwood.errors import ClearwoodError, counted, listing, notice

Task = Literal["classification", "regression"]

MAX_CLASSES = 10_000
_MOST_NUMBERED_CLASSES = 10
_MOST_PLAIN_CATEGORIES = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]*\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?")
# Sums of squares of weights and targets must neither overflow nor vanish.
_LARGEST, _SMALLEST = 1e50, 1e-50


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said about the columns. Target and weight are names, or values."""

    target: Any
    features: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    weight: Any = None
    task: Task | None = None
    classes: Sequence[Label] | None = None

    def __post_init__(self) -> None:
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
        return [str(each) for each in (self.target, self.weight) if isinstance(each, str | int)]

    def open(
        self, source: TableLike, options: ReadOptions | None = None, whole: bool = False
    ) -> Table:
        """Unless `whole`, a file's other columns are not read when the features are named."""
        only = None if whole or self.features is None else [*map(str, self.features), *self.named]
        categorical = [str(name) for name in self.categorical or ()]
        if isinstance(self.target, str) and (self.task == "classification" or self.classes):
            categorical.append(self.target)
        return open_table(source, options, only=only, categorical=categorical)


def training_examples(
    table: Table, roles: Roles, likely_task: Task | None = None, keeps_identifiers: bool = False
) -> Examples:
    """The usable rows and columns. `likely_task` settles a numeric target when the user has not."""
    reserved = {table.require(name) for name in roles.named}
    categorical = {table.require(name) for name in roles.categorical or ()}
    if roles.features is None:
        reserved |= _passed_as_series(table, roles)
        names = [name for name in table.names if name not in reserved]
    else:
        names = [table.require(name) for name in roles.features]
        if clashes := reserved.intersection(names):
            raise ClearwoodError(f"{clashes.pop()!r} is the target or weight, so not a feature.")
        if len(set(names)) < len(names):
            raise ClearwoodError("features names a column twice.")
    examples = _usable_rows(table, names, roles.target, roles.weight)
    if idle := categorical.difference(names, [examples.target_name]):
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
    target = _typed_target(examples, replace(roles, task=task), likely_task)
    return replace(examples, features=features, target=target)


def _passed_as_series(table: Table, roles: Roles) -> set[str]:
    """The columns from which table["y"] or table["w"] was taken, which must not be features."""
    target, weight = (getattr(each, "name", None) for each in (roles.target, roles.weight))
    names = {target} & set(table.names)
    if weight in table.names and np.array_equal(table.cells(weight).values, roles.weight):
        names.add(weight)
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
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= _LARGEST)))):
        found = "missing" if np.isnan(weights[bad[0]]) else weights[bad[0]]
        raise ClearwoodError(
            f"Weights must be from 0 to {_LARGEST:g}, but that of row {bad[0] + 1} is {found}."
        )
    if 0 < weights.max(initial=0) < _SMALLEST:
        raise ClearwoodError(f"The weights are all below {_SMALLEST:g}. Scale them up.")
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


def _typed_target(examples: Examples, roles: Roles, likely_task: Task | None) -> Cells:
    name, target = examples.target_name, examples.target
    if target.kind.is_time and roles.task != "classification":
        raise ClearwoodError(
            f"The target {name!r} holds dates. Predict a number of days, or set task to "
            "'classification'."
        )
    task = roles.task or ("classification" if roles.classes is not None else None)
    if task is None and target.kind is Kind.NUMBER:
        task = _task_for_numbers(name, target.values, likely_task)
    if task == "regression":
        return _numeric_target(name, target)

    target = target.as_categories()
    if len(target.labels) > MAX_CLASSES:
        raise ClearwoodError(
            f"The target {name!r} has {len(target.labels):,} classes; the limit is {MAX_CLASSES:,}."
        )
    if roles.task is None and len(target.labels) > max(_MOST_PLAIN_CATEGORIES, len(target) / 2):
        notice(
            f"The target {name!r} has {len(target.labels):,} classes in {len(target):,} rows, "
            f"such as {listing(target.labels, 3)}. If it is a quantity, give numbers to a learner "
            "that regresses."
        )
    if roles.classes is not None:
        target = _in_class_order(name, target, roles.classes)
    return replace(target, is_declared=True)  # so that every fold has every class


def _task_for_numbers(name: str, numbers: NDArray[Any], likely_task: Task | None) -> Task:
    distinct = np.unique(numbers)
    is_whole = bool((distinct == np.floor(distinct)).all())
    if likely_task == "classification" and not is_whole and len(distinct) > _MOST_NUMBERED_CLASSES:
        raise ClearwoodError(
            f"The target {name!r} holds {len(distinct):,} different numbers, but this learner and "
            "its options predict classes. Use CART for regression, or set task to 'classification'."
        )
    has_few = len(distinct) <= min(_MOST_NUMBERED_CLASSES, max(3, len(numbers) // 2))
    return likely_task or ("classification" if is_whole and has_few else "regression")


def _numeric_target(name: str, target: Cells) -> Cells:
    if target.kind is not Kind.NUMBER:
        if any(isinstance(label, str) for label in target.labels):
            raise ClearwoodError(
                f"Regression needs numbers, but {name!r} holds {listing(target.labels, 3)}."
            )
        target = Cells(Kind.NUMBER, np.array(target.labels, np.float64)[target.values])
    lowest, highest = float(target.values.min()), float(target.values.max())
    if max(-lowest, highest) > _LARGEST or 0 < highest - lowest < _SMALLEST:
        raise ClearwoodError(
            f"The target {name!r} runs from {lowest:g} to {highest:g}. It must stay within "
            f"±{_LARGEST:g} and, if it varies, vary by {_SMALLEST:g} or more."
        )
    return target


def _in_class_order(name: str, target: Cells, classes: Sequence[Label]) -> Cells:
    given = from_objects(classes).as_categories()
    wanted = [given.labels[code] for code in given.known()]
    positions = np.array(positions_in(wanted, target.labels), np.int64)
    if len(given.labels) < len(classes):
        raise ClearwoodError("classes must name each class once.")
    used = np.unique(target.values)
    if absent := [target.labels[code] for code in used if positions[code] == UNMATCHED]:
        raise ClearwoodError(f"classes lacks {listing(absent)}, which the target {name!r} has.")
    # The command gives classes as text; where the table has them all, its own values are kept.
    own = dict(zip(positions, target.labels, strict=True))
    if all(position in own for position in range(len(wanted))):
        wanted = [own[position] for position in range(len(wanted))]
    return categories(target.recoded(positions), wanted)
