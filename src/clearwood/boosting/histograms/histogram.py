"""Adding rows' gradients and hessians into histogram cells, which is most of boosting's time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.histograms.shards import AHEAD, RowNumbers
from clearwood.boosting.histograms.splitting import Objective
from clearwood.features.codes import BLOCK, BYTE_CODES, Bytes, Columns
from clearwood.runtime.intrinsics import add_pair, copy_eight_doubled, prefetch, prefetch_far
from clearwood.runtime.kernel import Floats, Ints, record, signed, subkernel

# A narrow feature's cells. The few spare ones keep features out of each other's cache sets.
NARROW_CELLS = BYTE_CODES + 4
# Features that are summed together. The narrow ones lie in one block and start at an even place.
GROUP = record(first="i8", end="i8", narrow="i8", n_narrow="i8", wide="i8", n_wide="i8")
_CHUNK = 2048  # rows gathered at a time


class Rows(NamedTuple):
    columns: Columns
    by_row: Bytes  # (blocks, rows * BLOCK)
    wide_cells: Ints  # where each wide feature's cells start
    leaves: RowNumbers  # the result: each row's leaf


class Chunk(NamedTuple):
    places: NDArray[np.uint16]  # twice each code, for eight features of all rows at a time
    pairs: Ints  # gradient and hessian


def new_chunk() -> Chunk:
    return Chunk(np.zeros(BLOCK * (_CHUNK + 3), np.uint16), np.empty(2 * (_CHUNK + 3), np.int64))


@subkernel
def add_rows(
    table: Rows,
    derivatives: Floats,
    objective: Objective,
    group: Any,
    rows: RowNumbers,
    n_rows: int,
    chunk: Chunk,
    cells: Ints,
    first_narrow: int,
) -> None:
    """Add the first `n_rows` rows to their cell of each of a group's features. `derivatives` and
    `cells` hold gradient and hessian side by side. The group's narrow features take the cells of
    those from `first_narrow` on."""
    block = min(group.narrow // BLOCK, len(table.by_row) - 1)
    by_row, n_passes = table.by_row[block][group.narrow % BLOCK :], (group.n_narrow + 7) >> 3
    for start in range(0, n_rows, _CHUNK):
        some, n = rows[start:], min(_CHUNK, n_rows - start)
        _gather(by_row, derivatives, objective, some, n, n_passes, chunk)
        # Eight features at a time, so that their cells stay in the fastest cache. Meanwhile the
        # next chunk is fetched from memory, a part in each pass.
        n_next = min(_CHUNK, n_rows - start - n)
        for turn in range(n_passes):
            own = cells[2 * (first_narrow + 8 * turn) * NARROW_CELLS :]
            places = chunk.places[8 * turn * _CHUNK :][: 8 * (n + 3)]
            coming = some[n + n_next * turn // n_passes : n + n_next * (turn + 1) // n_passes]
            _add_eight(
                places, chunk.pairs, group.n_narrow - 8 * turn, own, coming, by_row, derivatives
            )
        for feature in range(group.wide, group.wide + group.n_wide):
            column, own = table.columns.wide[feature], cells[2 * table.wide_cells[feature] :]
            for index in range(n):
                prefetch(column, some[index + AHEAD])
                place = 2 * signed(column[some[index]])
                add_pair(own, place, chunk.pairs[2 * index], chunk.pairs[2 * index + 1])


@subkernel
def in_units(objective: Objective, derivatives: Floats, row: int) -> tuple[int, int]:
    """A row's gradient and hessian. The latter is at least 1, so a sum of zero means no rows."""
    gradient = signed(derivatives[2 * row] * (1 / objective.gradient_unit))
    hessian = signed(derivatives[2 * row + 1] * (1 / objective.hessian_unit))
    # Where the lowest bits count rows, they are cleared by rounding up, so a row adds exactly 1.
    row_mask = (1 << objective.row_bits) - 1
    return gradient, ((hessian + row_mask) & ~row_mask) + 1


@subkernel
def _gather(
    by_row: Bytes,
    derivatives: Floats,
    objective: Objective,
    rows: RowNumbers,
    n: int,
    n_passes: int,
    chunk: Chunk,
) -> None:
    """Copy some rows' codes and derivatives into the chunk, the latter as integers."""
    places, pairs = chunk
    for index in range(n):
        row, ahead = signed(rows[index]), signed(rows[index + AHEAD])
        prefetch(derivatives, 2 * ahead)
        prefetch(by_row, BLOCK * ahead)
        pairs[2 * index], pairs[2 * index + 1] = in_units(objective, derivatives, row)
        for turn in range(BLOCK >> 3):
            if turn & 2 < n_passes:
                copy_eight_doubled(
                    places, 8 * (turn * _CHUNK + index), by_row, BLOCK * row + 8 * turn
                )
    for index in range(2 * n, 2 * n + 6):  # rows are added in fours, so pad with nothing
        pairs[index] = 0


@subkernel
def _add_eight(
    places: NDArray[np.uint16],
    pairs: Ints,
    n_features: int,
    cells: Ints,
    coming: RowNumbers,
    by_row: Bytes,
    derivatives: Floats,
) -> None:
    for four in range(len(places) >> 5):
        if four < len(coming):
            prefetch_far(by_row, BLOCK * signed(coming[four]))
            prefetch_far(derivatives, 2 * signed(coming[four]))
        for index in range(4 * four, 4 * four + 4):
            gradient, hessian = pairs[2 * index], pairs[2 * index + 1]
            # Features come in twos. After an odd last one there are cells to spare.
            for feature in range(8):
                if feature & 6 < n_features:
                    place = 2 * feature * NARROW_CELLS + signed(places[8 * index + feature])
                    add_pair(cells, place, gradient, hessian)
