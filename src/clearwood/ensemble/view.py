"""A tree in the user's own words. Everything that shows a tree reads this view."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from clearwood.dataset.schema import Derived, Schema, Transform
from clearwood.ensemble.tree import Tree
from clearwood.ensemble.winners import likeliest
from clearwood.formatting import count_text
from clearwood.table.column import Column, Kind, Label
from clearwood.table.times import time_text


@dataclass(frozen=True)
class Condition:
    """What a row must satisfy to take a branch. A missing value may also take it as a fallback."""

    column: Column
    operator: Literal["<=", ">", "=", "in", "is missing", "is not missing"]
    threshold: float = 0.0
    labels: tuple[Label, ...] = ()

    def wording(self, most_labels: int | None = None) -> str:
        """The condition without the column's name: '<= 2.5', '= red', 'in {red, blue}'."""
        if self.operator in ("is missing", "is not missing"):
            return self.operator
        if self.column.kind.is_time:
            return f"{self.operator} {time_text(self.threshold, self.column.kind)}"
        if isinstance(self.column, Derived) and self.column.transform is Transform.RANK:
            return f"{self.operator} {self.column.source.labels[int(self.threshold)]}"
        if self.column.kind is Kind.NUMBER:
            return f"{self.operator} {self.threshold!r}".removesuffix(".0")
        if self.operator == "=":
            text = str(self.labels[0])
            return f"= {text if text and text == text.strip() else repr(text)}"
        shown = [_as_set_member(label) for label in self.labels[:most_labels]]
        if len(shown) < len(self.labels):
            shown.append(f"... {len(self.labels) - len(shown):,} more")
        return f"in {{{', '.join(shown)}}}"


@dataclass(frozen=True)
class NodeView:
    index: int
    depth: int
    condition: Condition | None  # on the branch that leads here; the root has none
    is_leaf: bool
    weight: float
    risk: float
    prediction: Label
    shares: tuple[float, ...]  # of each class; empty in regression

    @property
    def mean_risk(self) -> float:
        """The error rate, or in regression the variance. An empty branch has 0."""
        return self.risk / self.weight if self.weight else 0.0


def walk(tree: Tree, schema: Schema, is_boosted: bool = False) -> Iterator[NodeView]:
    """Every node, each before its subtree. A boosted tree predicts a number, even for classes."""
    has_shares = schema.is_classification and not is_boosted
    winners = likeliest(tree.values)
    pending: list[tuple[int, int, Condition | None]] = [(0, 0, None)]
    while pending:
        index, depth, condition = pending.pop()
        node = tree.nodes[index]
        values = tree.values[index].tolist()
        yield NodeView(
            index=index,
            depth=depth,
            condition=condition,
            is_leaf=not node.n_children,
            weight=float(node.weight),
            risk=float(node.risk),
            prediction=schema.target.labels[winners[index]] if has_shares else values[0],
            shares=tuple(values) if has_shares else (),
        )
        if node.n_children:
            split = tree.tests[node.first_test]
            branches = conditions_of(tree, schema, split, int(node.n_children))
            for branch in reversed(range(len(branches))):
                pending.append((int(node.first_child) + branch, depth + 1, branches[branch]))


def conditions_of(tree: Tree, schema: Schema, test: Any, n_branches: int) -> list[Condition]:
    """The condition under which a test picks each branch."""
    column = schema.features[test.feature]
    by_presence = [Condition(column, "is not missing"), Condition(column, "is missing")]
    if not test.n_lookups and test.threshold == math.inf:
        return by_presence
    if not test.n_lookups:
        sides = [Condition(column, operator, float(test.threshold)) for operator in ("<=", ">")]
        return sides[::-1] if test.low_branch else sides
    groups: list[list[Label]] = [[] for _ in range(n_branches)]
    for code, branch in tree.lookups[test.first_lookup :][: test.n_lookups].tolist():
        groups[branch].append(column.labels[code])
    operator: Literal["=", "in"] = "=" if max(map(len, groups)) == 1 else "in"
    return [
        Condition(column, operator, labels=tuple(group)) if group else by_presence[1]
        for group in groups
    ]


def rows_text(weight: float) -> str:
    """A node's weight: '1 row', '3.67 rows'."""
    count = count_text(weight)
    return f"{count} row" if count == "1" else f"{count} rows"


def _as_set_member(label: Label) -> str:
    text = str(label)
    return repr(text) if not text or any(mark in text for mark in ",{}'\"") else text
