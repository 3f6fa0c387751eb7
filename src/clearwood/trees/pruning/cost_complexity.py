"""Cost-complexity pruning: each extra leaf must remove more than `cp` of the root's risk."""

from collections.abc import Sequence

import numpy as np

from clearwood.ensemble.tree import Tree, copied
from clearwood.runtime.kernel import Flags, Floats, Records, kernel, record, subkernel

# A node's subtree, once those below it are pruned: the risk that it removes and the leaves that it
# adds, were it kept.
_SUBTREE = record(saving="f8", leaves="f8")


@subkernel
def _mark_weak_links(nodes: Records, cp: float, subtrees: Records, to_leaf: Flags) -> None:
    """A node's complexity is the saving per leaf of its subtree, less the children's subtrees
    that are weaker than that and so would be pruned first. This is rpart's measure."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        children = range(node.first_child, node.first_child + node.n_children)
        own_saving, own_leaves = node.risk, -1.0  # of the node's split alone
        for child in children:
            own_saving -= nodes[child].risk
            own_leaves += nodes[child].weight > 0

        complexity = saving = leaves = 0.0
        while node.n_children:
            before = leaves
            saving, leaves = own_saving, own_leaves
            for child in children:
                below = subtrees[child]
                if not to_leaf[child] and below.saving >= complexity * below.leaves * (1 - 1e-12):
                    saving += below.saving
                    leaves += below.leaves
            complexity = max(complexity, saving / leaves)
            if leaves == before:
                break
        to_leaf[index] = complexity <= cp * nodes[0].risk + 1e-12 * node.risk
        subtrees[index].saving, subtrees[index].leaves = saving, leaves


@kernel
def _mark_leaves(
    nodes: Records, cps: Floats, subtrees: Records, to_leaf: Flags, is_leaf: Flags
) -> None:
    for place in range(len(cps)):
        _mark_weak_links(nodes, cps[place], subtrees, to_leaf)
        marks = is_leaf[place]
        marks[0] = True
        for index in range(len(nodes)):
            if marks[index] and not to_leaf[index]:
                marks[index] = False
                for branch in range(nodes[index].n_children):
                    marks[nodes[index].first_child + branch] = True


def _pruned_at(tree: Tree, cps: Sequence[float]) -> tuple[Flags, Records, Flags]:
    subtrees = np.empty(len(tree.nodes), _SUBTREE)
    to_leaf = np.empty(len(tree.nodes), np.bool_)
    is_leaf = np.zeros((len(cps), len(tree.nodes)), np.bool_)
    _mark_leaves(tree.nodes, np.array(cps, np.float64), subtrees, to_leaf, is_leaf)
    return to_leaf, subtrees, is_leaf


def weak_links(tree: Tree, cp: float) -> tuple[Flags, Records]:
    """The nodes to make leaves, and the figures of each node's pruned subtree."""
    return _pruned_at(tree, [cp])[:2]


def leaves_by_cp(tree: Tree, cps: Sequence[float]) -> Flags:
    """(cps, nodes): the leaves of the tree when it is pruned at each."""
    return _pruned_at(tree, cps)[2]


def with_errors_as_risks(tree: Tree) -> Tree:
    """Once a tree is pruned by its impurity, each risk is the misclassified weight again."""
    nodes = copied(tree.nodes)
    nodes["risk"] = nodes["weight"] * (1 - tree.values.max(axis=1))
    return tree._replace(nodes=nodes)
