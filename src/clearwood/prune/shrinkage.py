"""Hierarchical shrinkage: each split's step counts for less the fewer rows its node has."""

import numpy as np

from clearwood.runtime.kernel import Floats, Records, kernel
from clearwood.tree.prediction import likeliest
from clearwood.tree.structure import Tree, copied


def shrunk(tree: Tree, strength: float) -> Tree:
    """Every value becomes a mean of those on its path, so shares still sum to 1, and a class that
    the root has is never impossible. `strength` is a weight."""
    if strength == 0:
        return tree
    values = np.empty_like(tree.values)
    values[0] = tree.values[0]
    _shrink_steps(tree.nodes, tree.values, strength, values)
    if values.shape[1] == 1:
        return tree._replace(values=values)
    # A node's risk is the weight outside the class that it predicts, and that class may change.
    nodes, winners = copied(tree.nodes), likeliest(values)
    changed = np.flatnonzero(winners != likeliest(tree.values))
    nodes["risk"][changed] = nodes["weight"][changed] * (1 - tree.values[changed, winners[changed]])
    return tree._replace(nodes=nodes, values=values)


@kernel
def _shrink_steps(nodes: Records, values: Floats, strength: float, out: Floats) -> None:
    for parent in range(len(nodes)):
        node = nodes[parent]
        trust = node.weight / (node.weight + strength)
        for child in range(node.first_child, node.first_child + node.n_children):
            for output in range(values.shape[1]):
                step = values[child, output] - values[parent, output]
                value = out[parent, output] + trust * step
                # Rounding must not take a share below zero.
                out[child, output] = max(value, 0.0) if values.shape[1] > 1 else value
