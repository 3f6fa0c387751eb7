"""What the exact grower saw at the top nodes of a tree, gathered by growing it again in pauses."""

from dataclasses import dataclass, field

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import SPREAD, Tree, parents_of
from clearwood.ensemble.view import Condition, conditions_of
from clearwood.ensemble.winners import likeliest
from clearwood.runtime.kernel import Floats, Ints
from clearwood.table.column import Label
from clearwood.trees.growth.grower import ExactGrower
from clearwood.trees.growth.rules import GrowthRules, Stop
from clearwood.trees.growth.trace_candidates import MOST_LABELS, Candidate, Group, PausedNode

MOST_LISTED_ROWS = 20
_MOST_CONDITIONS = 6  # of a path, so that a deep node costs no more than a shallow one


@dataclass
class NodeStep:
    path: list[str]  # the conditions from the root; a long one starts with "..."
    n_rows: int
    row_numbers: list[int]  # counted from 1; only for a small node
    row_weights: list[float]
    rows: Group
    prediction: Label
    risk: float
    stop: str | None = None  # why it is a leaf
    candidates: list[Candidate] = field(default_factory=list)
    n_tried: int = 0
    average_gain: float | None = None  # C4.5's
    winner: str | None = None
    ties: list[str] = field(default_factory=list)  # the other features that did as well
    thresholds: dict[str, float] = field(default_factory=dict)  # the gain of each of the winner's
    tied_thresholds: list[str] = field(default_factory=list)
    surrogates: list[str] = field(default_factory=list)  # each one's condition for the first branch
    fallback: str | None = None  # None where missing values are spread


@dataclass
class Growth:
    rules: GrowthRules
    schema: Schema  # the grower's, which may have features that the model does without
    nodes: list[NodeStep]  # each before its subtree
    n_nodes: int  # of the whole tree


def condition_text(condition: Condition) -> str:
    return condition.text(MOST_LABELS)


# The split above a node, as its test and number of branches, and the branch taken.
Branching = tuple[int, int, int]


def last_branchings(tree: Tree, parents: Ints, index: int) -> list[Branching]:
    """The end of the path to a node: as much of it as `path_text` needs."""
    branchings: list[Branching] = []
    while index and len(branchings) <= _MOST_CONDITIONS:
        above = tree.nodes[parents[index]]
        branch = index - int(above.first_child)
        branchings.append((int(above.first_test), int(above.n_children), branch))
        index = int(parents[index])
    return branchings[::-1]


def path_text(tree: Tree, schema: Schema, branchings: list[Branching]) -> list[str]:
    path = [
        condition_text(conditions_of(tree, schema, tree.tests[test], n_branches)[branch])
        for test, n_branches, branch in branchings[-_MOST_CONDITIONS:]
    ]
    return ["...", *path] if len(branchings) > _MOST_CONDITIONS else path


def trace_growth(
    grower: ExactGrower, tree: Tree, rows: Ints, weights: Floats, seed: int, most: int
) -> Growth:
    """The working at the `most` nodes nearest the root of a tree that the grower has just made."""
    parents = parents_of(tree)
    steps = []
    for index in grower.replay(rows, weights, seed, top_nodes(tree, most)):
        path = path_text(tree, grower.dataset.schema, last_branchings(tree, parents, index))
        steps.append(_step(grower, tree, index, path, seed))
    return Growth(grower.rules, grower.dataset.schema, steps, len(tree.nodes))


def top_nodes(tree: Tree, most: int) -> set[int]:
    found = [0]
    for index in found:  # breadth first: the list grows until it is full
        node = tree.nodes[index]
        found += range(node.first_child, node.first_child + node.n_children)[: most - len(found)]
    return set(found)


def _step(grower: ExactGrower, tree: Tree, index: int, path: list[str], seed: int) -> NodeStep:
    schema = grower.dataset.schema
    node = tree.nodes[index]
    paused = PausedNode(grower, node, seed)
    is_small = len(paused.rows) <= MOST_LISTED_ROWS
    listed = np.argsort(paused.rows) if is_small else np.arange(0)
    prediction: Label = float(tree.values[index, 0])
    if schema.is_classification:
        prediction = schema.target.labels[likeliest(tree.values[index : index + 1])[0]]
    step = NodeStep(
        path=path,
        n_rows=len(paused.rows),
        row_numbers=(grower.dataset.rows.positions[paused.rows[listed]] + 1).tolist(),
        row_weights=paused.weights[listed].tolist(),
        rows=paused.group(slice(None)),
        prediction=prediction,
        risk=float(node.risk),
        stop=None if paused.stop is Stop.NONE else paused.stop.name.lower(),
        n_tried=len(paused.tried),
    )
    winner = int(tree.tests[node.first_test].feature) if node.n_children else None
    if step.n_tried:
        step.candidates, step.average_gain, step.ties = paused.candidates(winner)
    if winner is None:
        return step

    step.winner = schema.features[winner].name
    if is_small:
        step.thresholds, step.tied_thresholds = paused.thresholds(winner)
    tests = tree.tests[node.first_test :][: node.n_tests]
    split, *surrogates = (conditions_of(tree, schema, each, int(node.n_children)) for each in tests)
    step.surrogates = [condition_text(each[0]) for each in surrogates]
    step.fallback = None if node.fallback == SPREAD else condition_text(split[node.fallback])
    return step
