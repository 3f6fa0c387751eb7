"""Which rows each node holds, while a tree is walked depth first.

Rows live in one stack of (row, weight) members. A split sorts its node's members by branch, in
place, with those that take every branch last. A child works on its own part of that range, unless
it also gets a share of the spread members: then both are copied to the top of the stack.
"""

from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.tree import SPREAD, Tree
from clearwood.runtime.kernel import Floats, Ints, Records, record, subkernel, unsigned

MEMBER = record(row="u8", weight="f8")
PORTION = record(
    start="i8",
    end="i8",
    spread_start="i8",
    spread_end="i8",
    share="f8",  # of each spread member's weight
    top="i8",  # the first free place on the stack
    depth="i8",
    parent="i8",
    following="i8",  # the node to visit after this subtree, or END
)
END = -1


class Portions(NamedTuple):
    of_node: Records
    members: Records
    spare_members: Records
    branches: Ints  # for each of the current node's members: its branch, or SPREAD
    moved_to: Ints  # and its position after the split
    branch_ends: Ints
    branch_weights: Floats


def new_portions(n_rows: int, n_nodes: int, most_branches: int) -> Portions:
    return Portions(
        np.zeros(n_nodes, PORTION),
        np.empty(2 * n_rows, MEMBER),
        np.empty(n_rows, MEMBER),
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.int64),
        np.empty(most_branches + 1, np.int64),
        np.empty(most_branches + 1),
    )


def fill_root(portions: Portions, rows: Ints, weights: Floats) -> None:
    n = len(rows)
    portions.members["row"][:n], portions.members["weight"][:n] = rows, weights
    portions.of_node[0] = (0, n, 0, 0, 0.0, n, 0, END, END)


def enlarged(array: Records, length: int) -> Records:
    """The array, at least doubled and padded with zeros if it is shorter than `length`."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@subkernel
def _copy(source: Any, target: Any) -> None:
    """Numba copies a whole record byte by byte."""
    target.row, target.weight = source.row, source.weight


@subkernel
def can_gather(portions: Portions, node: int) -> bool:
    return bool(portions.of_node[node].top + len(portions.branches) <= len(portions.members))


@subkernel
def gather(portions: Portions, node: int) -> None:
    """Make the node's members one range, from its portion's start to its end."""
    portion, members = portions.of_node[node], portions.members
    if portion.spread_end > portion.spread_start:
        end = portion.top
        for index in range(portion.start, portion.end):
            _copy(members[index], members[end])
            end += 1
        for index in range(portion.spread_start, portion.spread_end):
            members[end].row = members[index].row
            members[end].weight = members[index].weight * portion.share
            end += members[end].weight > 0
        portion.start, portion.end, portion.top = portion.top, end, end
        portion.spread_end = portion.spread_start


@subkernel
def hand_out(portions: Portions, node: int, first_child: int, n_children: int) -> None:
    """Give the children their portions of a gathered node, as `portions.branches` says."""
    portion = portions.of_node[node]
    members = portions.members[portion.start : portion.end]
    ends, weights = portions.branch_ends, portions.branch_weights
    for branch in range(n_children + 1):
        ends[branch], weights[branch] = 0, 0.0
    for position in range(len(members)):
        if portions.branches[position] == SPREAD:
            portions.branches[position] = n_children
        ends[portions.branches[position]] += 1
        weights[portions.branches[position]] += members[position].weight
        _copy(members[position], portions.spare_members[position])

    start, known_weight = 0, 0.0
    for branch in range(n_children):
        ends[branch], start = start, start + ends[branch]
        known_weight += weights[branch]
    ends[n_children] = start
    for position in range(len(members)):
        branch = portions.branches[position]
        _copy(portions.spare_members[position], members[ends[branch]])
        ends[branch] += 1

    for branch in range(n_children):
        child = portions.of_node[first_child + branch]
        child.start = portion.start + (ends[branch - 1] if branch else 0)
        child.end = portion.start + ends[branch]
        child.spread_start = portion.start + ends[n_children - 1]
        child.spread_end = portion.end if weights[branch] > 0 else child.spread_start
        child.share = weights[branch] / known_weight
        child.top, child.depth, child.parent = portion.top, portion.depth + 1, node
        child.following = first_child + branch + 1 if branch + 1 < n_children else portion.following


@subkernel
def hand_out_two(portions: Portions, node: int, first_child: int) -> int:
    """`hand_out`, made quick for two branches and no spread. Returns the first child's count."""
    portion, spare, moved_to = portions.of_node[node], portions.spare_members, portions.moved_to
    members, branches = portions.members[portion.start : portion.end], portions.branches
    n_first = len(members)
    for position in range(len(members)):
        n_first -= branches[position]
    front = 0
    for position in range(len(members)):
        behind, branch = position - front, branches[position]
        moved_to[position] = front + branch * (n_first + behind - front)
        row, weight = members[position].row, members[position].weight
        # Written to both sides, and kept on one.
        members[unsigned(front)].row, members[unsigned(front)].weight = row, weight
        spare[unsigned(behind)].row, spare[unsigned(behind)].weight = row, weight
        front += 1 - branch
    second = members[n_first:]
    for position in range(len(second)):
        _copy(spare[position], second[position])
    for branch in range(2):
        child = portions.of_node[first_child + branch]
        child.start = portion.start + n_first * branch
        child.end = portion.end if branch else portion.start + n_first
        child.spread_start = child.spread_end = 0
        child.top, child.depth, child.parent = portion.top, portion.depth + 1, node
        child.following = portion.following if branch else first_child + 1
    return n_first


@subkernel
def describe_classes(tree: Tree, node: int, parent: int, members: Records, target: Floats) -> None:
    """Set a node's weight, risk and class shares. An empty node takes its parent's shares."""
    shares = tree.values[node]
    for slot in range(len(shares)):
        shares[slot] = 0.0
    if len(shares) == 2:  # in registers, as adding to one place in memory again and again is slow
        first = second = 0.0
        for position in range(len(members)):
            is_second, weight = target[members[position].row], members[position].weight
            first, second = first + weight * (1 - is_second), second + weight * is_second
        shares[0], shares[1] = first, second
    else:
        for position in range(len(members)):
            shares[int(target[members[position].row])] += members[position].weight
    majority = risk = 0.0
    for slot in range(len(shares)):
        majority, risk = max(majority, shares[slot]), risk + min(majority, shares[slot])
    weight = majority + risk
    for slot in range(len(shares)):
        shares[slot] = shares[slot] / weight if weight > 0 else tree.values[parent, slot]
    tree.nodes[node].weight, tree.nodes[node].risk = weight, risk


@subkernel
def describe_numbers(tree: Tree, node: int, members: Records, target: Floats) -> None:
    """Set a node's weight, squared error and mean."""
    origin = target[members[0].row]  # so that equal targets give exactly their value and no error
    weight = excess = risk = 0.0
    for position in range(len(members)):
        weight += members[position].weight
        excess += members[position].weight * (target[members[position].row] - origin)
    for position in range(len(members)):
        error = target[members[position].row] - origin - excess / weight
        risk += members[position].weight * error * error
    tree.values[node, 0] = origin + excess / weight
    tree.nodes[node].weight, tree.nodes[node].risk = weight, risk
