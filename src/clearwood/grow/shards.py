"""A shard owns a stretch of the rows. It sorts them into nodes and returns their sums, so that the
histogram grower never touches a row. On one machine, each thread has a shard."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.data.codes import BYTE_CODES, Codes, Columns
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.intrinsics import add_pair, prefetch, prefetch_far, store_doubled_bytes
from clearwood.runtime.kernel import Floats, Ints, kernel, signed, subkernel, unsigned
from clearwood.split.newton import Objective

RowNumbers = NDArray[np.uint32]

# A narrow feature's cells. The few spare ones keep features out of each other's cache sets.
NARROW_CELLS = BYTE_CODES + 4
# Narrow codes are also held by row: 8 to a word, and 4 words to a block of features.
_WORDS = 4
_BLOCK = 8 * _WORDS
_CHUNK = 2048  # rows gathered at a time
_AHEAD = 32  # rows by which loads are requested early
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
    places: NDArray[np.uint16]  # for a chunk of rows: where each code's cell is
    pairs: Ints  # and its gradients and hessians


def rows_of(codes: Codes) -> Rows:
    narrow = codes.columns.narrow
    n_rows = narrow.shape[1]
    by_row = aligned_zeros((max(-(-len(narrow) // _BLOCK), 1), n_rows * _WORDS))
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
        np.zeros((2, size + 2 * _AHEAD), np.uint32),
        np.empty((n_nodes, 2, 2), np.int64),
        np.zeros(_BLOCK * (_CHUNK + 3), np.uint16),
        np.empty(2 * (_CHUNK + 3), np.int64),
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
    leaves: RowNumbers,
) -> None:
    """Give each of a node's rows to the child that `branches` names for its code. If the children
    are leaves, `leaves` is not empty, and it is all that needs to know."""
    for kind in range(2):
        start, end = shard.ranges[node, kind, 0], shard.ranges[node, kind, 1]
        source, target = shard.rows[depth & 1][start:], shard.rows[1 - (depth & 1)][start:]
        front, back = 0, end - start - 1
        if len(leaves):
            for index in range(end - start):
                prefetch(column, source[index + 2 * _AHEAD])
                prefetch(leaves, source[index + _AHEAD])
                leaves[source[index]] = first_child + branches[column[source[index]]]
            end = start
        for index in range(end - start):
            prefetch(column, source[index + 2 * _AHEAD])
            # Written to both ends and kept at one, as the branch could not be predicted.
            target[unsigned(front)] = target[unsigned(back)] = row = source[index]
            branch = signed(branches[column[row]])
            front, back = front + 1 - branch, back - branch
        first, second = shard.ranges[first_child, kind], shard.ranges[first_child + 1, kind]
        first[0], first[1], second[0], second[1] = start, start + front, start + front, end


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
    (narrow, wide), pairs = table.columns, shard.pairs
    for block in range(len(table.by_row)):
        by_row, n_features = table.by_row[block], min(_BLOCK, len(narrow) - block * _BLOCK)
        for chunk in range(start, end, _CHUNK):
            rows, n = shard.rows[depth & 1][chunk:], min(_CHUNK, end - chunk)
            _gather(shard, rows, n, by_row, derivatives, objective)
            # Eight features at a time, so that their cells stay in the fastest cache. Meanwhile
            # the next chunk is fetched from memory, a part in each pass.
            n_next, n_passes = min(_CHUNK, end - chunk - n), (n_features + 7) >> 3
            for word in range(n_passes):
                own = cells[2 * (block * _BLOCK + 8 * word) * NARROW_CELLS :]
                places = shard.places[8 * word * _CHUNK :][: 8 * (n + 3)]
                coming = rows[n + n_next * word // n_passes : n + n_next * (word + 1) // n_passes]
                _add_eight(places, pairs, n_features - 8 * word, own, coming, by_row, derivatives)
            for feature in range(len(wide) if block == 0 else 0):
                column, own = wide[feature], cells[2 * wide_cells[feature] :]
                for index in range(n):
                    prefetch(column, rows[index + _AHEAD])
                    cell = 2 * signed(column[rows[index]])
                    add_pair(own, cell, pairs[2 * index], pairs[2 * index + 1])


@subkernel
def _gather(
    shard: Shard, rows: RowNumbers, n: int, by_row: Ints, derivatives: Floats, objective: Objective
) -> None:
    """Copy some rows' codes and derivatives into the shard's chunk, the latter as integers."""
    places, pairs = shard.places, shard.pairs
    gradient_scale, hessian_scale = 1 / objective.gradient_unit, 1 / objective.hessian_unit
    row_bits, one_row = objective.row_bits, min(objective.row_bits, 1)
    for index in range(n):
        row, ahead = signed(rows[index]), signed(rows[index + _AHEAD])
        prefetch(derivatives, 2 * ahead)
        prefetch(by_row, _WORDS * ahead)
        pairs[2 * index] = signed(derivatives[2 * row] * gradient_scale)
        # At least 1, so that a sum of zero means no rows.
        hessian = signed(derivatives[2 * row + 1] * hessian_scale) + 1
        pairs[2 * index + 1] = (hessian << row_bits) + one_row
        for word in range(_WORDS):
            store_doubled_bytes(places, 8 * (word * _CHUNK + index), by_row[unsigned(_WORDS * row + word)])
    for index in range(2 * n, 2 * n + 6):  # rows are added in fours, so pad with nothing
        pairs[index] = 0


@subkernel
def _add_eight(
    places: NDArray[np.uint16],
    pairs: Ints,
    n_features: int,
    cells: Ints,
    coming: RowNumbers,
    by_row: Ints,
    derivatives: Floats,
) -> None:
    for four in range(len(places) >> 5):
        if four < len(coming):
            prefetch_far(by_row, _WORDS * signed(coming[four]))
            prefetch_far(derivatives, 2 * signed(coming[four]))
        for index in range(4 * four, 4 * four + 4):
            gradient, hessian = pairs[2 * index], pairs[2 * index + 1]
            # Features come in twos; one that does not exist has code 0 and cells to spare.
            for byte in range(8):
                if byte & 6 < n_features:
                    place = 2 * byte * NARROW_CELLS + signed(places[8 * index + byte])
                    add_pair(cells, place, gradient, hessian)
