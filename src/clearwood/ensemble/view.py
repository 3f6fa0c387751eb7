"""A tree in the user's own words. Everything that shows or exports a tree reads this view."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from clearwood.dataset.schema import Derived, Schema, Transform
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.ensemble.winners import likeliest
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
    """Every node, each before its subtree. A boosted tree predicts a step, even for classes."""
    has_shares = schema.is_classification and not is_boosted
    winners = likeliest(tree.values)
    pending: list[tuple[int, int, Condition | None]] = [(0, 0, None)]
    while pending:
        index, depth, condition = pending.pop()
        node, values = tree.nodes[index], tree.values[index].tolist()
        prediction = schema.target.labels[winners[index]] if has_shares else values[0]
        shares = tuple(values) if has_shares else ()
        figures = float(node.weight), float(node.risk), prediction, shares
        yield NodeView(index, depth, condition, not node.n_children, *figures)
        if node.n_children:
            branches = conditions_of(
                tree, schema, tree.tests[node.first_test], int(node.n_children)
            )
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


class Question(NamedTuple):
    """One of a node's tests. A missing value gets no answer, nor does a category not listed."""

    feature: int
    threshold: float
    low_branch: int  # taken when value <= threshold; the other branch when it is greater
    branches: dict[int, int]  # by a category's position in the labels; empty for a number


class Fork(NamedTuple):
    """All that routes a row at a node: the first question that answers, else the fallback."""

    children: range
    questions: list[Question]
    fallback: int | None  # a branch, or None for every branch by its share
    shares: tuple[float, ...]  # only where there is no fallback branch


def forks_of(tree: Tree) -> list[Fork | None]:
    """For each node, its fork. A leaf has none."""
    lookups, weights = tree.lookups.tolist(), tree.nodes["weight"].tolist()
    questions = [
        Question(feature, threshold, low_branch, dict(lookups[first : first + count]))
        for threshold, feature, low_branch, first, count in tree.tests.tolist()
    ]

    def fork(weight: float, child: int, width: int, test: int, n_tests: int, fallback: int) -> Fork:
        children, asked = range(child, child + width), questions[test : test + n_tests]
        if fallback != SPREAD:
            return Fork(children, asked, fallback, ())
        return Fork(children, asked, None, tuple(weights[each] / weight for each in children))

    fields = ["weight", "first_child", "n_children", "first_test", "n_tests", "fallback"]
    return [fork(*node) if node[2] else None for node in tree.nodes[fields].tolist()]


def _as_set_member(label: Label) -> str:
    text = str(label)
    return repr(text) if not text or any(mark in text for mark in ",{}'\"") else text
