"""Setting a boosted tree's values and weights once its shape is known."""

import math

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Floats, Ints, kernel


def quantile_by_leaf(
    values: Floats, weight: Floats, leaves: Ints, n_nodes: int, level: float
) -> Floats:
    """For each leaf, the least value with `level` of the leaf's weight at or below it. Where that
    is met exactly, the middle of it and the next."""
    wanted = np.asarray(np.bincount(leaves, weight, n_nodes), np.float64)
    quantiles = np.zeros(n_nodes)
    _find_quantiles(
        np.argsort(values),
        values,
        np.array(weight),
        leaves,
        wanted * level,
        wanted * 1e-11,
        quantiles,
    )
    return quantiles


@kernel
def _find_quantiles(
    order: Ints,
    values: Floats,
    weight: Floats,
    leaves: Ints,
    lacking: Floats,
    slack: Floats,
    out: Floats,
) -> None:
    for index in range(len(order)):
        row = order[index]
        leaf = leaves[row]
        if lacking[leaf] > slack[leaf]:
            out[leaf] = values[row]
            lacking[leaf] -= weight[row]
        elif lacking[leaf] >= -slack[leaf]:
            out[leaf], lacking[leaf] = out[leaf] / 2 + values[row] / 2, -math.inf


@kernel
def set_weights(tree: Tree, leaf_weights: Ints, unit: float) -> None:
    """From each leaf's weight, in units."""
    for index in range(len(tree.nodes) - 1, -1, -1):
        node = tree.nodes[index]
        node.weight = leaf_weights[index] * unit
        for child in range(node.first_child, node.first_child + node.n_children):
            node.weight += tree.nodes[child].weight


def replace_leaf_values(tree: Tree, values: Floats, directions: Ints) -> None:
    """Give the leaves new values, as near to `values` as the monotone constraints allow."""
    tree.values[:, 0] = values
    _average_and_bound(tree, directions, np.empty((len(values), 2)))


@kernel
def _average_and_bound(tree: Tree, directions: Ints, bounds: Floats) -> None:
    nodes, values = tree.nodes, tree.values
    for index in range(len(nodes) - 1, -1, -1):
        if nodes[index].n_children:
            first = nodes[index].first_child
            second_share = nodes[first + 1].weight / nodes[index].weight
            values[index, 0] = values[first, 0] + second_share * (
                values[first + 1, 0] - values[first, 0]
            )
    bounds[0, 0], bounds[0, 1] = -math.inf, math.inf
    for index in range(len(nodes)):
        node, lowest, highest = nodes[index], bounds[index, 0], bounds[index, 1]
        values[index, 0] = min(max(values[index, 0], lowest), highest)
        if node.n_children:
            first, direction = node.first_child, directions[tree.tests[node.first_test].feature]
            for child in range(first, first + 2):
                bounds[child, 0], bounds[child, 1] = lowest, highest
            if direction:
                middle = min(max(values[first, 0] / 2 + values[first + 1, 0] / 2, lowest), highest)
                bounds[first + (direction < 0), 1] = bounds[first + (direction > 0), 0] = middle
