"""Plain routing, which serves any tree: the first of a node's tests to answer picks the branch."""

import math
from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.joined import Joined, tree_at
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, subkernel

NO_ANSWER = -1
ROWS_PER_CALL = 8192  # Kernels ignore Ctrl-C, so each call takes only this many rows.

Visits = tuple[Ints, Floats]  # the scratch arrays of `visit`


class Summands(NamedTuple):
    """Trees, each of which adds its values, times its weight, to the sums from its first output."""

    trees: Joined
    weights: Floats
    first_outputs: Ints
    most_nodes: int  # in any one tree

    def new_visits(self) -> Visits:
        return np.empty(self.most_nodes, np.int64), np.empty(self.most_nodes)


@subkernel
def answer(test: Any, lookups: Records, value: float) -> int:
    """The branch that one test gives a value, or NO_ANSWER."""
    if math.isnan(value):
        return NO_ANSWER
    if test.n_lookups == 0:
        return int(test.low_branch if value <= test.threshold else 1 - test.low_branch)
    # A binary search of the test's lookups, which are sorted by code.
    first, remaining = int(test.first_lookup), int(test.n_lookups)
    while remaining > 1:
        half = remaining >> 1
        if lookups[first + half].code <= value:
            first += half
        remaining -= half
    return int(lookups[first].branch) if lookups[first].code == value else NO_ANSWER


@subkernel
def branch_of(tree: Tree, node: Any, columns: Floats, row: int) -> int:
    """The branch that a row takes at a node, or SPREAD."""
    for index in range(node.first_test, node.first_test + node.n_tests):
        test = tree.tests[index]
        branch = answer(test, tree.lookups, columns[test.feature, row])
        if branch != NO_ANSWER:
            return branch
    return int(node.fallback)


@subkernel
def visit(tree: Tree, columns: Floats, row: int, visited: Ints, shares: Floats) -> int:
    """List every node that a row reaches, and the share of the row there. Returns how many."""
    visited[0] = 0
    shares[0] = 1.0
    count = 1
    done = 0
    while done < count:
        node = tree.nodes[visited[done]]
        share = shares[done]
        done += 1
        if node.n_children == 0:
            continue
        branch = branch_of(tree, node, columns, row)
        if branch != SPREAD:
            visited[count] = node.first_child + branch
            shares[count] = share
            count += 1
            continue
        for child in range(node.first_child, node.first_child + node.n_children):
            if tree.nodes[child].weight > 0:
                visited[count] = child
                shares[count] = share * (tree.nodes[child].weight / node.weight)
                count += 1
    return count


def new_visits(tree: Tree) -> Visits:
    return np.empty(len(tree.nodes), np.int64), np.empty(len(tree.nodes))


@subkernel
def add_visited(
    summands: Summands, index: int, columns: Floats, row: int, sums: Floats, scratch: Visits
) -> None:
    """Add one tree's values to one row's sums, for `columns` of shape (features, rows)."""
    tree = tree_at(summands.trees, index)
    first_output = summands.first_outputs[index]
    visited, shares = scratch
    for step in range(visit(tree, columns, row, visited, shares)):
        node = visited[step]
        if tree.nodes[node].n_children == 0:
            share = summands.weights[index] * shares[step]
            for output in range(tree.values.shape[1]):
                sums[row, first_output + output] += share * tree.values[node, output]


@kernel
def add_routed(
    summands: Summands, trees: Ints, columns: Floats, sums: Floats, scratch: Visits
) -> None:
    for index in trees:
        for row in range(len(sums)):
            add_visited(summands, index, columns, row, sums, scratch)
