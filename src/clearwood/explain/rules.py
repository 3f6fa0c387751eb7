"""A tree as if-then rules, one for each leaf."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import polars as pl

from clearwood.dataset.derived.formulas import TextFormula
from clearwood.ensemble.ensemble import Ensemble
from clearwood.ensemble.tree import SPREAD
from clearwood.ensemble.view import (
    NodeView,
    can_be_missing,
    derived_in,
    is_time_of_day,
    legend,
    rows_text,
    walk,
)
from clearwood.explain.clauses import Clause, SplitRule, clauses_below, percent
from clearwood.explain.rows import frame_of
from clearwood.formatting import printable
from clearwood.table.column import Label

_ON_SHARES = (
    "A row with a missing value can meet several rules in part. Multiply the percentages in\n"
    "each rule, and average the rules' results with those weights."
)
_ON_SPLITS = (
    "These splits decide for a value that is missing, or a category that is not listed.\n"
    "At each, the first line that fits the row gives its branch."
)
_ON_TEXTS = "A text contains whole words, in any case. A missing text counts as an empty one."
_ON_TIMES = "A time of day is in whole minutes: its seconds are dropped."


@dataclass(frozen=True, eq=False)
class Rule:
    leaf: int
    conditions: tuple[Clause, ...]  # one for each feature
    prediction: Label  # in a boosted tree, what is added to the raw score
    shares: tuple[float, ...]  # the probability of each class; empty for a number
    rows: float  # the weight of the training rows that the rule covers
    support: float  # as a share of them all
    confidence: float | None  # the share of those rows that it gets right
    sd: float | None  # in regression, of their targets


class Rules(Sequence[Rule]):
    """Print it, iterate over it, or take its `table`."""

    def __init__(self, ensemble: Ensemble, index: int) -> None:
        self._ensemble, self._index = ensemble, index
        self._tree, self._schema = ensemble.trees[index], ensemble.schema
        self._rules = list(self._leaf_rules())
        nodes = self._tree.nodes
        self._spreads = bool(((nodes["fallback"] == SPREAD) & (nodes["n_children"] > 0)).any())

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        return self._rules[index]

    def __len__(self) -> int:
        return len(self._rules)

    @property
    def splits(self) -> list[SplitRule]:
        """The splits that conditions refer to."""
        found: dict[int, SplitRule] = {}
        for clause in {clause for rule in self for clause in rule.conditions}:
            branch = clause.deciding_branch
            while branch and branch.split.node not in found:
                found[branch.split.node] = branch.split
                branch = branch.split.after
        return [found[node] for node in sorted(found)]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each rule. `conditions` is a list of texts."""
        texts = [[str(clause) for clause in rule.conditions] for rule in self]
        figures = ["prediction", "rows", "support"]
        if not self._ensemble.is_boosted:
            figures.append("confidence" if self._schema.is_classification else "sd")
        columns: list[tuple[str, Any]] = [
            ("rule", range(1, len(self) + 1)),
            ("conditions", pl.Series(texts, dtype=pl.List(pl.String))),
            *((name, [getattr(rule, name) for rule in self]) for name in figures),
        ]
        for place, label in enumerate(self._schema.target.labels if self[0].shares else ()):
            columns.append((f"p_{label}", [rule.shares[place] for rule in self]))
        return frame_of(columns)

    def to_dict(self) -> dict[str, Any]:
        splits = [_split_lines(split) for split in self.splits]
        notes = {"notes": self._notes} if self._notes else {}
        return {"rules": self.table.to_dicts(), "splits": splits, **notes}

    @property
    def _notes(self) -> list[str]:
        """What a reader must know of the derived features to follow the rules."""
        derived = derived_in(self._tree, self._schema)
        notes = legend(derived)
        if any(isinstance(each.formula, TextFormula) for each in derived):
            notes.append(_ON_TEXTS)
        if any(map(is_time_of_day, derived)):
            notes.append(_ON_TIMES)
        return notes

    def __repr__(self) -> str:
        blocks = [self._rule_lines(number, rule) for number, rule in enumerate(self, 1)]
        if len(self._ensemble.trees) > 1:
            blocks.insert(0, [tree_title(self._ensemble, self._index)])
        if self._notes:
            blocks.append(self._notes)
        if self._spreads:
            blocks.append(_ON_SHARES.splitlines())
        if splits := self.splits:
            blocks += [_ON_SPLITS.splitlines(), *map(_split_lines, splits)]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)

    def _leaf_rules(self) -> Iterator[Rule]:
        tree, schema = self._tree, self._schema
        # For each node that is yet to be visited: its parent's clauses, and its own.
        pending: dict[int, tuple[dict[int, Clause], dict[int, Clause]]] = {0: ({}, {})}
        for view in walk(tree, schema, self._ensemble.is_boosted):
            inherited, own = pending.pop(view.index)
            clauses = inherited | own
            if view.is_leaf:
                yield self._rule(view, tuple(clauses.values()))
                continue
            node = tree.nodes[view.index]
            feature = int(tree.tests[node.first_test].feature)
            column = schema.features[feature]
            before = clauses.get(feature) or Clause(column, missing=float(can_be_missing(column)))
            for branch, clause in enumerate(clauses_below(tree, view.index, before, schema)):
                pending[int(node.first_child) + branch] = clauses, {feature: clause}

    def _rule(self, leaf: NodeView, clauses: tuple[Clause, ...]) -> Rule:
        confidence = sd = None
        if leaf.weight and leaf.shares:
            confidence = max(0.0, 1 - leaf.mean_risk)
        elif leaf.weight and not self._ensemble.is_boosted:
            sd = math.sqrt(leaf.mean_risk)
        support = leaf.weight / float(self._tree.nodes[0].weight)
        return Rule(
            leaf.index, clauses, leaf.prediction, leaf.shares, leaf.weight, support, confidence, sd
        )

    def _rule_lines(self, number: int, rule: Rule) -> list[str]:
        heading = f"rule {number}: support {percent(rule.support)} ({rows_text(rule.rows)})"
        if rule.confidence is not None:
            heading += f", confidence {percent(rule.confidence)}"
        if rule.sd is not None:
            heading += f", sd {rule.sd:.3g}"
        conditions = [
            f"  {'and' if place else 'if '}  {clause}"
            for place, clause in enumerate(rule.conditions)
        ]
        return [heading, *(conditions or ["  always"]), f"  then {self._outcome(rule)}"]

    def _outcome(self, rule: Rule) -> str:
        target = self._schema.target
        if not rule.shares:
            number = f"{rule.prediction:.10g}"
            return f"{'value' if self._ensemble.is_boosted else target.name} = {number}"
        outcome = f"{target.name} = {rule.prediction}"
        if not self._spreads or max(rule.shares) == 1:
            return outcome
        pairs = zip(target.labels, rule.shares, strict=True)
        return f"{outcome} ({', '.join(f'{label} {percent(p)}' for label, p in pairs if p)})"


def tree_title(ensemble: Ensemble, index: int) -> str:
    """A tree's number, its weight, and the class that it scores, if any."""
    title = f"tree {index} (of 0 to {len(ensemble.trees) - 1})"
    title += f", weight {ensemble.weights[index]:.6g}"
    if (label := ensemble.class_of(index)) is not None:
        title += f", for {ensemble.schema.target.name} = {label}"
    return title


def _split_lines(split: SplitRule) -> list[str]:
    after = split.after
    lines = [f"split {split.node}" + (f", where {after}" if after else "")]
    for conditions in split.tests:
        lines += [
            f"  if {condition.text()}: branch {branch}"
            for branch, condition in enumerate(conditions, 1)
            if condition.operator != "is missing"  # that is left to the last line
        ]
    otherwise = ", ".join(
        f"branch {branch}" if share == 1 else f"branch {branch} ({percent(share)})"
        for branch, share in enumerate(split.shares, 1)
        if share
    )
    return [*lines, f"  otherwise: {otherwise}"]
