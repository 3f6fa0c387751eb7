"""Plain routing, which serves any tree: the first of a node's tests to answer picks the branch."""

import math
from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.joined import Joined, tree_at
from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.features.codes import BYTE_CODES, Codes, Columns
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, signed, subkernel, unsigned

NO_ANSWER = -1
ROWS_PER_CALL = 8192  # Kernels ignore Ctrl-C, so each call takes only this many rows.
_BLOCK = 256  # rows that advance together, so that their loads overlap
_N_CODES, _PLACE, _FIRST_VALUE = range(3)  # the columns of `_descend`'s `features`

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


def leaves_by_codes(tree: Tree, codes: Codes, rows: Ints) -> Ints:
    """The leaf that each training row reaches. The tree must come from these codes, and be binary,
    with one test and a fallback branch at each split."""
    leaves = np.zeros(len(rows), np.int64)
    active = np.empty(_BLOCK, np.int64)
    features = np.column_stack([codes.n_codes, codes.places, codes.first_values])
    _descend(tree, codes.columns, features, codes.values, rows, leaves, active)
    return leaves


@kernel
def _descend(
    tree: Tree,
    columns: Columns,
    features: Ints,
    values: Floats,
    rows: Ints,
    leaves: Ints,
    active: Ints,
) -> None:
    """A number's code stands for its value, or for its bin's upper edge, which routes alike."""
    for start in range(0, len(rows) if len(tree.nodes) > 1 else 0, _BLOCK):
        n_active = min(_BLOCK, len(rows) - start)
        for lane in range(n_active):
            active[lane] = start + lane
        while n_active:
            n_moving = 0
            for lane in range(n_active):
                index = unsigned(active[lane])
                row = unsigned(rows[index])
                node = tree.nodes[unsigned(leaves[index])]
                test = tree.tests[unsigned(node.first_test)]
                feature = features[unsigned(test.feature)]
                n_codes = feature[_N_CODES]  # which is also the code of a missing value
                place = unsigned(feature[_PLACE])
                code = signed(
                    columns.narrow[place, row] if n_codes < BYTE_CODES else columns.wide[place, row]
                )
                if test.n_lookups or code == n_codes:
                    branch = answer(test, tree.lookups, math.nan if code == n_codes else code)
                    branch = node.fallback if branch == NO_ANSWER else branch
                else:
                    branch = signed(values[unsigned(feature[_FIRST_VALUE] + code)] > test.threshold)
                leaves[index] = child = node.first_child + branch
                active[unsigned(n_moving)] = index
                n_moving += tree.nodes[unsigned(child)].n_children > 0
            n_active = n_moving
