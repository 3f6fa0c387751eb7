"""Deciding what each column of a table is for: target, weight, feature or nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.cells import Cells
from clearwood.data.dataset import Examples, positions_of
from clearwood.data.features import feature_cells
from clearwood.data.files.options import ReadOptions
from clearwood.data.grouping import blocks_of
from clearwood.data.schema import Kind, Label, Schema
from clearwood.data.table import Table, TableLike, open_table
from clearwood.data.target import LARGEST, SMALLEST, Task, typed_target
from clearwood.errors import ClearwoodError, counted, listing, notice
from clearwood.limits import MAX_CELLS, MAX_ROWS, require_at_most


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
        self,
        source: TableLike,
        options: ReadOptions | None = None,
        whole: bool = False,
        lazily: bool = False,
    ) -> Table:
        """Unless `whole`, a file's other columns are not read when the features are named.
        If `lazily`, no column is read until it is asked for."""
        only, categorical = self._columns_asked
        if lazily:
            from clearwood.data.scanning import scan

            found = scan(source, options or ReadOptions(), only, categorical)
            return Table(*found.columns(), found.conventions)
        return open_table(source, options, only=None if whole else only, categorical=categorical)

    @property
    def _columns_asked(self) -> tuple[list[str] | None, list[str]]:
        """Those to read, unless all, and those that hold categories."""
        needed = [*map(str, self.features or ()), *self.named, *self.splitting]
        categorical = [str(name) for name in self.categorical or ()]
        if isinstance(self.target, str) and (self.task == "classification" or self.classes):
            categorical.append(self.target)
        return None if self.features is None else needed, categorical


def _names_among(*given: Any) -> list[str]:
    return [str(each) for each in given if isinstance(each, str | int)]


def training_examples(
    table: Table, roles: Roles, likely_task: Task | None = None, keeps_identifiers: bool = False
) -> Examples:
    """The usable rows and columns. `likely_task` settles a numeric target when the user has not."""
    rows, features = roles_in(table, roles, likely_task, keeps_identifiers)
    return replace(rows, features=dict(features))


def roles_in(
    table: Table, roles: Roles, likely_task: Task | None, keeps_identifiers: bool = False
) -> tuple[Examples, Iterator[tuple[str, Cells]]]:
    """The usable rows without their features, and those features as they are read."""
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
    _check_size(table, len(names))
    examples = _usable_rows(table, names, roles.target, roles.weight)
    if idle := categorical.difference(names, [examples.target_name], roles.splitting):
        raise ClearwoodError(f"categorical names {listing(sorted(idle))}, which is not a feature.")

    task = roles.task or ("classification" if examples.target_name in categorical else None)
    target = typed_target(
        examples.target_name, examples.target, task, likely_task, roles.classes, table.peers
    )
    is_free = roles.features is None
    drops = {"drops_empty": is_free, "drops_identifiers": is_free and not keeps_identifiers}
    features = feature_cells(table, names, examples.source_rows, categorical, **drops)
    blocks = blocks_of(table, roles.group, roles.time, positions_of(examples))
    return replace(examples, target=target, blocks=blocks), features


def _check_size(table: Table, n_features: int) -> None:
    """On a cluster, of the worker with the most rows."""
    n_rows = max(table.peers.gather(table.n_rows))
    require_at_most(MAX_ROWS, n_rows, "The table has", "rows", "Train on a sample.")
    advice = "Train on fewer rows or features. A sparse matrix's zeros count too."
    require_at_most(MAX_CELLS, n_rows * n_features, "The features have", "cells", advice)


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
    features = {name: table.cells(name) for name in names[:-1]}
    rows = _usable_rows(table, names[:-1], schema.target.name, weight)
    if rows.source_rows is not None:
        features = {name: cells.take(rows.source_rows) for name, cells in features.items()}
    return replace(rows, features=features)


def _usable_rows(table: Table, features: Sequence[str], target: Any, weight: Any) -> Examples:
    """The rows with a target and a weight, as yet without their features."""
    name = table.name_for(target, features)
    cells = table.beside(target, "target")
    peers = table.peers
    weights = (
        np.broadcast_to(1.0, table.n_rows)
        if weight is None
        else _weights(table.beside(weight, "weight"))
    )
    unlabelled = cells.missing()
    usable = ~unlabelled & (weights > 0)
    n_rows, n_unlabelled = peers.count(table.n_rows), peers.count(unlabelled.sum())
    if n_rows == 0:
        raise ClearwoodError("The table has no rows.")
    if n_unlabelled == n_rows:
        raise ClearwoodError(f"The target {name!r} is missing in every row.")
    if not peers.count(usable.any()):
        raise ClearwoodError("Every row has a weight of zero.")
    if n_unlabelled:
        notice(f"Left out {counted(n_unlabelled, 'row')} with no {name!r}.")
    examples = Examples({}, name, cells, weights, peers=peers)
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
