"""All that a picture says, in no format. SVG, DOT and the report each draw a Sketch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from clearwood.draw.measure import text_width
from clearwood.draw.node_labels import ClassMix, Faces, ScoreSteps, Segment, Spread, Votes
from clearwood.draw.palette import tint
from clearwood.draw.selection import hidden_leaves, trimmed
from clearwood.draw.text import share_text
from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.tree import SPREAD, Tree, parents_of
from clearwood.ensemble.view import Condition, walk
from clearwood.errors import counted
from clearwood.formatting import count_text, printable
from clearwood.runtime.kernel import Flags

_MOST_LABELS, _MOST_LABELS_IN_FULL = 8, 200
_MOST_EMS = 44
_WHITE = "#ffffff"


@dataclass(frozen=True)
class Card:
    node: int  # its index in the tree
    parent: int  # the position of its parent's card
    depth: int
    branch: str  # the condition on the edge from the parent
    condition: str  # the same with the column's name, and far less shortened
    takes_missing: bool  # the rows that its parent's tests cannot place come here
    title: str  # the column tested, or a leaf's prediction
    lines: list[str]
    bar: list[Segment]
    fill: str
    is_leaf: bool
    is_cut: bool  # some or all of its branches are not shown
    weight_share: float
    is_on_path: bool


@dataclass(frozen=True)
class Sketch:
    heading: str
    cards: list[Card]  # each before its subtree
    swatches: list[tuple[str, str]]
    mark: str  # what the mark on a branch that takes missing values means; empty if none does
    notes: list[str]


@dataclass(frozen=True)
class Subject:
    """One tree of a model."""

    ensemble: Ensemble
    index: int
    learner: str

    @property
    def tree(self) -> Tree:
        return self.ensemble.trees[self.index]


def sketch_of(subject: Subject, shown: Flags, path: Mapping[int, float]) -> Sketch:
    tree, faces = subject.tree, _faces(subject)
    cards = list(_cards(subject, faces, shown, path))
    splits = tree.nodes[shown & (tree.nodes["n_children"] > 0)]
    mark = "missing values" + ", if no surrogate answers" * bool((splits["n_tests"] > 1).any())
    mark *= any(card.takes_missing for card in cards)
    notes = [faces.note]
    if (splits["fallback"] == SPREAD).any():
        unless = ", unless one is marked" * bool(mark)
        notes.append(f"Missing values go down every branch, by weight{unless}.")
    if not shown.all():
        notes.append(f"Shown: {shown.sum():,} of {counted(len(shown), 'node')}.")
    if path:
        notes.append("Bold: the row's path.")
    return Sketch(_heading(subject), cards, faces.swatches, mark, notes)


def _faces(subject: Subject) -> Faces:
    schema = subject.ensemble.schema
    if subject.ensemble.is_boosted:
        return ScoreSteps(subject.tree)
    if not schema.is_classification:
        return Spread(subject.tree)
    return (ClassMix if subject.ensemble.link is Link.IDENTITY else Votes)(subject.tree, schema)


def _heading(subject: Subject) -> str:
    ensemble, target = subject.ensemble, subject.ensemble.schema.target
    heading = f"{subject.learner}: {target.name}"
    if (label := ensemble.class_of(subject.index)) is not None:
        heading += f" = {label}"
    if len(ensemble.trees) > 1:
        heading += f", tree {subject.index} of 0–{len(ensemble.trees) - 1}"
    if ensemble.weights[subject.index] != 1:
        heading += f", weight {ensemble.weights[subject.index]:.4g}"
    return printable(heading)


def _cards(
    subject: Subject, faces: Faces, shown: Flags, path: Mapping[int, float]
) -> Iterator[Card]:
    tree, schema = subject.tree, subject.ensemble.schema
    parents, hidden = parents_of(tree), hidden_leaves(tree, shown)
    positions = {0: 0}
    for node in walk(trimmed(tree, shown), schema, subject.ensemble.is_boosted):
        if not shown[node.index]:
            continue
        positions.setdefault(node.index, len(positions))
        face, parent = faces.of(node), int(parents[node.index])
        rows = f"{count_text(node.weight)} row{'s' * (count_text(node.weight) != '1')}"
        if is_leaf := not tree.nodes[node.index].n_children:
            title, figure = face.prediction, face.figure * (node.weight > 0)
            lines = [f"{figure} · {rows}" if figure else rows]
        else:
            title, *asked = _tested(subject, node.index, bool(path))
            lines = [face.summary, rows, *asked]
        if hidden[node.index]:
            lines.append("+ " + counted(int(hidden[node.index]), "more leaf", "more leaves"))
        if path.get(node.index, 1) < 1:
            lines.append(f"{share_text(path[node.index])} of the row")
        yield Card(
            node=node.index,
            parent=positions[parent],
            depth=node.depth,
            branch=_branch_text(node.condition),
            condition=_condition_text(node.condition),
            takes_missing=_is_fallback(tree, parent, node.index),
            title=title,
            lines=lines,
            bar=face.bar if node.weight else [],
            fill=tint(face.colour) if is_leaf and node.weight else _WHITE,
            is_leaf=is_leaf,
            is_cut=bool(hidden[node.index]),
            weight_share=node.weight / float(tree.nodes["weight"][0]),
            is_on_path=node.index in path,
        )


def _tested(subject: Subject, index: int, follows_row: bool) -> list[str]:
    """The column of a split and, where gaps are to be expected, a line on its surrogates."""
    node, features = subject.tree.nodes[index], subject.ensemble.schema.features
    tests = subject.tree.tests["feature"][node.first_test + np.arange(node.n_tests)]
    column, *surrogates = (features[feature] for feature in tests)
    if not surrogates or not (column.had_missing or follows_row):
        return [printable(column.name)]
    asked = f"if missing: {surrogates[0].name}{', …' * (len(surrogates) > 1)}"
    return [printable(column.name), printable(asked)]


def _is_fallback(tree: Tree, parent: int, child: int) -> bool:
    return child > 0 and int(tree.nodes[parent].fallback) == child - int(
        tree.nodes[parent].first_child
    )


def _branch_text(condition: Condition | None) -> str:
    if condition is None:
        return ""
    for most in range(_MOST_LABELS, 0, -1):  # fewer labels, rather than lose the count of the rest
        if text_width(text := printable(condition.wording(most)), 1) <= _MOST_EMS:
            break
    return "≤" + text[2:] if condition.operator == "<=" else text.removeprefix("= ")


def _condition_text(condition: Condition | None) -> str:
    if condition is None:
        return "all rows"
    return printable(f"{condition.column.name} {condition.wording(_MOST_LABELS_IN_FULL)}")
