"""A shard owns a stretch of the rows. It sorts them into nodes and returns their sums, so that the
histogram grower never touches a row. On one machine, each thread has a shard."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.data.codes import BYTE_CODES, Codes, Columns
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import add_pair, prefetch
from clearwood.runtime.kernel import Floats, Ints, kernel, signed, subkernel, unsigned
from clearwood.split.newton import Objective

RowNumbers = NDArray[np.uint32]

# A narrow feature's cells. The few spare ones keep features out of each other's cache sets.
NARROW_CELLS = BYTE_CODES + 4
# Narrow codes are also held by row: 8 to a word, and 4 words to a block of features.
_WORDS = 4
_BLOCK = 8 * _WORDS
_CHUNK = 2048  # rows gathered at a time
_AHEAD = 24  # rows by which loads are requested early
LEARNING, RIDING = 0, 1  # rows that shape the tree, and rows that only need their leaf


class Rows(NamedTuple):
    """What all shards read. Validation rows follow the training rows."""

    columns: Columns
    by_row: Ints  # (blocks, rows * words)
    leaves: RowNumbers  # the result: each row's leaf


class Shard(NamedTuple):
    training: tuple[int, int]
    validation: tuple[int, int]
    # Row numbers, grouped by node. A split copies them to the other half: depth % 2 picks it.
    rows: RowNumbers
    ranges: Ints  # (nodes, LEARNING or RIDING, start and end)
    words: Ints  # a chunk's codes
    pairs: Ints  # and its gradients and hessians


def rows_of(codes: Codes) -> Rows:
    narrow = codes.columns.narrow
    n_rows = narrow.shape[1]
    by_row = aligned_zeros((-(-len(narrow) // _BLOCK), n_rows * _WORDS))
    for index, block in enumerate(by_row):
        _transpose(narrow[index * _BLOCK :][:_BLOCK], block.view(np.uint8))
    return Rows(codes.columns, by_row, np.empty(n_rows, np.uint32))


def aligned_zeros(shape: tuple[int, int]) -> Ints:
    """Starting on a cache line, so that no row's codes or cell straddles two."""
    padded = np.zeros(shape[0] * shape[1] + 8, np.int64)
    return padded[-padded.ctypes.data // 8 % 8 :][: shape[0] * shape[1]].reshape(shape)


@kernel
def _transpose(columns: NDArray[np.uint8], out: NDArray[np.uint8]) -> None:
    for start in range(0, columns.shape[1], 512):
        for feature in range(len(columns)):
            column, rows = columns[feature][start : start + 512], out[start * _BLOCK + feature :]
            for row in range(len(column)):
                rows[row * _BLOCK] = column[row]


def new_shard(rank: int, n_shards: int, n_training: int, n_rows: int, n_nodes: int) -> Shard:
    def stretch(start: int, length: int) -> tuple[int, int]:
        return start + length * rank // n_shards, start + length * (rank + 1) // n_shards

    training, validation = stretch(0, n_training), stretch(n_training, n_rows - n_training)
    size = training[1] - training[0] + validation[1] - validation[0]
    return Shard(
        training,
        validation,
        np.zeros((2, size + _AHEAD), np.uint32),
        np.empty((n_nodes, 2, 2), np.int64),
        np.empty(_WORDS * _CHUNK, np.int64),
        np.empty(2 * _CHUNK, np.int64),
    )


@subkernel
def fill_root(shard: Shard, share: float, seed: int) -> None:
    """Sample the training rows by their numbers, so that the choice is the same for any shards."""
    rows, (first, last), n_learning = (
        shard.rows[0],
        shard.training,
        shard.training[1] - shard.training[0],
    )
    for index in range(n_learning):
        rows[index] = first + index
    if share < 1:
        n_learning, back = 0, last - first - 1
        for row in range(first, last):
            is_sampled = uniform(seed, row) < share
            rows[n_learning] = rows[back] = row
            n_learning, back = n_learning + is_sampled, back - (not is_sampled)
    end = last - first
    for row in range(shard.validation[0], shard.validation[1]):
        rows[end] = row
        end += 1
    root = shard.ranges[0]
    root[LEARNING, 0], root[LEARNING, 1], root[RIDING, 0], root[RIDING, 1] = (
        0,
        n_learning,
        n_learning,
        end,
    )


@subkernel
def split_rows(
    shard: Shard,
    column: NDArray[np.unsignedinteger],
    branches: NDArray[np.uint8],
    node: int,
    depth: int,
    first_child: int,
) -> None:
    """Give each of a node's rows to the child that `branches` names for its code."""
    for kind in range(2):
        start, end = shard.ranges[node, kind, 0], shard.ranges[node, kind, 1]
        source, target = shard.rows[depth & 1][start:end], shard.rows[1 - (depth & 1)][start:end]
        front, back = 0, len(source) - 1
        for index in range(len(source)):
            # Written to both ends and kept at one, as the branch could not be predicted.
            target[unsigned(front)] = target[unsigned(back)] = row = source[index]
            branch = signed(branches[column[row]])
            front, back = front + 1 - branch, back - branch
        shard.ranges[first_child, kind, 0], shard.ranges[first_child, kind, 1] = (
            start,
            start + front,
        )
        shard.ranges[first_child + 1, kind, 0] = start + front
        shard.ranges[first_child + 1, kind, 1] = end


@subkernel
def note_leaf(shard: Shard, leaves: RowNumbers, node: int, depth: int) -> None:
    for kind in range(2):
        rows = shard.rows[depth & 1][shard.ranges[node, kind, 0] : shard.ranges[node, kind, 1]]
        for index in range(len(rows)):
            leaves[rows[index]] = node


@subkernel
def add_to_histogram(
    shard: Shard,
    table: Rows,
    derivatives: Floats,
    objective: Objective,
    wide_cells: Ints,
    node: int,
    depth: int,
    cells: Ints,
) -> None:
    """Add each of a node's rows to its cell for every feature. `derivatives` and `cells` hold
    gradient and hessian side by side."""
    start, end = shard.ranges[node, LEARNING, 0], shard.ranges[node, LEARNING, 1]
    narrow, wide = table.columns
    words, pairs = shard.words, shard.pairs
    gradient_scale, hessian_scale = 1 / objective.gradient_unit, 1 / objective.hessian_unit
    row_bits, one_row = objective.row_bits, min(objective.row_bits, 1)
    for block in range(max(len(table.by_row), 1)):
        by_row = table.by_row[block] if len(narrow) else words
        for chunk in range(start, end, _CHUNK):
            rows, n = shard.rows[depth & 1][chunk:], min(_CHUNK, end - chunk)
            for index in range(n):
                row, ahead = signed(rows[index]), signed(rows[index + _AHEAD])
                prefetch(derivatives, 2 * ahead)
                prefetch(by_row, _WORDS * ahead)
                pairs[2 * index] = signed(derivatives[2 * row] * gradient_scale)
                # At least 1, so that a sum of zero means no rows.
                hessian = signed(derivatives[2 * row + 1] * hessian_scale) + 1
                pairs[2 * index + 1] = (hessian << row_bits) + one_row
                for word in range(_WORDS if len(narrow) else 0):
                    words[word * _CHUNK + index] = by_row[_WORDS * row + word]

            # Eight features at a time, so that their cells stay in the fastest cache.
            for first in range(block * _BLOCK, min((block + 1) * _BLOCK, len(narrow)), 8):
                codes = words[(first >> 3) % _WORDS * _CHUNK :][:n]
                _add_eight(codes, pairs, len(narrow) - first, cells[2 * first * NARROW_CELLS :])
            for feature in range(len(wide) if block == 0 else 0):
                column, own = wide[feature], cells[2 * wide_cells[feature] :]
                for index in range(n):
                    add_pair(
                        own, 2 * signed(column[rows[index]]), pairs[2 * index], pairs[2 * index + 1]
                    )


@subkernel
def _add_eight(words: Ints, pairs: Ints, n_features: int, cells: Ints) -> None:
    for index in range(len(words)):
        word, gradient, hessian = words[index], pairs[2 * index], pairs[2 * index + 1]
        for byte in range(8):
            if byte < n_features:
                add_pair(
                    cells, 2 * (byte * NARROW_CELLS + (word >> 8 * byte & 255)), gradient, hessian
                )
