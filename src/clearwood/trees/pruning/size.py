"""Cutting by the training rows alone: a limit on leaves, and C4.5's collapse."""

import heapq
from collections.abc import Iterator

import numpy as np

from clearwood.ensemble.tree import Tree, cut
from clearwood.runtime.kernel import Flags, Floats, Records, kernel

_COLLAPSE_SLACK = 1e-3


def limit_leaves(tree: Tree, most: int | None) -> Tree:
    """The tree that best-first growth would reach: the split of greatest gain is kept first."""
    if most is None:
        return tree
    to_leaf = np.ones(len(tree.nodes), np.bool_)
    to_leaf[list(best_first(tree.nodes, most))] = False
    return cut(tree, to_leaf)


def best_first(nodes: Records, most: int) -> Iterator[int]:
    """The nodes that best-first growth would split, in order, to reach at most `most` leaves."""
    n_leaves = 1
    frontier = [(0.0, 0)]
    while frontier and n_leaves < most:
        _, index = heapq.heappop(frontier)
        first, n_children = int(nodes["first_child"][index]), int(nodes["n_children"][index])
        if n_children and n_leaves + n_children - 1 <= most:
            yield index
            n_leaves += n_children - 1
            for child in range(first, first + n_children):
                heapq.heappush(frontier, (-nodes["gain"][child], child))


@kernel
def sum_over_leaves(nodes: Records, figures: Floats) -> None:
    """Replace each inner node's figure with the sum of its leaves' figures."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.n_children:
            figures[index] = 0.0
            for child in range(node.first_child, node.first_child + node.n_children):
                figures[index] += figures[child]


def useless_subtrees(tree: Tree) -> tuple[Flags, Floats]:
    """Which subtrees make no fewer training errors than a leaf would, and each one's errors."""
    subtree_errors = tree.nodes["risk"].copy()
    sum_over_leaves(tree.nodes, subtree_errors)
    return subtree_errors >= tree.nodes["risk"] - _COLLAPSE_SLACK, subtree_errors
