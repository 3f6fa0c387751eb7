"""A shard owns a stretch of the rows and sorts them into nodes. Each thread has one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import prefetch
from clearwood.runtime.kernel import Flags, Ints, signed, subkernel, unsigned

RowNumbers = NDArray[np.uint32]

AHEAD = 32  # rows by which loads are requested early
LEARNING, RIDING = 0, 1  # rows that shape the tree, and rows that only need their leaf


class Shards(NamedTuple):
    """The first three arrays have an item for each shard."""

    stretches: Ints  # start and end of its rows
    # Row numbers, grouped by node. A split copies them to the other half: depth % 2 picks it.
    rows: RowNumbers
    ranges: Ints  # (nodes, LEARNING or RIDING, start and end)
    is_held: Flags  # per row; empty if none is held out
    first_row: int  # the number of row 0 in the whole table, of which other workers may hold parts


def new_shards(n_shards: int, is_held: Flags, first_row: int, n_nodes: int) -> Shards:
    bounds = np.arange(n_shards + 1) * len(is_held) // n_shards
    return Shards(
        np.column_stack([bounds[:-1], bounds[1:]]),
        np.zeros((n_shards, 2, len(is_held) // n_shards + 1 + 2 * AHEAD), np.uint32),
        np.empty((n_shards, n_nodes + 2, 2, 2), np.int64),
        is_held if is_held.any() else is_held[:0],
        first_row,
    )


@subkernel
def fill_root(shards: Shards, shard: int, share: float, seed: int) -> None:
    """Sample the rows by their numbers, so that the choice is the same for any shards."""
    rows, stretch, root = shards.rows[shard, 0], shards.stretches[shard], shards.ranges[shard, 0]
    first, is_held = stretch[0], shards.is_held
    n_learning = end = stretch[1] - first
    if share == 1 and len(is_held) == 0:
        for index in range(end):
            rows[index] = first + index
    else:
        n_learning, back = 0, end - 1
        for row in range(first, first + end):
            learns = uniform(seed, shards.first_row + row) < share
            if len(is_held):
                learns &= not is_held[unsigned(row)]
            rows[unsigned(n_learning)] = rows[unsigned(back)] = row
            n_learning, back = n_learning + learns, back - (not learns)
    root[LEARNING, 0], root[LEARNING, 1] = 0, n_learning
    root[RIDING, 0], root[RIDING, 1] = n_learning, end


@subkernel
def split_rows(
    shards: Shards,
    shard: int,
    column: NDArray[np.unsignedinteger],
    shift: int,
    branches: NDArray[np.uint8],
    node: int,
    depth: int,
    first_child: int,
    leaves: RowNumbers,
) -> None:
    """Give each of a node's rows to the child that `branches` names for its code, which is
    column[row << shift]. If the children are leaves, `leaves` is not empty, and only it is told."""
    rows, ranges = shards.rows[shard], shards.ranges[shard]
    for kind in range(2):
        start, end = ranges[node, kind, 0], ranges[node, kind, 1]
        source, target = rows[depth & 1][start:], rows[1 - (depth & 1)][start:]
        front, back = 0, end - start - 1
        if len(leaves):
            for index in range(end - start):
                prefetch(column, signed(source[index + 2 * AHEAD]) << shift)
                prefetch(leaves, source[index + AHEAD])
                code = column[unsigned(signed(source[index]) << shift)]
                leaves[source[index]] = first_child + branches[code]
            end = start
        for index in range(end - start):
            # Written to both ends and kept at one, as the branch could not be predicted.
            target[unsigned(front)] = target[unsigned(back)] = row = source[index]
            if shift:
                prefetch(column, signed(source[index + AHEAD]) << shift)
            branch = signed(branches[column[unsigned(signed(row) << shift)]])
            front, back = front + 1 - branch, back - branch
        first, second = ranges[first_child, kind], ranges[first_child + 1, kind]
        first[0], first[1], second[0], second[1] = start, start + front, start + front, end


@subkernel
def note_leaf(shards: Shards, shard: int, leaves: RowNumbers, node: int, depth: int) -> None:
    for kind in range(2):
        start, end = shards.ranges[shard, node, kind, 0], shards.ranges[shard, node, kind, 1]
        rows = shards.rows[shard, depth & 1][start:end]
        for index in range(len(rows)):
            leaves[rows[index]] = node


@subkernel
def count_rows(shards: Shards, node: int) -> int:
    """Those that shape the tree, in all the shards."""
    count = 0
    for shard in range(len(shards.ranges)):
        count += shards.ranges[shard, node, LEARNING, 1] - shards.ranges[shard, node, LEARNING, 0]
    return count
