"""Predictions for encoded rows."""

import numpy as np

from clearwood.runtime.kernel import Floats, Ints, kernel
from clearwood.tree.routing import visit
from clearwood.tree.structure import Ensemble, Tree

# Kernels ignore Ctrl-C, so each call takes only this many rows.
ROWS_PER_CALL = 8192
# Shares that differ by rounding alone are tied, and a tie goes to the first class.
_TIED_SHARES = 1e-9


@kernel
def _add_tree(
    tree: Tree,
    weight: float,
    columns: Floats,
    start: int,
    raw: Floats,
    visited: Ints,
    shares: Floats,
) -> None:
    for row in range(start, min(start + ROWS_PER_CALL, len(raw))):
        for step in range(visit(tree, columns, row, visited, shares)):
            node = visited[step]
            if tree.nodes[node].n_children == 0:
                for output in range(raw.shape[1]):
                    raw[row, output] += weight * shares[step] * tree.values[node, output]


def predict_raw(ensemble: Ensemble, columns: Floats) -> Floats:
    """(rows, outputs) for encoded columns of shape (features, rows)."""
    raw = np.tile(ensemble.base, (columns.shape[1], 1))
    for tree, weight in zip(ensemble.trees, ensemble.weights, strict=True):
        visited, shares = np.empty(len(tree.nodes), np.int64), np.empty(len(tree.nodes))
        for start in range(0, len(raw), ROWS_PER_CALL):
            _add_tree(tree, float(weight), columns, start, raw, visited, shares)
    return raw


def likeliest(shares: Floats) -> Ints:
    """The winning class of each row of class shares."""
    near_best = shares >= shares.max(axis=1, keepdims=True) - _TIED_SHARES
    return np.asarray(near_best.argmax(axis=1), np.int64)
