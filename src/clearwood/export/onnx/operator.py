"""One TreeEnsemble operator. Its nodes are binary, and each has one parent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.ensemble.view import Question
from clearwood.export.onnx.graph import Graph

_AT_MOST, _ABOVE, _MEMBER = 0, 3, 6


class Place(NamedTuple):
    is_leaf: bool
    number: int


class Operator:
    """Trees are added from the leaves up, as a node must know where its branches lead."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, int, float, bool, Place, Place]] = []
        self._members: list[list[int]] = []
        self._leaves: list[tuple[int, float]] = []
        self._roots: list[int] = []

    def leaf(self, target: int, value: float) -> Place:
        self._leaves.append((target, value))
        return Place(True, len(self._leaves) - 1)

    def root(self, place: Place) -> None:
        """A tree of one leaf still needs a node."""
        self._roots.append(
            (self._node(0, _AT_MOST, 0.0, place, place) if place.is_leaf else place).number
        )

    def ask(self, question: Question, places: Sequence[Place], gap: Place) -> Place:
        """Nodes that lead to the place of the question's answer, or to `gap` if it has none."""
        feature, threshold, low_branch, branches = question
        if branches:
            groups: dict[Place, list[int]] = {}
            for code, branch in branches.items():
                if places[branch] != gap:
                    groups.setdefault(places[branch], []).append(code)
            if not groups:
                return gap
            return self._if_among(feature, list(groups.items()), gap)
        low, high = places[low_branch], places[1 - low_branch]
        if gap not in (low, high):
            high = self._node(feature, _ABOVE, threshold, high, gap)
        return self._node(feature, _AT_MOST, threshold, low, high, takes_gaps=gap == low)

    def pick(self, feature: int, places: Sequence[Place], first: int = 0) -> Place:
        """Nodes that lead to the place whose number is the feature's value."""
        if len(places) == 1:
            return places[0]
        half = len(places) // 2
        low = self.pick(feature, places[:half], first)
        high = self.pick(feature, places[half:], first + half)
        return self._node(feature, _AT_MOST, first + half - 0.5, low, high)

    def _if_among(self, feature: int, groups: list[tuple[Place, list[int]]], other: Place) -> Place:
        """By halves, so that thousands of branches do not make a chain."""
        inside = groups[0][0]
        if len(groups) > 1:
            half = len(groups) // 2
            rest = groups[half:]
            later = self._if_among(feature, rest[:-1], rest[-1][0]) if rest[1:] else rest[0][0]
            inside = self._if_among(feature, groups[:half], later)
        self._members.append([code for _, codes in groups for code in codes])
        return self._node(feature, _MEMBER, 0.0, inside, other)

    def _node(
        self, feature: int, mode: int, split: float, yes: Place, no: Place, takes_gaps: bool = False
    ) -> Place:
        self._nodes.append((feature, mode, split, takes_gaps, yes, no))
        return Place(False, len(self._nodes) - 1)

    def run(self, graph: Graph, rows: str, n_targets: int) -> str:
        """(rows, targets) of the sums over the trees."""
        # Reversed, each tree starts with its root and each node comes before its branches.
        features, modes, splits, takes_gaps, yes, no = zip(*reversed(self._nodes), strict=True)
        last = len(self._nodes) - 1

        def numbers(places: Sequence[Place]) -> list[int]:
            return [number if is_leaf else last - number for is_leaf, number in places]

        members = [code for codes in reversed(self._members) for code in (*codes, math.nan)]
        return graph.add(
            "TreeEnsemble",
            rows,
            n_targets=n_targets,
            tree_roots=[last - root for root in reversed(self._roots)],
            nodes_featureids=features,
            nodes_modes=np.array(modes, np.uint8),
            nodes_splits=np.array(splits, np.float64),
            nodes_missing_value_tracks_true=list(map(int, takes_gaps)),
            nodes_trueleafs=[int(place.is_leaf) for place in yes],
            nodes_truenodeids=numbers(yes),
            nodes_falseleafs=[int(place.is_leaf) for place in no],
            nodes_falsenodeids=numbers(no),
            leaf_targetids=[target for target, _ in self._leaves],
            leaf_weights=np.array([value for _, value in self._leaves], np.float64),
            membership_values=np.array(members, np.float64) if members else None,
        )
