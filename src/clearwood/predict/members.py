"""The rows that reach each node of a tree."""

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import SPREAD, Tree, on_used_features
from clearwood.predict.routing import branch_of
from clearwood.runtime.kernel import Flags, Floats, Ints, kernel

Members = tuple[Ints, Floats]  # rows, and the weight that each has at a node


@kernel
def _fill_branches(tree: Tree, node: int, columns: Floats, rows: Ints, branches: Ints) -> None:
    for position in range(len(rows)):
        branches[position] = branch_of(tree, tree.nodes[node], columns, rows[position])


def members_of(tree: Tree, wanted: Flags, dataset: Dataset) -> dict[int, Members]:
    """For each of the `wanted` nodes, among which are their parents."""
    used, narrow = on_used_features(tree)
    columns = dataset.columns(used)
    weights = tree.nodes["weight"]
    members = {0: (np.arange(dataset.n_rows), np.array(dataset.weight))}
    for index in np.flatnonzero(wanted & (tree.nodes["n_children"] > 0)).tolist():
        node = tree.nodes[index]
        rows, weight = members[index]
        branches = np.empty(len(rows), np.int64)
        _fill_branches(narrow, index, columns, rows, branches)
        for branch in np.flatnonzero(wanted[node.first_child :][: node.n_children]).tolist():
            child = int(node.first_child) + branch
            if_spread = weights[child] / weights[index]
            reaching = weight * np.where(branches == SPREAD, if_spread, branches == branch)
            members[child] = rows[reaching > 0], reaching[reaching > 0]
    return members
