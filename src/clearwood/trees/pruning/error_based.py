"""C4.5's pruning: by a pessimistic estimate of each leaf's errors, with subtree raising."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.cutting import cut
from clearwood.ensemble.tree import Tree, on_used_features
from clearwood.predict.routing import branch_of
from clearwood.runtime.kernel import Floats, kernel, subkernel
from clearwood.runtime.threads import stop_if_abandoned
from clearwood.trees.growth.partition import (
    END,
    Portions,
    can_gather,
    describe_classes,
    enlarged,
    fill_root,
    gather,
    hand_out,
    new_portions,
)
from clearwood.trees.splits.gain_ratio import TOLERANCE

_SIMPLER_BONUS = 0.1 + TOLERANCE  # the estimated errors that a simpler tree is allowed to add
_ROWS_PER_CALL = 2_000_000  # the kernel then returns, so that Python can hear Ctrl-C


class _Job(NamedTuple):
    tree: Tree
    trial: Tree  # the same shape, to hold the figures of a branch tried in its parent's place
    estimates: Floats  # of each pruned subtree's errors
    latest: Floats  # the last decision's estimates: as a leaf, as it stands, and raised
    columns: Floats
    target: Floats
    confidence: float
    z: float
    raises_subtrees: bool


# Hears each decision: the node as it was, its index, the estimates, and the state just after.
Watcher = Callable[[Any, int, Floats, Tree, Portions], None]


def prune_error_based(
    tree: Tree,
    dataset: Dataset,
    confidence: float,
    raises_subtrees: bool,
    watcher: Watcher | None = None,
) -> Tree:
    """Prune a classification tree that was grown on the dataset."""
    n_nodes = len(tree.nodes)
    used, compact = on_used_features(tree)
    pruned, trial = (
        compact._replace(nodes=tree.nodes.copy(), values=tree.values.copy()) for _ in range(2)
    )
    z = -NormalDist().inv_cdf(confidence)
    table = dataset.columns(used), dataset.target
    job = _Job(
        pruned, trial, np.empty(n_nodes), np.empty(3), *table, confidence, z, raises_subtrees
    )
    most_branches = int(tree.nodes["n_children"].max())
    portions = new_portions(dataset.n_rows, n_nodes, most_branches)
    fill_root(portions, np.arange(dataset.n_rows), dataset.weight)
    node, descending = 0, True
    while node != END:
        stop_if_abandoned()
        if watcher is None:
            node, descending, is_full = _prune_some(job, portions, node, descending, _ROWS_PER_CALL)
        else:
            index, before, is_decision = node, pruned.nodes[node].copy(), not descending
            node, descending, is_full = _prune_some(job, portions, node, descending, 1)
            if is_decision and not is_full:
                watcher(before, index, job.latest, pruned, portions)
        if is_full:
            portions = portions._replace(
                members=enlarged(portions.members, len(portions.members) + 1)
            )
    return cut(pruned._replace(tests=tree.tests))


@subkernel
def estimated_errors(weight: float, errors: float, confidence: float, z: float) -> float:
    """The weight times an upper confidence limit of the error rate."""
    if weight < TOLERANCE:
        return 0.0
    # Wilson's limit with a continuity correction. It is poor below one error, where the figure
    # is interpolated between the exact limit for none and the limit for one.
    counted = max(errors, 1.0)
    if counted + 0.5 >= weight:
        limit = max(weight, counted)
    else:
        rate = (counted + 0.5) / weight
        margin = z * math.sqrt(rate * (1 - rate) / weight + z * z / (4 * weight * weight))
        limit = weight * (rate + z * z / (2 * weight) + margin) / (1 + z * z / weight)
    if errors >= 1:
        return limit
    limit_for_none = weight * (1 - math.pow(confidence, 1 / weight))
    return limit_for_none + errors * (limit - limit_for_none)


@kernel
def _prune_some(
    job: _Job, portions: Portions, index: int, descending: bool, most_rows: int
) -> tuple[int, bool, bool]:
    """Walk the tree, sending rows down and deciding on the way up. Returns where it stopped, and
    whether that was for lack of room."""
    nodes, visited_rows = job.tree.nodes, 0
    while index != END and visited_rows < most_rows:
        node, portion = nodes[index], portions.of_node[index]
        visited_rows += portion.end - portion.start + 1
        if descending:
            if not can_gather(portions, index):
                return index, descending, True
            _open(job, job.tree, portions, index)
            if node.n_children:
                index = node.first_child
                continue
        estimate = estimated_errors(node.weight, node.risk, job.confidence, job.z)

        if node.n_children:
            as_leaf, as_subtree, as_raised = estimate, 0.0, math.inf
            largest = node.first_child
            for child in range(node.first_child, node.first_child + node.n_children):
                as_subtree += job.estimates[child]
                if nodes[child].weight > nodes[largest].weight - TOLERANCE:
                    largest = child
            if job.raises_subtrees:
                as_raised = _estimate_if_raised(job, portions, index, largest)
                if as_raised < 0:
                    return index, descending, True
            job.latest[0], job.latest[1], job.latest[2] = as_leaf, as_subtree, as_raised
            if as_leaf <= min(as_subtree, as_raised) + _SIMPLER_BONUS:
                node.n_children = 0
            elif as_raised <= as_subtree + _SIMPLER_BONUS:
                nodes[index] = nodes[largest]
                descending = True  # share out the rows afresh, and prune again
                continue
            else:
                estimate = as_subtree

        job.estimates[index] = estimate
        parent = nodes[max(portion.parent, 0)]
        descending = index != 0 and index + 1 < parent.first_child + parent.n_children
        index = index + 1 if descending else portion.parent
    return index, descending, False


@subkernel
def _open(job: _Job, figures: Tree, portions: Portions, index: int) -> None:
    """Gather a node's rows, put its figures in `figures`, and hand the rows to its children."""
    gather(portions, index)
    node, portion = job.tree.nodes[index], portions.of_node[index]
    members = portions.members[portion.start : portion.end]
    describe_classes(figures, index, portion.parent, members, job.target)
    if node.n_children:
        for position in range(len(members)):
            row = members[position].row
            portions.branches[position] = branch_of(job.tree, node, job.columns, row)
        hand_out(portions, index, node.first_child, node.n_children)


@subkernel
def _estimate_if_raised(job: _Job, portions: Portions, parent: int, index: int) -> float:
    """The estimated errors of a child's subtree on all its parent's rows; -1 for lack of room."""
    portions.of_node[index] = portions.of_node[parent]
    portions.of_node[index].parent, portions.of_node[index].following = parent, END
    total = 0.0
    while index != END:
        if not can_gather(portions, index):
            return -1.0
        _open(job, job.trial, portions, index)
        if job.tree.nodes[index].n_children:
            index = job.tree.nodes[index].first_child
        else:
            leaf = job.trial.nodes[index]
            total += estimated_errors(leaf.weight, leaf.risk, job.confidence, job.z)
            index = portions.of_node[index].following
    return total
