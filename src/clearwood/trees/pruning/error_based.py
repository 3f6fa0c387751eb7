"""C4.5's pruning: by a pessimistic estimate of each leaf's errors, with subtree raising."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree, cut, on_used_features
from clearwood.predict.routing import branch_of
from clearwood.runtime.kernel import Floats, kernel, subkernel
from clearwood.runtime.threads import stop_if_abandoned
from clearwood.trees.growth.buffers import set_class_figures
from clearwood.trees.growth.partition import END, Partition, gather, split_samples
from clearwood.trees.splits.gain_ratio import C45_TOLERANCE

_SIMPLER_BONUS = 0.1 + C45_TOLERANCE  # the estimated errors that a simpler tree is allowed to add
_ROWS_PER_CALL = 2_000_000  # the kernel then returns, so that Python can hear Ctrl-C


class _PruningState(NamedTuple):
    tree: Tree
    trial: Tree  # the same shape, to hold the figures of a branch tried in its parent's place
    estimates: Floats  # of each pruned subtree's errors
    latest: Floats  # the last decision's estimates: as a leaf, as it stands, and raised
    columns: Floats
    confidence: float
    z: float  # the normal deviate of that confidence
    raises_subtrees: bool


# Called after each decision, with the node as it was, its index, the three estimates, and the tree
# and partition as they now are.
DecisionCallback = Callable[[Any, int, Floats, Tree, Partition], None]


def prune_error_based(
    tree: Tree,
    dataset: Dataset,
    confidence: float,
    raises_subtrees: bool,
    on_decision: DecisionCallback | None = None,
) -> Tree:
    """Prune a classification tree that was grown on the dataset."""
    n_nodes = len(tree.nodes)
    used, compact = on_used_features(tree)
    pruned, trial = (
        compact._replace(nodes=tree.nodes.copy(), values=tree.values.copy()) for _ in range(2)
    )
    state = _PruningState(
        tree=pruned,
        trial=trial,
        estimates=np.empty(n_nodes),
        latest=np.empty(3),
        columns=dataset.columns(used),
        confidence=confidence,
        z=-NormalDist().inv_cdf(confidence),
        raises_subtrees=raises_subtrees,
    )
    most_branches = int(tree.nodes["n_children"].max())
    partition = Partition.empty(dataset.n_rows, most_branches).with_room(n_nodes, 0)
    partition.fill_root(np.arange(dataset.n_rows), dataset.weight, dataset.strata)
    most_rows = _ROWS_PER_CALL if on_decision is None else 1
    index, descending = 0, True
    while index != END:
        stop_if_abandoned()
        visited, before = index, pruned.nodes[index].copy()
        is_decision = not descending
        index, descending, is_full = _prune_some(state, partition, index, descending, most_rows)
        if is_full:
            partition = partition.with_room(n_nodes, len(partition.samples) + 1)
        elif on_decision is not None and is_decision:
            on_decision(before, visited, state.latest, pruned, partition)
    return cut(pruned._replace(tests=tree.tests))


@subkernel
def estimated_errors(weight: float, errors: float, confidence: float, z: float) -> float:
    """The weight times an upper confidence limit of the error rate."""
    if weight < C45_TOLERANCE:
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
    state: _PruningState, partition: Partition, index: int, descending: bool, most_rows: int
) -> tuple[int, bool, bool]:
    """Walk the tree, sending rows down and deciding on the way up. Returns where it stopped, and
    whether that was for lack of room."""
    nodes = state.tree.nodes
    visited_rows = 0
    while index != END and visited_rows < most_rows:
        node, span = nodes[index], partition.spans[index]
        visited_rows += span.end - span.start + 1
        if descending:
            if not _visit(state, state.tree, partition, index):
                return index, descending, True
            if node.n_children:
                index = node.first_child
                continue
        estimate = estimated_errors(node.weight, node.risk, state.confidence, state.z)

        if node.n_children:
            as_leaf, as_subtree, as_raised = estimate, 0.0, math.inf
            largest = node.first_child
            for child in range(node.first_child, node.first_child + node.n_children):
                as_subtree += state.estimates[child]
                if nodes[child].weight > nodes[largest].weight - C45_TOLERANCE:
                    largest = child
            if state.raises_subtrees:
                as_raised = _estimate_if_raised(state, partition, index, largest)
                if as_raised < 0:
                    return index, descending, True
            state.latest[0], state.latest[1], state.latest[2] = as_leaf, as_subtree, as_raised
            if as_leaf <= min(as_subtree, as_raised) + _SIMPLER_BONUS:
                node.n_children = 0
            elif as_raised <= as_subtree + _SIMPLER_BONUS:
                nodes[index] = nodes[largest]
                descending = True  # share out the rows afresh, and prune again
                continue
            else:
                estimate = as_subtree

        state.estimates[index] = estimate
        parent = nodes[max(span.parent, 0)]
        descending = index != 0 and index + 1 < parent.first_child + parent.n_children
        index = index + 1 if descending else span.parent
    return index, descending, False


@subkernel
def _visit(state: _PruningState, figures: Tree, partition: Partition, index: int) -> bool:
    """Put a node's figures in `figures`, and hand its rows down. False for lack of room."""
    if not gather(partition, index):
        return False
    node, span = state.tree.nodes[index], partition.spans[index]
    samples = partition.samples[span.start : span.end]
    set_class_figures(figures, index, span.parent, samples)
    if node.n_children:
        for position in range(len(samples)):
            row = samples[position].row
            partition.branches[position] = branch_of(state.tree, node, state.columns, row)
        split_samples(partition, index, node.first_child, node.n_children)
    return True


@subkernel
def _estimate_if_raised(
    state: _PruningState, partition: Partition, parent: int, index: int
) -> float:
    """The estimated errors of a child's subtree on all its parent's rows; -1 for lack of room."""
    partition.spans[index] = partition.spans[parent]
    partition.spans[index].parent, partition.spans[index].next_node = parent, END
    total = 0.0
    while index != END:
        if not _visit(state, state.trial, partition, index):
            return -1.0
        if state.tree.nodes[index].n_children:
            index = state.tree.nodes[index].first_child
        else:
            leaf = state.trial.nodes[index]
            total += estimated_errors(leaf.weight, leaf.risk, state.confidence, state.z)
            index = partition.spans[index].next_node
    return total
