"""One TreeEnsemble operator. Its nodes are binary, and each has one parent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.export.onnx.graph import Graph
from clearwood.export.trees import SplitTest

_AT_MOST, _ABOVE, _MEMBER = 0, 3, 6  # the operator's BRANCH_LEQ, BRANCH_GT and BRANCH_MEMBER


class NodeRef(NamedTuple):
    is_leaf: bool
    number: int


class TreeEnsemble:
    """Trees are added from the leaves up, as a node must know where its branches lead."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, int, float, bool, NodeRef, NodeRef]] = []
        self._members: list[list[int]] = []
        self._leaves: list[tuple[int, float]] = []
        self._roots: list[int] = []

    def add_leaf(self, target: int, value: float) -> NodeRef:
        self._leaves.append((target, value))
        return NodeRef(True, len(self._leaves) - 1)

    def add_root(self, ref: NodeRef) -> None:
        """A tree of one leaf still needs a node."""
        root = self._node(0, _AT_MOST, 0.0, ref, ref) if ref.is_leaf else ref
        self._roots.append(root.number)

    def add_test(self, test: SplitTest, refs: Sequence[NodeRef], missing: NodeRef) -> NodeRef:
        """Nodes that lead to `refs[branch]`, or to `missing` if the test cannot place the row."""
        feature, threshold, low_branch, branches = test
        if branches:
            groups: dict[NodeRef, list[int]] = {}
            for code, branch in branches.items():
                if refs[branch] != missing:
                    groups.setdefault(refs[branch], []).append(code)
            if not groups:
                return missing
            return self._if_among(feature, list(groups.items()), missing)
        low, high = refs[low_branch], refs[1 - low_branch]
        if missing not in (low, high):
            high = self._node(feature, _ABOVE, threshold, high, missing)
        return self._node(feature, _AT_MOST, threshold, low, high, takes_missing=missing == low)

    def add_switch(self, feature: int, refs: Sequence[NodeRef], first: int = 0) -> NodeRef:
        """Nodes that lead to `refs[value - first]`, for a feature whose values are whole."""
        if len(refs) == 1:
            return refs[0]
        half = len(refs) // 2
        low = self.add_switch(feature, refs[:half], first)
        high = self.add_switch(feature, refs[half:], first + half)
        return self._node(feature, _AT_MOST, first + half - 0.5, low, high)

    def _if_among(
        self, feature: int, groups: list[tuple[NodeRef, list[int]]], other: NodeRef
    ) -> NodeRef:
        """The groups are halved in turn, so that thousands of branches do not make a chain."""
        inside = groups[0][0]
        if len(groups) > 1:
            half = len(groups) // 2
            rest = groups[half:]
            later = self._if_among(feature, rest[:-1], rest[-1][0]) if rest[1:] else rest[0][0]
            inside = self._if_among(feature, groups[:half], later)
        self._members.append([code for _, codes in groups for code in codes])
        return self._node(feature, _MEMBER, 0.0, inside, other)

    def _node(
        self,
        feature: int,
        mode: int,
        split: float,
        yes: NodeRef,
        no: NodeRef,
        takes_missing: bool = False,
    ) -> NodeRef:
        self._nodes.append((feature, mode, split, takes_missing, yes, no))
        return NodeRef(False, len(self._nodes) - 1)

    def run(self, graph: Graph, rows: str, n_targets: int) -> str:
        """(rows, targets) of the sums over the trees."""
        # Reversed, each tree starts with its root and each node comes before its branches.
        features, modes, splits, takes_missing, yes, no = zip(*reversed(self._nodes), strict=True)
        last = len(self._nodes) - 1

        def numbers(refs: Sequence[NodeRef]) -> list[int]:
            return [number if is_leaf else last - number for is_leaf, number in refs]

        members = [code for codes in reversed(self._members) for code in (*codes, math.nan)]
        return graph.add(
            "TreeEnsemble",
            rows,
            n_targets=n_targets,
            tree_roots=[last - root for root in reversed(self._roots)],
            nodes_featureids=features,
            nodes_modes=np.array(modes, np.uint8),
            nodes_splits=np.array(splits, np.float64),
            nodes_missing_value_tracks_true=list(map(int, takes_missing)),
            nodes_trueleafs=[int(ref.is_leaf) for ref in yes],
            nodes_truenodeids=numbers(yes),
            nodes_falseleafs=[int(ref.is_leaf) for ref in no],
            nodes_falsenodeids=numbers(no),
            leaf_targetids=[target for target, _ in self._leaves],
            leaf_weights=np.array([value for _, value in self._leaves], np.float64),
            membership_values=np.array(members, np.float64) if members else None,
        )
