"""The pruners' decisions, with the figures on which they were made."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.dataset.schema import Schema
from clearwood.ensemble.cutting import cut
from clearwood.ensemble.tree import Tree, parents_of
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.trees.growth.partition import Portions
from clearwood.trees.growth.trace import Turn, last_turns, path_text
from clearwood.trees.pruning.cost_complexity import weak_links
from clearwood.trees.pruning.error_based import prune_error_based
from clearwood.trees.pruning.size import best_first, idle_subtrees, limit_leaves
from clearwood.trees.pruning.validation import sums_over_children

Method = Literal["leaf_limit", "collapse", "pre", "reduced_error", "error_based", "cost_complexity"]
Outcome = Literal["keep", "prune", "raise"]
_Made = tuple[int, int, bool, dict[str, Any]]  # a node, its depth, whether it is pruned, and why


@dataclass
class Decision:
    path: list[str]
    feature: str  # of the node's split
    outcome: Outcome
    figures: dict[str, float]


@dataclass
class Pruning:
    method: Method
    settings: dict[str, float]
    decisions: list[Decision]  # those nearest the root, in the order in which they were made
    n_decisions: int
    leaves_before: int
    leaves_after: int


@dataclass
class _Shortlist:
    """Keeps the decisions nearest the root, without holding the others."""

    most: int
    count: int = 0
    heap: list[tuple[int, int, list[Turn], int, Outcome, dict[str, float]]] = field(
        default_factory=list
    )

    def add(
        self, tree: Tree, parents: Ints, index: int, depth: int, test: int, outcome: Outcome,
        figures: dict[str, Any],
    ) -> None:  # fmt: skip
        self.count += 1
        if len(self.heap) < self.most or depth < -self.heap[0][0]:
            numbers = {name: float(figure) for name, figure in figures.items()}
            item = -depth, -self.count, last_turns(tree, parents, index), test, outcome, numbers
            (heapq.heappush if len(self.heap) < self.most else heapq.heapreplace)(self.heap, item)

    def decisions(self, tree: Tree, schema: Schema) -> list[Decision]:
        found = []
        for _, _, turns, test, outcome, figures in sorted(self.heap, key=lambda item: -item[1]):
            feature = schema.features[tree.tests[test].feature].name
            found.append(Decision(path_text(tree, schema, turns), feature, outcome, figures))
        return found


@dataclass
class PruningTrace:
    schema: Schema
    most: int
    stages: list[Pruning] = field(default_factory=list)

    def leaf_limit(self, tree: Tree, most_leaves: int) -> None:
        nodes, n_leaves, made = tree.nodes, 1, []
        for turn, index in enumerate(best_first(nodes, most_leaves)):
            n_leaves += int(nodes[index].n_children) - 1
            figures = {"gain": nodes[index].gain / nodes[0].weight, "leaves": n_leaves}
            made.append((index, turn, False, figures))
        after = limit_leaves(tree, most_leaves)
        self._record("leaf_limit", {"max_leaf_nodes": most_leaves}, tree, iter(made), after)

    def collapse(self, tree: Tree) -> None:
        to_leaf, below = idle_subtrees(tree)
        if (after := cut(tree, to_leaf)).n_leaves < tree.n_leaves:
            made = (
                (
                    index,
                    depth,
                    True,
                    {"as_leaf": tree.nodes[index].risk, "as_subtree": below[index]},
                )
                for index, depth in _top_down(tree, to_leaf)
                if to_leaf[index]
            )
            self._record("collapse", {}, tree, made, after)

    def pre(self, tree: Tree, to_leaf: Flags, losses: Floats, children_losses: Floats) -> None:
        def made() -> Iterator[_Made]:
            total = losses[0]
            for index, depth in _top_down(tree, to_leaf):
                changed = total - losses[index] + children_losses[index]
                figures = {"as_leaf": losses[index], "as_subtree": children_losses[index]}
                yield index, depth, to_leaf[index], figures | {"before": total, "after": changed}
                total = total if to_leaf[index] else changed

        self._record("pre", {}, tree, made(), cut(tree, to_leaf))

    def reduced_error(
        self, tree: Tree, to_leaf: Flags, losses: Floats, pruned_losses: Floats, prune_ties: bool
    ) -> None:
        def made() -> Iterator[_Made]:
            below = sums_over_children(tree, pruned_losses)
            total = losses[tree.nodes["n_children"] == 0].sum()
            for index, depth in _bottom_up(tree):
                changed = total - below[index] + losses[index]
                figures = {"as_leaf": losses[index], "as_subtree": below[index]}
                yield index, depth, to_leaf[index], figures | {"before": total, "after": changed}
                total = changed if to_leaf[index] else total

        self._record("reduced_error", {"prune_ties": prune_ties}, tree, made(), cut(tree, to_leaf))

    def cost_complexity(self, tree: Tree, cp: float, by_brier: bool) -> None:
        risks = tree.nodes["risk"]
        to_leaf, offers = weak_links(tree, cp, np.zeros(len(risks)))

        def made() -> Iterator[_Made]:
            for index, depth in _bottom_up(tree):
                saving, leaves = offers[index].rated_saving, offers[index].rated_leaves
                figures = {"as_leaf": risks[index], "as_subtree": max(risks[index] - saving, 0)}
                figures |= {"leaves": leaves + 1, "alpha": max(saving / leaves, 0)}
                yield index, depth, to_leaf[index], figures

        settings = {"cp": cp, "root_risk": float(risks[0]), "by_brier": float(by_brier)}
        self._record("cost_complexity", settings, tree, made(), cut(tree, to_leaf))

    def error_based(self, tree: Tree, dataset: Dataset, confidence: float, raises: bool) -> Tree:
        """Prunes as well, since raising a subtree changes the tree that later decisions see."""
        shortlist = _Shortlist(self.most)

        def note(before: Any, index: int, estimates: Floats, now: Tree, portions: Portions) -> None:
            node, (as_leaf, as_subtree, as_raised) = now.nodes[index], estimates
            outcome: Outcome = "keep" if node.first_child == before.first_child else "raise"
            figures = {"weight": before.weight, "errors": before.risk}
            figures |= {"as_leaf": as_leaf, "as_subtree": as_subtree}
            figures |= {"as_raised": as_raised} if as_raised < math.inf else {}
            outcome = "prune" if outcome == "keep" and not node.n_children else outcome
            parents, depth = portions.of_node["parent"], int(portions.of_node[index].depth)
            shortlist.add(now, parents, index, depth, int(before.first_test), outcome, figures)

        after = prune_error_based(tree, dataset, confidence, raises, note)
        self._close("error_based", {"confidence": confidence}, tree, shortlist, after)
        return after

    def _record(
        self, method: Method, settings: dict[str, float], tree: Tree, made: Iterator[_Made],
        after: Tree,
    ) -> None:  # fmt: skip
        shortlist = _Shortlist(self.most)
        parents = parents_of(tree)
        tests = tree.nodes["first_test"]
        for index, depth, is_pruned, figures in made:
            outcome: Outcome = "prune" if is_pruned else "keep"
            shortlist.add(tree, parents, index, depth, int(tests[index]), outcome, figures)
        self._close(method, settings, tree, shortlist, after)

    def _close(
        self, method: Method, settings: dict[str, float], tree: Tree, shortlist: _Shortlist,
        after: Tree,
    ) -> None:  # fmt: skip
        decisions, sizes = shortlist.decisions(tree, self.schema), (tree.n_leaves, after.n_leaves)
        self.stages.append(Pruning(method, settings, decisions, shortlist.count, *sizes))


def _top_down(
    tree: Tree, to_leaf: Flags | None = None, step: int = -1
) -> Iterator[tuple[int, int]]:
    """Each split's node and depth, before those below it, which `to_leaf` hides. A `step` of 1
    takes the last branch first."""
    firsts, counts = tree.nodes["first_child"].tolist(), tree.nodes["n_children"].tolist()
    waiting = [(0, 0)] if counts[0] else []
    while waiting:
        index, depth = waiting.pop()
        yield index, depth
        if to_leaf is None or not to_leaf[index]:
            children = range(firsts[index], firsts[index] + counts[index])[::step]
            waiting += [(child, depth + 1) for child in children if counts[child]]


def _bottom_up(tree: Tree) -> Iterator[tuple[int, int]]:
    """Each split after those below it, first branch first."""
    return reversed(list(_top_down(tree, step=1)))
