"""The pruners' decisions, with the figures on which they were made."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import Tree, parents_of
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.trees.growth.partition import Partition
from clearwood.trees.growth.rules import GrowthRules
from clearwood.trees.growth.trace import Branching, last_branchings, path_text
from clearwood.trees.impurity import ENTROPY
from clearwood.trees.pruning.cost_complexity import weak_links
from clearwood.trees.pruning.entropy import EntropyCosts
from clearwood.trees.pruning.sequence import Subtree, weakest_link_sequence
from clearwood.trees.pruning.size import best_first, useless_subtrees
from clearwood.trees.pruning.validation import sums_over_children

Method = Literal[
    "leaf_limit", "collapse", "pre", "reduced_error", "error_based", "cost_complexity", "entropy"
]
Outcome = Literal["keep", "prune", "raise"]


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
    sequence: list[Subtree] = field(default_factory=list)  # only in cost-complexity pruning

    @property
    def chosen_subtree(self) -> int:
        """The position in `sequence` of the tree that pruning left."""
        alpha = self.settings["cp"] * self.settings["root_risk"] * (1 + 1e-12)
        return sum(each.alpha <= alpha for each in self.sequence) - 1

    def shown_subtrees(self, most: int) -> list[int]:
        """The positions of the full tree, the chosen one, and the `most` smallest."""
        return sorted({0, self.chosen_subtree, *range(len(self.sequence))[-most:]})


class _AtNode(NamedTuple):
    """A decision that has not yet been put into words."""

    node: int
    depth: int
    is_pruned: bool
    figures: dict[str, Any]
    is_raised: bool = False


_Decisions = Iterator[_AtNode]


class PruningTrace:
    """Each public method records one stage, which turned `tree` into `pruned`. Decisions come from
    generators, so none is worked out when `most` is 0."""

    def __init__(self, schema: Schema, most: int) -> None:
        self.schema = schema
        self.most = most
        self.stages: list[Pruning] = []
        self.full_tree: Tree | None = None  # what cost-complexity pruning started from
        # The stage under way: its number of decisions, and a heap of those nearest the root.
        self._count = 0
        self._nearest: list[tuple[int, int, list[Branching], int, _AtNode]] = []

    def leaf_limit(self, tree: Tree, pruned: Tree, most_leaves: int) -> None:
        def decisions() -> _Decisions:
            nodes = tree.nodes
            n_leaves = 1
            for rank, index in enumerate(best_first(nodes, most_leaves)):
                n_leaves += int(nodes[index].n_children) - 1
                figures = {"gain": nodes[index].gain / nodes[0].weight, "leaves": n_leaves}
                yield _AtNode(index, rank, False, figures)  # The first are shown, however deep.

        self._record("leaf_limit", tree, pruned, decisions(), max_leaf_nodes=most_leaves)

    def collapse(self, tree: Tree, pruned: Tree) -> None:
        def decisions() -> _Decisions:
            to_leaf, errors = useless_subtrees(tree)
            for index, depth in _top_down(tree, to_leaf):
                if to_leaf[index]:
                    figures = {"as_leaf": tree.nodes[index].risk, "as_subtree": errors[index]}
                    yield _AtNode(index, depth, True, figures)

        if len(pruned.nodes) < len(tree.nodes):
            self._record("collapse", tree, pruned, decisions())

    def pre(self, tree: Tree, pruned: Tree, to_leaf: Flags, losses: Floats) -> None:
        def decisions() -> _Decisions:
            below = sums_over_children(tree, losses)
            total = losses[0]
            for index, depth in _top_down(tree, to_leaf):
                if_split = total - losses[index] + below[index]
                figures = {"as_leaf": losses[index], "as_subtree": below[index]}
                figures |= {"before": total, "after": if_split}
                yield _AtNode(index, depth, to_leaf[index], figures)
                total = total if to_leaf[index] else if_split

        self._record("pre", tree, pruned, decisions())

    def reduced_error(
        self, tree: Tree, pruned: Tree, to_leaf: Flags, losses: Floats, prune_ties: bool
    ) -> None:
        def decisions() -> _Decisions:
            pruned_losses = losses.copy()
            total = losses[tree.nodes["n_children"] == 0].sum()
            for index, depth in _bottom_up(tree):
                node = tree.nodes[index]
                below = sum(pruned_losses[node.first_child :][: node.n_children])
                if_pruned = total - below + losses[index]
                figures = {"as_leaf": losses[index], "as_subtree": below}
                figures |= {"before": total, "after": if_pruned}
                yield _AtNode(index, depth, to_leaf[index], figures)
                if to_leaf[index]:
                    total = if_pruned
                else:
                    pruned_losses[index] = below

        self._record("reduced_error", tree, pruned, decisions(), prune_ties=prune_ties)

    def cost_complexity(self, tree: Tree, pruned: Tree, rules: GrowthRules) -> None:
        cp = rules.cp
        risks = tree.nodes["risk"]

        def decisions() -> _Decisions:
            to_leaf, subtrees = weak_links(tree, cp)
            for index, depth in _bottom_up(tree):
                saving, leaves = subtrees[index].saving, subtrees[index].leaves
                figures = {"as_leaf": risks[index], "as_subtree": max(risks[index] - saving, 0)}
                figures |= {"leaves": leaves + 1, "alpha": max(saving / leaves, 0)}
                yield _AtNode(index, depth, to_leaf[index], figures)

        settings = {"cp": cp, "root_risk": float(risks[0])}
        settings["by_brier"] = float(rules.risk_is_impurity and rules.criterion != ENTROPY)
        settings["by_entropy"] = float(rules.risk_is_impurity and rules.criterion == ENTROPY)
        self._record("cost_complexity", tree, pruned, decisions(), **settings)
        if self.most:
            self.full_tree = tree
            self.stages[-1].sequence = weakest_link_sequence(tree)

    def entropy(self, tree: Tree, pruned: Tree, costs: EntropyCosts, alpha: float) -> None:
        def decisions() -> _Decisions:
            for index, depth in _bottom_up(tree):
                figures = {"as_leaf": costs.as_leaf[index], "as_subtree": costs.as_subtree[index]}
                figures["leaves"] = costs.leaves[index]
                yield _AtNode(index, depth, costs.to_leaf[index], figures)

        self._record("entropy", tree, pruned, decisions(), alpha=alpha)

    def error_based(self, tree: Tree, pruned: Tree, confidence: float) -> None:
        """Its decisions were heard as they were made, by `on_error_based_decision`, because raising
        a subtree changes the tree that later ones see."""
        self._record("error_based", tree, pruned, iter(()), confidence=confidence)

    def on_error_based_decision(
        self, before: Any, index: int, estimates: Floats, tree: Tree, partition: Partition
    ) -> None:
        as_leaf, as_subtree, as_raised = estimates
        figures = {"weight": before.weight, "errors": before.risk}
        figures |= {"as_leaf": as_leaf, "as_subtree": as_subtree}
        if as_raised < math.inf:
            figures["as_raised"] = as_raised
        node = tree.nodes[index]
        is_raised = node.first_child != before.first_child
        depth = int(partition.spans[index].depth)
        decision = _AtNode(index, depth, not node.n_children, figures, is_raised)
        self._add(decision, tree, partition.spans["parent"], int(before.first_test))

    def _add(self, decision: _AtNode, tree: Tree, parents: Ints, test: int) -> None:
        """Count a decision, and keep it if it is among the `most` nearest the root."""
        self._count += 1
        is_full = len(self._nearest) == self.most
        if is_full and decision.depth >= -self._nearest[0][0]:
            return
        path = last_branchings(tree, parents, decision.node)
        put = heapq.heapreplace if is_full else heapq.heappush
        put(self._nearest, (-decision.depth, -self._count, path, test, decision))

    def _record(
        self, method: Method, tree: Tree, pruned: Tree, decisions: _Decisions, **settings: float
    ) -> None:
        if not self.most:
            return
        parents = parents_of(tree)
        tests = tree.nodes["first_test"]
        for decision in decisions:
            self._add(decision, tree, parents, int(tests[decision.node]))
        worded = []
        for _, _, path, test, each in sorted(self._nearest, key=lambda item: -item[1]):
            feature = self.schema.features[tree.tests[test].feature].name
            outcome: Outcome = "raise" if each.is_raised else "prune" if each.is_pruned else "keep"
            figures = {name: float(figure) for name, figure in each.figures.items()}
            worded.append(Decision(path_text(tree, self.schema, path), feature, outcome, figures))
        stage = Pruning(method, settings, worded, self._count, tree.n_leaves, pruned.n_leaves)
        self.stages.append(stage)
        self._count = 0
        self._nearest = []


def _top_down(
    tree: Tree, to_leaf: Flags | None = None, last_first: bool = False
) -> Iterator[tuple[int, int]]:
    """Each split's node and depth, before the splits below it. `to_leaf` hides those below."""
    firsts, counts = tree.nodes["first_child"].tolist(), tree.nodes["n_children"].tolist()
    stack = [(0, 0)] if counts[0] else []
    while stack:
        index, depth = stack.pop()
        yield index, depth
        if to_leaf is None or not to_leaf[index]:
            children = range(firsts[index], firsts[index] + counts[index])
            pushed = children if last_first else children[::-1]
            stack += [(child, depth + 1) for child in pushed if counts[child]]


def _bottom_up(tree: Tree) -> Iterator[tuple[int, int]]:
    """Each split after those below it, first branch first."""
    return reversed(list(_top_down(tree, last_first=True)))
