"""Pruning by the loss on rows that the tree did not learn from."""

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree, copied, cut, on_used_features, parents_of
from clearwood.ensemble.winners import likeliest
from clearwood.predict.routing import ROWS_PER_CALL, Visits, new_visits, visit
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, kernel
from clearwood.trees.impurity import TIE_TOLERANCE


@kernel
def _add_losses(
    tree: Tree, class_losses: Floats, table: tuple[Floats, ...], losses: Floats, scratch: Visits
) -> None:
    columns, target, weight = table
    visited, shares = scratch
    for row in range(len(target)):
        for step in range(visit(tree, columns, row, visited, shares)):
            node = visited[step]
            if class_losses.size:
                loss = class_losses[node, int(target[row])]
            else:
                loss = (target[row] - tree.values[node, 0]) ** 2
            losses[node] += weight[row] * shares[step] * loss


def leaf_losses(tree: Tree, held_out: Dataset, rows: Ints, by_shares: bool = False) -> Floats:
    """For each node, the errors or squared error of the rows that reach it, were it a leaf.

    `by_shares` scores classes by the squared error of their probabilities (Brier's score). A row
    that is spread over several branches counts in each by its share there.
    """
    # The loss of a row of each class at each node. The last column is for an unknown class.
    shares = np.pad(tree.values, ((0, 0), (0, 1)))
    if not held_out.schema.is_classification:
        class_losses = np.empty((0, 0))
    elif by_shares:
        class_losses = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
    else:
        class_losses = (np.arange(shares.shape[1]) != likeliest(shares)[:, None]).astype(np.float64)
    return _summed_losses(tree, class_losses, held_out, rows)


def _summed_losses(tree: Tree, class_losses: Floats, held_out: Dataset, rows: Ints) -> Floats:
    losses = np.zeros(len(tree.nodes))
    scratch = new_visits(tree)
    used, tree = on_used_features(tree)
    for start in range(0, len(rows), ROWS_PER_CALL):
        some = rows[start : start + ROWS_PER_CALL]
        table = held_out.columns(used, some), held_out.target[some], held_out.weight[some]
        _add_losses(tree, class_losses, table, losses, scratch)
    return losses


def recounted(tree: Tree, dataset: Dataset, least_weight: float) -> Tree:
    """With the weights of the rows that reach each node. A split that leaves a branch lighter than
    `least_weight` is removed. An empty leaf may stay, for the categories that training lacked."""
    ones = np.ones((len(tree.nodes), 1))
    rows = dataset.with_rows(target=np.zeros(dataset.n_rows))
    weights = _summed_losses(tree, ones, rows, np.arange(dataset.n_rows))
    nodes = copied(tree.nodes)
    nodes["risk"] *= weights / nodes["weight"]
    nodes["weight"] = weights
    is_light = weights < least_weight * (1 - TIE_TOLERANCE)
    has_light_branch = sums_over_children(tree, is_light.astype(np.float64)) > 0
    return cut(tree._replace(nodes=nodes), has_light_branch | (weights == 0))


def pre_pruning_cuts(tree: Tree, losses: Floats) -> Flags:
    """The nodes to make leaves. A split stays only if its children, as leaves, have strictly less
    loss than the node.

    A split does not depend on the held-out rows, so this is the tree that stopping early gives.
    """
    return sums_over_children(tree, losses) >= losses * (1 - TIE_TOLERANCE)


def sums_over_children(tree: Tree, figures: Floats) -> Floats:
    return np.bincount(parents_of(tree)[1:], figures[1:], len(figures)).astype(np.float64)


@kernel
def _mark_reduced_error(nodes: Records, losses: Floats, margin: float, to_leaf: Flags) -> None:
    """Bottom-up; `losses` ends as the loss of each node's pruned subtree."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        subtree_loss = 0.0
        for child in range(node.first_child, node.first_child + node.n_children):
            subtree_loss += losses[child]
        to_leaf[index] = node.n_children == 0 or (
            losses[index] < subtree_loss * (1 + margin) or (margin > 0 and losses[index] == 0)
        )
        if not to_leaf[index]:
            losses[index] = subtree_loss


def reduced_error_cuts(tree: Tree, losses: Floats, prune_ties: bool) -> Flags:
    """The nodes to make leaves. From the bottom up, a leaf replaces a subtree if it has less loss
    or, with `prune_ties`, no more."""
    to_leaf = np.empty(len(losses), np.bool_)
    margin = TIE_TOLERANCE if prune_ties else -TIE_TOLERANCE
    _mark_reduced_error(tree.nodes, losses.copy(), margin, to_leaf)
    return to_leaf
