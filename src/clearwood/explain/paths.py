"""The way that one row takes through one tree."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.ensemble.view import conditions_of
from clearwood.ensemble.winners import likeliest
from clearwood.explain.clauses import percent
from clearwood.explain.rows import decoded, value_text
from clearwood.formatting import count_text, grid
from clearwood.predict.routing import NO_ANSWER, answer
from clearwood.runtime.kernel import Floats
from clearwood.table.column import Label

_MOST_LABELS = 12
_MOST_INDENTS = 30


@dataclass(frozen=True)
class Move:
    """Down one branch."""

    node: int  # that it leads to
    depth: int
    feature: str
    value: Any  # the row's; None if it is missing
    condition: str  # the branch's
    by: Literal["value", "surrogate", "fallback", "spread"]
    surrogate: str | None  # the condition that stood in
    share: float  # of the row that gets here
    rows: float  # the weight of the training rows that did
    prediction: Label | None  # at a leaf


@dataclass(frozen=True, repr=False)
class Path:
    """A row that is spread takes several branches. Each move comes before those below it."""

    moves: tuple[Move, ...]
    title: str = ""

    @property
    def leaves(self) -> dict[int, float]:
        """The share of the row at each leaf that it reaches."""
        ends = {move.node: move.share for move in self.moves if move.prediction is not None}
        return ends or {0: 1.0}

    def to_dicts(self) -> list[dict[str, Any]]:
        return [asdict(move) for move in self.moves]

    def __repr__(self) -> str:
        rows = [["branch", "because", "rows", "leaf"]]
        is_spread = any(move.by == "spread" for move in self.moves)
        for move in self.moves:
            indent = "|  " * min(move.depth - 1, _MOST_INDENTS) * is_spread
            leaf = move.prediction
            outcome = (
                "" if leaf is None else f"{leaf:.6g}" if isinstance(leaf, float) else str(leaf)
            )
            rows.append([indent + move.condition, _reason(move), count_text(move.rows), outcome])
        body = grid(rows, "<<><") if self.moves else "The tree is a single leaf."
        return f"{grid([[self.title]], '<')}\n{body}" if self.title else body


def _reason(move: Move) -> str:
    found = f"it is {value_text(move.value)}"
    if move.by == "value":
        return found
    if move.by == "surrogate":
        return f"{found}, and {move.surrogate}"
    if move.by == "spread":
        return f"{found}: {percent(move.share)} of the row"
    return f"{found}, which goes this way"


def moves_of(tree: Tree, schema: Schema, row: Floats, is_boosted: bool) -> tuple[Move, ...]:
    moves, pending = [], _moves_from(tree, schema, row, is_boosted, None)[::-1]
    while pending:
        moves.append(pending.pop())
        pending += _moves_from(tree, schema, row, is_boosted, moves[-1])[::-1]
    return tuple(moves)


def _moves_from(
    tree: Tree, schema: Schema, row: Floats, is_boosted: bool, last: Move | None
) -> list[Move]:
    index, depth, share = (last.node, last.depth, last.share) if last else (0, 0, 1.0)
    node = tree.nodes[index]
    if not node.n_children:
        return []
    split = tree.tests[node.first_test]
    column = schema.features[split.feature]
    (branch, by, surrogate) = _decide(tree, schema, node, row)
    value, texts = decoded(column, row[[split.feature]])[0], _wordings(tree, schema, node, split)
    weights = tree.nodes["weight"][node.first_child :][: node.n_children]
    moves = []
    for taken in np.flatnonzero(weights).tolist() if branch == SPREAD else [branch]:
        child, rows = int(node.first_child) + taken, float(weights[taken])
        part = share * rows / float(node.weight) if branch == SPREAD else share
        leaf = _prediction(tree, schema, child, is_boosted)
        moves.append(
            Move(
                child, depth + 1, column.name, value, texts[taken], by, surrogate, part, rows, leaf
            )
        )
    return moves


def _decide(tree: Tree, schema: Schema, node: Any, row: Floats) -> tuple[int, Any, str | None]:
    """The branch, what picked it, and the surrogate's condition if it was one."""
    for place, test in enumerate(tree.tests[node.first_test :][: node.n_tests]):
        branch = answer(test, tree.lookups, row[test.feature])
        if branch != NO_ANSWER and place:
            return branch, "surrogate", _wordings(tree, schema, node, test)[branch]
        if branch != NO_ANSWER:
            return branch, "value", None
    return int(node.fallback), "spread" if node.fallback == SPREAD else "fallback", None


def _wordings(tree: Tree, schema: Schema, node: Any, test: Any) -> list[str]:
    conditions = conditions_of(tree, schema, test, int(node.n_children))
    return [f"{each.column.name} {each.wording(_MOST_LABELS)}" for each in conditions]


def _prediction(tree: Tree, schema: Schema, node: int, is_boosted: bool) -> Label | None:
    if tree.nodes[node].n_children:
        return None
    if is_boosted or not schema.is_classification:
        return float(tree.values[node, 0])
    return schema.target.labels[int(likeliest(tree.values[[node]])[0])]
