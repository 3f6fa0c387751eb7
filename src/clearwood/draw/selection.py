"""Which nodes of a tree are shown."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from clearwood.ensemble.tree import SPREAD, Tree, copied, parents_of
from clearwood.predict.routing import visit
from clearwood.runtime.kernel import Flags, Floats, Ints


def row_path(tree: Tree, row: Floats) -> dict[int, float]:
    """The nodes that one encoded row reaches, with its share at each."""
    visited, shares = np.empty(len(tree.nodes), np.int64), np.empty(len(tree.nodes))
    count = visit(tree, row[:, None], 0, visited, shares)
    return dict(zip(visited[:count].tolist(), shares[:count].tolist(), strict=True))


class Limits(NamedTuple):
    """The most that is shown."""

    nodes: int = 600
    depth: int = 30
    branches: int = 60  # of one node


def top_nodes(tree: Tree, most: Limits, path: Collection[int] = ()) -> Flags:
    """As many whole levels as the limits allow, and a row's path if that is within them too."""
    shown = np.zeros(len(tree.nodes), bool)
    level = [0]
    count = 0
    for _ in range(most.depth + 1):
        count += len(level)
        if not level or count > most.nodes:
            break
        shown[level] = True
        level = [child for node in level for child in _main_branches(tree, node, most.branches)]
    for node in path if len(path) <= most.nodes else ():
        shown[[node, *_main_branches(tree, node, most.branches)]] = True
    return shown


def _main_branches(tree: Tree, index: int, most: int) -> list[int]:
    """A node's children. If there are too many, the heaviest and the one for missing values."""
    node = tree.nodes[index]
    branches = np.arange(node.n_children)
    if node.n_children > most:
        weights = tree.nodes["weight"][node.first_child + branches]
        if node.fallback != SPREAD:
            weights[node.fallback] = np.inf
        branches = np.argsort(-weights, kind="stable")[:most]
    return list((node.first_child + branches).tolist())


def trimmed(tree: Tree, shown: Flags) -> Tree:
    """A copy for `walk` alone, in which a node that shows no child is a leaf."""
    nodes = copied(tree.nodes)
    shows_child = np.zeros(len(shown), bool)
    shows_child[parents_of(tree)[1:][shown[1:]]] = True
    nodes["n_children"][~shows_child] = 0
    return tree._replace(nodes=nodes)


def hidden_leaves(tree: Tree, shown: Flags) -> Ints:
    """For each shown node, the leaves under those of its children that are not shown."""
    parents = parents_of(tree).tolist()
    counts = ((tree.nodes["n_children"] == 0) & ~shown).astype(int).tolist()
    is_shown = shown.tolist()
    for node in reversed(range(1, len(parents))):
        if not is_shown[node]:
            counts[parents[node]] += counts[node]
    return np.array(counts, np.int64)
