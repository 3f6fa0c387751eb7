"""Hierarchical shrinkage: each split's step counts for less the fewer rows its node has."""

import numpy as np

from clearwood.ensemble.tree import Tree, copied
from clearwood.ensemble.winners import likeliest_in_row
from clearwood.runtime.kernel import Floats, Records, kernel


def shrunk(tree: Tree, strength: float) -> Tree:
    """Multiply the step from each node of weight W to its children by W / (W + strength).

    Every value becomes a mean of those on its path. So shares still sum to 1, and a class that the
    root has is never impossible.
    """
    if strength == 0:
        return tree
    values = np.empty_like(tree.values)
    values[0] = tree.values[0]
    _shrink_steps(tree.nodes, tree.values, strength, values)
    if values.shape[1] == 1:
        return tree._replace(values=values)
    nodes = copied(tree.nodes)
    _update_risks(nodes, tree.values, values)
    return tree._replace(nodes=nodes, values=values)


@kernel
def _shrink_steps(nodes: Records, values: Floats, strength: float, out: Floats) -> None:
    for parent in range(len(nodes)):
        node = nodes[parent]
        factor = node.weight / (node.weight + strength)
        for child in range(node.first_child, node.first_child + node.n_children):
            for output in range(values.shape[1]):
                step = values[child, output] - values[parent, output]
                value = out[parent, output] + factor * step
                # Rounding must not take a share below zero.
                out[child, output] = max(value, 0.0) if values.shape[1] > 1 else value


@kernel
def _update_risks(nodes: Records, shares: Floats, shrunken: Floats) -> None:
    """A node's risk is the weight outside the class that it predicts, and that class may change."""
    for index in range(len(nodes)):
        winner = likeliest_in_row(shrunken[index])
        if winner != likeliest_in_row(shares[index]):
            nodes[index].risk = nodes[index].weight * (1 - shares[index, winner])
