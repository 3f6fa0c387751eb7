"""What the exact grower saw at the top nodes of a tree, gathered by growing it again in pauses."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import SPREAD, Tree, parents_of
from clearwood.ensemble.view import Condition, conditions_of
from clearwood.ensemble.winners import likeliest
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Label
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.rules import Rules
from clearwood.trees.growth.trace_candidates import Candidate, Group, NodeRows, rate_candidates

MOST_LISTED_ROWS = 20
_MOST_CONDITIONS = 6  # of a path, so that a deep node costs no more than a shallow one
_MOST_LABELS = 6

Stop = Literal[
    "empty", "pure", "cp", "too_small", "max_depth", "no_candidate", "no_gain", "small_gain"
]


@dataclass
class NodeStep:
    path: list[str]  # the conditions from the root; a long one starts with "..."
    n_rows: int
    row_numbers: list[int]  # counted from 1; only for a small node
    row_weights: list[float]
    rows: Group
    prediction: Label
    risk: float
    stop: Stop | None = None  # why it is a leaf
    candidates: list[Candidate] = field(default_factory=list)
    n_tried: int = 0
    average_gain: float | None = None  # C4.5's
    winner: str | None = None
    ties: list[str] = field(default_factory=list)  # the other features that did as well
    thresholds: dict[str, float] = field(default_factory=dict)  # the gain of each of the winner's
    tied_thresholds: list[str] = field(default_factory=list)
    surrogates: list[str] = field(default_factory=list)  # each one's way to the first branch
    fallback: str | None = None  # None where missing values are spread


@dataclass
class Growth:
    rules: Rules
    nodes: list[NodeStep]  # each before its subtree
    n_nodes: int  # of the whole tree


def condition_text(condition: Condition) -> str:
    return f"{condition.column.name} {condition.wording(_MOST_LABELS)}"


# The split above a node, as its test and number of branches, and the branch taken.
Turn = tuple[int, int, int]


def last_turns(tree: Tree, parents: Ints, index: int) -> list[Turn]:
    """Enough of the way to a node for `path_text`."""
    turns: list[Turn] = []
    while index and len(turns) <= _MOST_CONDITIONS:
        above = tree.nodes[parents[index]]
        turns.append((int(above.first_test), int(above.n_children), index - int(above.first_child)))
        index = int(parents[index])
    return turns[::-1]


def path_text(tree: Tree, schema: Schema, turns: list[Turn]) -> list[str]:
    path = [
        condition_text(conditions_of(tree, schema, tree.tests[test], n_branches)[branch])
        for test, n_branches, branch in turns[-_MOST_CONDITIONS:]
    ]
    return ["..."] * (len(turns) > _MOST_CONDITIONS) + path


def trace_growth(
    grower: ExactGrower, tree: Tree, rows: Ints, weights: Floats, seed: int, most: int
) -> Growth:
    """The working at the `most` nodes nearest the root of a tree that the grower has just made."""
    schema, parents, steps = grower.dataset.schema, parents_of(tree), []
    for index in grower.replay(rows, weights, seed, _top_nodes(tree, most)):
        path = path_text(tree, schema, last_turns(tree, parents, index))
        steps.append(_step(grower, tree, index, path, seed))
    return Growth(grower.rules, steps, len(tree.nodes))


def _top_nodes(tree: Tree, most: int) -> set[int]:
    found, waiting = set[int](), deque([0])
    while waiting and len(found) < most:
        found.add(index := waiting.popleft())
        node = tree.nodes[index]
        waiting.extend(range(node.first_child, node.first_child + min(int(node.n_children), most)))
    return found


def _step(grower: ExactGrower, tree: Tree, index: int, path: list[str], seed: int) -> NodeStep:
    node, schema = tree.nodes[index], grower.dataset.schema
    members, search = grower.rehearse(seed)
    rows = NodeRows(grower, members["row"].astype(np.int64), members["weight"].copy(), node)
    prediction: Label = float(tree.values[index, 0])
    if schema.is_classification:
        prediction = schema.target.labels[likeliest(tree.values[index : index + 1])[0]]
    listed = np.argsort(rows.rows) if len(members) <= MOST_LISTED_ROWS else np.arange(0)
    numbers = (grower.dataset.rows.positions[rows.rows[listed]] + 1).tolist()
    about = len(members), numbers, rows.weights[listed].tolist(), rows.group(slice(None))
    step = NodeStep(path, *about, prediction, float(node.risk))

    figures = search.candidates.copy()
    step.n_tried = int(np.count_nonzero(~np.isnan(figures["gain"])))
    if not step.n_tried:
        step.stop = _stop_before_search(grower.rules, node, len(members), tree.nodes[0].risk)
        return step
    winner = int(tree.tests[node.first_test].feature) if node.n_children else None
    step.candidates, step.average_gain, step.ties = rate_candidates(rows, figures, winner, seed)
    if winner is None:
        step.stop = _stop_after_search(grower.rules, figures["gain"], rows.tolerance)
        return step
    step.winner = schema.features[winner].name
    if len(members) <= MOST_LISTED_ROWS:
        step.thresholds, step.tied_thresholds = rows.thresholds(winner, search)
    tests = tree.tests[node.first_test :][: node.n_tests]
    split, *surrogates = (conditions_of(tree, schema, each, int(node.n_children)) for each in tests)
    step.surrogates = [condition_text(each[0]) for each in surrogates]
    step.fallback = None if node.fallback == SPREAD else condition_text(split[node.fallback])
    return step


def _stop_before_search(rules: Rules, node: Any, n_rows: int, root_risk: float) -> Stop:
    if not n_rows:
        return "empty"
    if node.risk <= rules.pure_risk:
        return "pure"
    if node.risk <= rules.cp * root_risk:
        return "cp"
    is_small = n_rows < rules.min_split_rows or node.weight < rules.min_split_weight
    return "too_small" if is_small else "max_depth"


def _stop_after_search(rules: Rules, gains: Floats, tolerance: float) -> Stop:
    best = np.nanmax(gains)
    if best == -np.inf:
        return "no_candidate"
    return "small_gain" if best > tolerance and rules.min_gain > 0 else "no_gain"
