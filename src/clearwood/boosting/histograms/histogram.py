"""Adding rows' gradients and hessians into histogram cells, which is most of boosting's time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.boosting.histograms.shards import AHEAD, RowNumbers
from clearwood.boosting.histograms.splitting import Objective
from clearwood.boosting.histograms.table import NARROW_CELLS, BinnedRows
from clearwood.features.codes import BLOCK, Bytes
from clearwood.runtime.kernel import Ints, signed, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import (
    add_pair,
    copy_eight_doubled,
    float_from_bits,
    prefetch,
    prefetch_far,
)

_CHUNK = 2048  # rows gathered at a time


class Accumulator(NamedTuple):
    """One thread's copy of a chunk of rows."""

    places: NDArray[np.uint16]  # twice each code, as (passes, rows, 8 features)
    pairs: Ints  # each row's gradient and hessian


def new_accumulator() -> Accumulator:
    size = _CHUNK + 3
    return Accumulator(np.zeros(BLOCK * size, np.uint16), np.empty(2 * size, np.int64))


@subkernel
def convert_to_units(objective: Objective, pairs: Ints) -> None:
    """From the bits of floats. A hessian becomes at least 1, so a sum of zero means no rows."""
    gradient_scale, hessian_scale = 1 / objective.gradient_unit, 1 / objective.hessian_unit
    # Where the lowest bits count rows, they are cleared by rounding up, so a row adds exactly 1.
    row_mask = (1 << objective.row_bits) - 1
    for row in range(len(pairs) >> 1):
        gradient = signed(float_from_bits(pairs[2 * row]) * gradient_scale)
        hessian = signed(float_from_bits(pairs[2 * row + 1]) * hessian_scale)
        pairs[2 * row], pairs[2 * row + 1] = gradient, ((hessian + row_mask) & ~row_mask) + 1


@subkernel
def add_rows(
    table: BinnedRows,
    pairs: Ints,
    slots: tuple[int, int],
    rows: RowNumbers,
    n_rows: int,
    scratch: Accumulator,
    cells: Ints,
) -> None:
    """Add the first `n_rows` rows to their cell of each feature in a group's run of `slots`.
    `cells` has a gradient and then a hessian for each, and starts with the first feature's."""
    first, end = slots
    if first >= table.n_narrow:
        for feature in table.features[first:end]:
            column = table.columns.wide[feature.place]
            own = cells[2 * (feature.first_cell - table.features[first].first_cell) :]
            for index in range(n_rows):
                prefetch(column, rows[index + AHEAD])
                row = signed(rows[index])
                place = 2 * signed(column[unsigned(row)])
                add_pair(own, place, pairs[unsigned(2 * row)], pairs[unsigned(2 * row + 1)])
        return
    by_row = table.by_row[first // BLOCK][first % BLOCK :]
    n_passes = (end - first + 7) >> 3
    for start in range(0, n_rows if n_passes else 0, _CHUNK):
        chunk, n = rows[start:], min(_CHUNK, n_rows - start)
        _gather(by_row, pairs, chunk, n, n_passes, scratch)
        # Each pass adds eight features, so that their cells stay in the fastest cache. It also
        # prefetches a part of the next chunk.
        n_next = min(_CHUNK, n_rows - start - n)
        for part in range(n_passes):
            own = cells[16 * part * NARROW_CELLS :]
            places = scratch.places[8 * part * _CHUNK :][: 8 * (n + 3)]
            coming = chunk[n + n_next * part // n_passes : n + n_next * (part + 1) // n_passes]
            _add_eight(places, scratch.pairs, end - first - 8 * part, own, coming, by_row, pairs)
    if (end - first) & 1:  # Features are added in twos, so clear the odd one's partner.
        clear(cells[2 * (end - first) * NARROW_CELLS :][: 2 * NARROW_CELLS])


@subkernel
def clear(cells: Ints) -> None:
    for index in range(len(cells)):
        cells[index] = 0


@subkernel
def _gather(
    by_row: Bytes, all_pairs: Ints, rows: RowNumbers, n: int, n_passes: int, out: Accumulator
) -> None:
    """Copy some rows' codes and derivatives into `out`."""
    places, pairs = out
    for index in range(n):
        row, ahead = signed(rows[index]), signed(rows[index + AHEAD])
        prefetch(all_pairs, 2 * ahead)
        prefetch(by_row, BLOCK * ahead)
        gradient, hessian = all_pairs[unsigned(2 * row)], all_pairs[unsigned(2 * row + 1)]
        pairs[2 * index], pairs[2 * index + 1] = gradient, hessian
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
    all_pairs: Ints,
) -> None:
    for four in range(len(places) >> 5):
        if four < len(coming):
            prefetch_far(by_row, BLOCK * signed(coming[four]))
            prefetch_far(all_pairs, 2 * signed(coming[four]))
        for index in range(4 * four, 4 * four + 4):
            gradient, hessian = pairs[2 * index], pairs[2 * index + 1]
            # Features come in twos. After an odd last one there are cells to spare.
            for feature in range(8):
                if feature & 6 < n_features:
                    place = 2 * feature * NARROW_CELLS + signed(places[8 * index + feature])
                    add_pair(cells, place, gradient, hessian)
