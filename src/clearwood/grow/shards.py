"""A shard owns a stretch of the rows and sorts them into nodes. Each thread has one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import prefetch
from clearwood.runtime.kernel import Ints, signed, subkernel, unsigned

RowNumbers = NDArray[np.uint32]

AHEAD = 32  # rows by which loads are requested early
LEARNING, RIDING = 0, 1  # rows that shape the tree, and rows that only need their leaf


class Shards(NamedTuple):
    """Each array has an item for each shard. Validation rows are numbered after training rows."""

    stretches: Ints  # start and end of its training rows, then of its validation rows
    # Row numbers, grouped by node. A split copies them to the other half: depth % 2 picks it.
    rows: RowNumbers
    ranges: Ints  # (nodes, LEARNING or RIDING, start and end)


def new_shards(n_shards: int, n_training: int, n_rows: int, n_nodes: int) -> Shards:
    training = np.arange(n_shards + 1) * n_training // n_shards
    validation = n_training + np.arange(n_shards + 1) * (n_rows - n_training) // n_shards
    return Shards(
        np.column_stack([training[:-1], training[1:], validation[:-1], validation[1:]]),
        np.zeros((n_shards, 2, n_rows // n_shards + 2 + 2 * AHEAD), np.uint32),
        np.empty((n_shards, n_nodes + 2, 2, 2), np.int64),
    )


@subkernel
def fill_root(shards: Shards, shard: int, share: float, seed: int) -> None:
    """Sample the training rows by their numbers, so that the choice is the same for any shards."""
    rows, stretch, root = shards.rows[shard, 0], shards.stretches[shard], shards.ranges[shard, 0]
    first = stretch[0]
    n_learning = end = stretch[1] - first
    for index in range(end):
        rows[index] = first + index
    if share < 1:
        n_learning, back = 0, end - 1
        for row in range(first, first + end):
            is_sampled = uniform(seed, row) < share
            rows[n_learning] = rows[back] = row
            n_learning, back = n_learning + is_sampled, back - (not is_sampled)
    for row in range(stretch[2], stretch[3]):
        rows[end] = row
        end += 1
    root[LEARNING, 0], root[LEARNING, 1] = 0, n_learning
    root[RIDING, 0], root[RIDING, 1] = n_learning, end


@subkernel
def split_rows(
    shards: Shards,
    shard: int,
    column: NDArray[np.unsignedinteger],
    branches: NDArray[np.uint8],
    node: int,
    depth: int,
    first_child: int,
    leaves: RowNumbers,
) -> None:
    """Give each of a node's rows to the child that `branches` names for its code. If the children
    are leaves, `leaves` is not empty, and it is all that needs to know."""
    rows, ranges = shards.rows[shard], shards.ranges[shard]
    for kind in range(2):
        start, end = ranges[node, kind, 0], ranges[node, kind, 1]
        source, target = rows[depth & 1][start:], rows[1 - (depth & 1)][start:]
        front, back = 0, end - start - 1
        if len(leaves):
            for index in range(end - start):
                prefetch(column, source[index + 2 * AHEAD])
                prefetch(leaves, source[index + AHEAD])
                leaves[source[index]] = first_child + branches[column[source[index]]]
            end = start
        for index in range(end - start):
            # Written to both ends and kept at one, as the branch could not be predicted.
            target[unsigned(front)] = target[unsigned(back)] = row = source[index]
            branch = signed(branches[column[row]])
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
