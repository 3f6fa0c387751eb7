"""Pruning by the loss on rows that the tree did not learn from."""

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree, copied, cut, on_used_features, parents_of
from clearwood.ensemble.winners import likeliest
from clearwood.predict.routing import ROWS_PER_CALL, Visits, new_visits, visit
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, kernel
from clearwood.trees.impurity import TIE_TOLERANCE


@kernel
def _add_rows(tree: Tree, table: tuple[Floats, ...], sums: Floats, scratch: Visits) -> None:
    columns, target, weight = table
    visited, shares = scratch
    for row in range(len(target)):
        for step in range(visit(tree, columns, row, visited, shares)):
            node = visited[step]
            own = weight[row] * shares[step]
            if sums.shape[1] == tree.values.shape[1] + 1:
                sums[node, int(target[row])] += own
            else:
                error = target[row] - tree.values[node, 0]
                sums[node, 0] += own
                sums[node, 1] += own * error
                sums[node, 2] += own * error * error


def held_out_sums(tree: Tree, held_out: Dataset, rows: Ints) -> Floats:
    """Of the rows that reach each node: the weight of each class, and last of unknown classes. For
    numbers: their weight, and the sums of their errors and squared errors.

    A row that is spread over several branches counts in each by its share there.
    """
    schema = held_out.schema
    sums = np.zeros((len(tree.nodes), schema.n_outputs + 1 if schema.is_classification else 3))
    scratch = new_visits(tree)
    used, tree = on_used_features(tree)
    for start in range(0, len(rows), ROWS_PER_CALL):
        some = rows[start : start + ROWS_PER_CALL]
        table = held_out.columns(used, some), held_out.target[some], held_out.weight[some]
        _add_rows(tree, table, sums, scratch)
    return sums


def squared_errors(tree: Tree, sums: Floats, values: Floats) -> Floats:
    """Of each node's rows, were it a leaf with these values. For classes, that is Brier's score."""
    if sums.shape[1] == values.shape[1] + 1:
        shares = np.pad(values, ((0, 0), (0, 1)))
        losses = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
        return np.asarray((sums * losses.clip(0)).sum(axis=1))
    weights, errors, squares = sums.T
    moved = (values - tree.values)[:, 0]
    return np.asarray((squares - 2 * moved * errors + moved**2 * weights).clip(0))


def leaf_losses(tree: Tree, held_out: Dataset, rows: Ints) -> Floats:
    """For each node, the errors or squared error of the rows that reach it, were it a leaf."""
    sums = held_out_sums(tree, held_out, rows)
    return _misclassified(tree, sums) if held_out.schema.is_classification else sums[:, 2]


def _misclassified(tree: Tree, sums: Floats) -> Floats:
    is_wrong = np.arange(sums.shape[1]) != likeliest(tree.values)[:, None]
    return np.asarray((sums * is_wrong).sum(axis=1))


def recounted(tree: Tree, dataset: Dataset, least_weight: float) -> Tree:
    """With the weight and risk of the rows that reach each node. A split that leaves a branch
    lighter than `least_weight` is removed. An empty leaf may stay, for the categories that training
    lacked."""
    sums = held_out_sums(tree, dataset, np.arange(dataset.n_rows))
    nodes = copied(tree.nodes)
    if dataset.schema.is_classification:
        weights = sums.sum(axis=1)
        nodes["risk"] = _misclassified(tree, sums)
    else:
        weights, errors, squares = sums.T
        mean_errors = errors / np.where(weights > 0, weights, 1)
        nodes["risk"] = (squares - mean_errors * errors).clip(0)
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
