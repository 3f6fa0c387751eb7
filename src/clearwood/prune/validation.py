"""Pruning by the loss on rows that the tree did not learn from."""

import numpy as np

from clearwood.data.dataset import Dataset
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, kernel
from clearwood.tree.cutting import cut
from clearwood.tree.prediction import ROWS_PER_CALL, likeliest
from clearwood.tree.routing import visit
from clearwood.tree.structure import Tree, parents_of

_TIE = 1e-11  # losses closer than this share of their size differ by rounding alone


@kernel
def _add_losses(
    tree: Tree,
    predictions: Floats,
    is_classification: bool,
    columns: Floats,
    target: Floats,
    weight: Floats,
    rows: Ints,
    losses: Floats,
    visited: Ints,
    shares: Floats,
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        for step in range(visit(tree, columns, row, visited, shares)):
            error = target[row] - predictions[visited[step]]
            # Classes are whole numbers, so any wrong one costs 1.
            loss = min(abs(error), 1.0) if is_classification else error * error
            losses[visited[step]] += weight[row] * shares[step] * loss


def leaf_losses(tree: Tree, held_out: Dataset, rows: Ints) -> Floats:
    """For each node, the errors or squared error of the rows that reach it, were it a leaf.

    A row that is spread over several branches counts in each by its share there.
    """
    classifies = held_out.schema.is_classification
    predictions = (likeliest(tree.values) if classifies else tree.values[:, 0]).astype(np.float64)
    losses = np.zeros(len(tree.nodes))
    scratch = np.empty(len(losses), np.int64), np.empty(len(losses))
    table = held_out.columns, held_out.target, held_out.weight
    for start in range(0, len(rows), ROWS_PER_CALL):
        some = rows[start : start + ROWS_PER_CALL]
        _add_losses(tree, predictions, classifies, *table, some, losses, *scratch)
    return losses


def pre_prune(tree: Tree, losses: Floats) -> Tree:
    """Keep a split only if its children, as leaves, have strictly less loss than the node.

    A split does not depend on the held-out rows, so this is the tree that stopping early gives.
    """
    children_losses = np.bincount(parents_of(tree)[1:], losses[1:], minlength=len(losses))
    return cut(tree, children_losses >= losses * (1 - _TIE))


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


def prune_reduced_error(tree: Tree, losses: Floats, prune_ties: bool) -> Tree:
    """Bottom-up, replace a subtree by a leaf that has less loss or, with `prune_ties`, no more."""
    to_leaf = np.empty(len(losses), np.bool_)
    _mark_reduced_error(tree.nodes, losses.copy(), _TIE if prune_ties else -_TIE, to_leaf)
    return cut(tree, to_leaf)
