"""Predictions by plain routing, which serves any tree."""

import numpy as np

from clearwood.runtime.kernel import Floats, Ints, kernel
from clearwood.tree.routing import visit
from clearwood.tree.structure import Tree

# Kernels ignore Ctrl-C, so each call takes only this many rows.
ROWS_PER_CALL = 8192
# Shares that differ by rounding alone are tied, and a tie goes to the first class.
TIED_SHARES = 1e-9


@kernel
def _add_tree(
    tree: Tree,
    weight: float,
    columns: Floats,
    raw: Floats,
    first: int,
    visited: Ints,
    shares: Floats,
) -> None:
    for row in range(len(raw)):
        for step in range(visit(tree, columns, row, visited, shares)):
            node = visited[step]
            if tree.nodes[node].n_children == 0:
                for output in range(tree.values.shape[1]):
                    raw[row, first + output] += weight * shares[step] * tree.values[node, output]


def add_tree(tree: Tree, weight: float, columns: Floats, raw: Floats, first_output: int) -> None:
    """Add a tree's values to `raw`, for `columns` of shape (features, rows)."""
    scratch = np.empty(len(tree.nodes), np.int64), np.empty(len(tree.nodes))
    _add_tree(tree, float(weight), columns, raw, first_output, *scratch)


def likeliest(shares: Floats) -> Ints:
    """The winning class of each row of class shares."""
    near_best = shares >= shares.max(axis=1, keepdims=True) - TIED_SHARES
    return np.asarray(near_best.argmax(axis=1), np.int64)
