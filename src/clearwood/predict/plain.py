"""Predictions by plain routing, which serves any tree."""

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.predict.routing import visit
from clearwood.runtime.kernel import Floats, Ints, kernel

# Kernels ignore Ctrl-C, so each call takes only this many rows.
ROWS_PER_CALL = 8192


@kernel
def _add_tree(
    tree: Tree,
    weight: float,
    columns: Floats,
    raw: Floats,
    first_output: int,
    visited: Ints,
    shares: Floats,
) -> None:
    for row in range(len(raw)):
        for step in range(visit(tree, columns, row, visited, shares)):
            node = visited[step]
            if tree.nodes[node].n_children == 0:
                for output in range(tree.values.shape[1]):
                    raw[row, first_output + output] += (
                        weight * shares[step] * tree.values[node, output]
                    )


def add_tree(tree: Tree, weight: float, columns: Floats, raw: Floats, first_output: int) -> None:
    """Add a tree's values to `raw`, for `columns` of shape (features, rows)."""
    scratch = np.empty(len(tree.nodes), np.int64), np.empty(len(tree.nodes))
    _add_tree(tree, float(weight), columns, raw, first_output, *scratch)
