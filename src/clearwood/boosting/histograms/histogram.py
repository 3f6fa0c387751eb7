"""Adding rows' gradients and hessians into histogram cells, which is most of boosting's time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.histograms.shards import AHEAD, RowNumbers
from clearwood.boosting.histograms.splitting import Objective
from clearwood.features.codes import BLOCK, BYTE_CODES, Bytes, Columns
from clearwood.runtime.intrinsics import add_pair, copy_eight_doubled, prefetch, prefetch_far
from clearwood.runtime.kernel import Floats, Ints, record, signed, subkernel

# A feature is narrow if its codes fit in a byte. Spare cells keep such features from sharing the
# same sets of the processor's cache.
NARROW_CELLS = BYTE_CODES + 4
# A group is the features from `first` to `end`, which are summed together. `narrow` and `wide` are
# its first places among the features of each kind. The narrow ones lie in one block, from an even
# place on.
GROUP = record(first="i8", end="i8", narrow="i8", n_narrow="i8", wide="i8", n_wide="i8")
_CHUNK = 2048  # rows gathered at a time


class BinnedRows(NamedTuple):
    columns: Columns
    by_row: Bytes  # the narrow codes, as (blocks, rows * BLOCK)
    wide_cells: Ints  # where each wide feature's cells start
    derivatives: Floats  # each row's gradient and then its hessian
    leaves: RowNumbers  # the result: each row's leaf


class Accumulator(NamedTuple):
    """One thread's sums, and its copy of a chunk of rows."""

    cells: Ints  # each cell's gradient and then its hessian
    places: NDArray[np.uint16]  # twice each code, as (passes, rows, 8 features)
    pairs: Ints  # each row's gradient and hessian, in units


def new_accumulator(cells: Ints) -> Accumulator:
    size = _CHUNK + 3
    return Accumulator(cells, np.zeros(BLOCK * size, np.uint16), np.empty(2 * size, np.int64))


@subkernel
def add_rows(
    table: BinnedRows,
    objective: Objective,
    group: Any,
    rows: RowNumbers,
    n_rows: int,
    out: Accumulator,
    first_narrow: int,
) -> None:
    """Add the first `n_rows` rows to their cell of each of a group's features. The group's narrow
    features take the cells of those from `first_narrow` on."""
    block = min(group.narrow // BLOCK, len(table.by_row) - 1)
    by_row = table.by_row[block][group.narrow % BLOCK :]
    n_passes = (group.n_narrow + 7) >> 3
    for start in range(0, n_rows, _CHUNK):
        chunk, n = rows[start:], min(_CHUNK, n_rows - start)
        _gather(by_row, table.derivatives, objective, chunk, n, n_passes, out)
        # Each pass adds eight features, so that their cells stay in the fastest cache. It also
        # prefetches a part of the next chunk.
        n_next = min(_CHUNK, n_rows - start - n)
        for part in range(n_passes):
            cells = out.cells[2 * (first_narrow + 8 * part) * NARROW_CELLS :]
            places = out.places[8 * part * _CHUNK :][: 8 * (n + 3)]
            coming = chunk[n + n_next * part // n_passes : n + n_next * (part + 1) // n_passes]
            n_features = group.n_narrow - 8 * part
            _add_eight(places, out.pairs, n_features, cells, coming, by_row, table.derivatives)
        for feature in range(group.wide, group.wide + group.n_wide):
            column = table.columns.wide[feature]
            cells = out.cells[2 * table.wide_cells[feature] :]
            for index in range(n):
                prefetch(column, chunk[index + AHEAD])
                place = 2 * signed(column[chunk[index]])
                add_pair(cells, place, out.pairs[2 * index], out.pairs[2 * index + 1])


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
    out: Accumulator,
) -> None:
    """Copy some rows' codes and derivatives into `out`, the latter as integers."""
    _, places, pairs = out
    for index in range(n):
        row, ahead = signed(rows[index]), signed(rows[index + AHEAD])
        prefetch(derivatives, 2 * ahead)
        prefetch(by_row, BLOCK * ahead)
        pairs[2 * index], pairs[2 * index + 1] = in_units(objective, derivatives, row)
        for part in range(BLOCK >> 3):
            if part & 2 < n_passes:  # Passes come in twos.
                copy_eight_doubled(
                    places, 8 * (part * _CHUNK + index), by_row, BLOCK * row + 8 * part
                )
    for index in range(2 * n, 2 * n + 6):  # Rows are added in fours, so pad with zeros.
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
