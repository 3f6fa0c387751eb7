"""Li Hang's pruning: the subtree of least cost, which is the sum over its leaves of
rows * entropy + alpha."""

from typing import NamedTuple

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Flags, Floats, Records, kernel
from clearwood.trees.impurity import TIE_TOLERANCE, x_log_x


class EntropyCosts(NamedTuple):
    """For each node. Its subtree is as the pruning below it has left it."""

    to_leaf: Flags
    as_leaf: Floats  # rows * entropy, in bits
    as_subtree: Floats  # the sum of that over the subtree's leaves
    leaves: Floats  # of the subtree. One without rows costs nothing, as the book grows none.


def entropy_costs(tree: Tree, alpha: float) -> EntropyCosts:
    as_leaf = tree.nodes["weight"] * np.maximum(-x_log_x(tree.values).sum(axis=1), 0)
    costs = EntropyCosts(np.ones(len(as_leaf), np.bool_), as_leaf, *np.zeros((2, len(as_leaf))))
    _compare_costs(tree.nodes, alpha, costs)
    return costs


@kernel
def _compare_costs(nodes: Records, alpha: float, costs: EntropyCosts) -> None:
    """From the leaves up, a subtree becomes a leaf unless that raises the cost."""
    to_leaf, as_leaf, as_subtree, leaves = costs
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        for child in range(node.first_child, node.first_child + node.n_children):
            as_subtree[index] += as_leaf[child] if to_leaf[child] else as_subtree[child]
            leaves[index] += (nodes[child].weight > 0) if to_leaf[child] else leaves[child]
        if node.n_children:
            kept = as_subtree[index] + alpha * leaves[index]
            to_leaf[index] = as_leaf[index] + alpha <= kept + TIE_TOLERANCE * node.weight
