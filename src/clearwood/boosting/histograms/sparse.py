"""Searching the sparse features, at a cost that goes by their entries rather than their number.

Only entries are summed. The sums of a feature's usual bin are what remains of the node's. A node's
histogram is a list of its occupied cells, so it shrinks with the node.

A feature's cells come in three runs: the bins below the usual one, rising; those above it, falling;
and missing values. The running sum of either of the first two runs is then one side of a cut, so a
single pass over a list finds the few features that could beat the best split so far.
"""

from typing import Any

import numpy as np

from clearwood.boosting.histograms.shards import AHEAD, rows_in_bag
from clearwood.boosting.histograms.splitting import Objective, may_beat, may_split, score_to_beat
from clearwood.boosting.histograms.state import Shared, SparseSums, Task, Worker
from clearwood.boosting.histograms.table import BinnedRows, equal_runs
from clearwood.boosting.histograms.trials import may_try, try_histogram
from clearwood.features.codes import BYTE_CODES
from clearwood.runtime.kernel import Ints, Records, kernel, signed, subkernel, unsigned
from clearwood.runtime.llvm.intrinsics import add_pair, prefetch
from clearwood.runtime.ranges import starts_of

_BELOW, _ABOVE, _MISSING = range(3)
# A cell's key has its feature's slot, then two bits for its run, then its own number.
_RUN_SHIFT, _SLOT_SHIFT = 32, 34
_CELL_MASK = (1 << _RUN_SHIFT) - 1
# A row's cells are padded to a multiple of this, so that most rows take the same number of turns of
# a loop. Each padding place has a spare cell of its own.
_STRIDE = 4
_EFFORT_OF_A_CELL = 8  # against that of an entry


class SparseRows:
    """A run of sparse features, by row. Every booster of a fit may share it."""

    def __init__(self, table: BinnedRows, first: int, end: int, n_rows: int) -> None:
        features = table.features[first:end]
        n_codes, usual = features["n_codes"], features["usual_code"]
        owners = np.repeat(np.arange(len(features)), n_codes)
        cells = np.arange(len(owners))
        places = cells - starts_of(n_codes)[owners]
        runs = np.where(places == n_codes[owners] - 1, _MISSING, places >= usual[owners])
        self._keys = (first + owners) << _SLOT_SHIFT | runs << _RUN_SHIFT | cells

        counts = np.zeros(n_rows if len(features) else 0, np.int64)
        _count_by_row(table, features, counts)
        self._starts = np.append(0, np.cumsum(-(-counts // _STRIDE) * _STRIDE))
        spare = np.arange(_STRIDE, dtype=np.uint32) + np.uint32(len(cells))
        self._cells = np.tile(spare, self._starts[-1] // _STRIDE)
        _fill_by_row(table, features, self._starts.copy(), self._cells)

    @classmethod
    def by_thread(cls, table: BinnedRows, n_rows: int, n_threads: int) -> list["SparseRows"]:
        features = table.features[table.n_dense :]
        efforts = features["n_entries"] + _EFFORT_OF_A_CELL * features["n_codes"]
        runs = equal_runs(efforts, np.arange(len(efforts) + 1), n_threads)
        return [
            cls(table, table.n_dense + first, table.n_dense + end, n_rows) for first, end in runs
        ]

    def new_sums(self, n_lists: int, n_rows: int) -> SparseSums:
        n_cells = len(self._keys)
        return SparseSums(
            row_starts=self._starts,
            row_cells=self._cells,
            keys=self._keys,
            cells=np.zeros(2 * (n_cells + _STRIDE), np.int64),
            lists=np.empty((n_lists, 3 * n_cells + 3), np.int64),  # Few of its pages are touched.
            lengths=np.zeros(n_lists, np.int64),
            histogram=np.empty((2, BYTE_CODES), np.int64),
            column=np.zeros(n_rows, np.uint8),
        )


@kernel
def _count_by_row(table: BinnedRows, features: Records, counts: Ints) -> None:
    for feature in features:
        for row in table.entry_rows[feature.first_entry :][: feature.n_entries]:
            counts[row] += 1


@kernel
def _fill_by_row(table: BinnedRows, features: Records, free: Ints, cells: Any) -> None:
    for feature in features:
        for entry in range(feature.first_entry, feature.first_entry + feature.n_entries):
            row, code = table.entry_rows[entry], signed(table.entry_codes[entry])
            place = feature.n_codes - 1 if code == feature.n_codes else _mirrored(feature, code)
            cells[free[row]] = feature.first_cell - features[0].first_cell + place
            free[row] += 1


@subkernel
def _mirrored(feature: Any, code: int) -> int:
    """A known code's place among its feature's cells, and likewise the code at a place."""
    return (
        code if code < feature.usual_code else int(feature.usual_code + feature.n_codes - 1 - code)
    )


@subkernel
def search_sparse(
    task: Task, shared: Shared, worker: Worker, smaller: int, larger: int, candidates: Records
) -> None:
    """Improve the two siblings' candidates. `larger` has their parent's list, or is -1."""
    sparse, states = worker.sparse, worker.states
    for shard in range(len(shared.shards.rows)):
        rows, n_rows = rows_in_bag(shared.shards, shard, smaller, states[smaller].depth)
        _add_entries(sparse, task.pairs, rows, n_rows)
    if larger < 0:
        _list_root(sparse, states[smaller].histogram)
    else:
        _divide_list(sparse, states[smaller].histogram, states[larger].histogram)
    for sibling in range(2 if larger >= 0 else 1):
        node = states[larger if sibling else smaller]
        if may_split(task.objective, node.hessian):
            _search_list(task, shared, worker, node, candidates[sibling])


@subkernel
def _add_entries(sparse: SparseSums, pairs: Ints, rows: Any, n_rows: int) -> None:
    starts, row_cells = sparse.row_starts, sparse.row_cells
    for index in range(n_rows):
        row = signed(rows[index])
        prefetch(row_cells, starts[rows[index + AHEAD // 4]])
        gradient, hessian = pairs[unsigned(2 * row)], pairs[unsigned(2 * row + 1)]
        start, end = starts[unsigned(row)], starts[unsigned(row + 1)]
        while start < end:
            for place in range(_STRIDE):
                cell = signed(row_cells[unsigned(start + place)])
                add_pair(sparse.cells, 2 * cell, gradient, hessian)
            start += _STRIDE


@subkernel
def _move_cell(cells: Ints, key: int, out: Ints, end: int) -> tuple[int, int]:
    """Write a cell at a list's end, and clear it. Returns its sums."""
    at = 2 * (key & _CELL_MASK)
    gradient, hessian = cells[unsigned(at)], cells[unsigned(at + 1)]
    cells[unsigned(at)] = cells[unsigned(at + 1)] = 0
    _write(out, end, key, gradient, hessian)
    return gradient, hessian


@subkernel
def _write(out: Ints, at: int, key: int, gradient: int, hessian: int) -> None:
    out[unsigned(at)], out[unsigned(at + 1)], out[unsigned(at + 2)] = key, gradient, hessian


@subkernel
def _list_root(sparse: SparseSums, root: int) -> None:
    out = sparse.lists[root]
    end = 0
    for key in sparse.keys:
        end += 3 * (_move_cell(sparse.cells, key, out, end)[1] > 0)
    sparse.lengths[root] = end


@subkernel
def _divide_list(sparse: SparseSums, smaller: int, larger: int) -> None:
    """Each cell is written to both lists, and kept where it is occupied."""
    own, rest = sparse.lists[smaller], sparse.lists[larger]
    own_end = rest_end = 0
    for at in range(0, sparse.lengths[larger], 3):
        key = rest[unsigned(at)]
        gradient, hessian = _move_cell(sparse.cells, key, own, own_end)
        own_end += 3 * (hessian > 0)
        gradient, hessian = rest[unsigned(at + 1)] - gradient, rest[unsigned(at + 2)] - hessian
        _write(rest, rest_end, key, gradient, hessian)
        rest_end += 3 * (hessian > 0)
    sparse.lengths[smaller], sparse.lengths[larger] = own_end, rest_end


@subkernel
def _search_list(task: Task, shared: Shared, worker: Worker, node: Any, best: Any) -> None:
    sparse = worker.sparse
    cells = sparse.lists[node.histogram][: sparse.lengths[node.histogram]]
    start = 0
    while start < len(cells):
        to_beat = score_to_beat(node, -task.sampling.gain_noise, best)
        start = _next_promising(task.objective, cells, start, node, to_beat)
        if start == len(cells):
            return
        slot = cells[start] >> _SLOT_SHIFT
        end = start
        while start > 0 and cells[start - 3] >> _SLOT_SHIFT == slot:
            start -= 3
        while end < len(cells) and cells[end] >> _SLOT_SHIFT == slot:
            end += 3
        feature = shared.table.features[slot]
        if may_try(task, shared, worker, feature.number, node):
            first_cell = (
                feature.first_cell - shared.table.features[sparse.keys[0] >> _SLOT_SHIFT].first_cell
            )
            histogram = _expanded(cells[start:end], feature, first_cell, node, sparse.histogram)
            try_histogram(task, shared, worker, node, slot, histogram, best)
        start = end


@subkernel
def _next_promising(objective: Objective, cells: Ints, start: int, node: Any, score: float) -> int:
    """The first cell from `start` on that holds missing values, or whose cut may beat `score`."""
    gradient = hessian = 0
    run = -1
    for at in range(start, len(cells), 3):
        previous, run = run, cells[unsigned(at)] >> _RUN_SHIFT
        gradient = (gradient & -(run == previous)) + cells[unsigned(at + 1)]
        hessian = (hessian & -(run == previous)) + cells[unsigned(at + 2)]
        if may_beat(objective, gradient, hessian, node, score) | (run & 3 == _MISSING):
            return at
    return len(cells)


@subkernel
def _expanded(
    cells: Ints, feature: Any, first_cell: int, node: Any, out: Ints
) -> tuple[Ints, Ints]:
    """A feature's cumulative histogram, from its part of a node's list."""
    gradients, hessians = out[0][: feature.n_codes], out[1][: feature.n_codes]
    for code in range(len(hessians)):
        gradients[code] = hessians[code] = 0
    gradient, hessian = node.gradient, node.hessian
    for at in range(0, len(cells), 3):
        gradient, hessian = gradient - cells[at + 1], hessian - cells[at + 2]
        if cells[at] >> _RUN_SHIFT & 3 != _MISSING:
            code = _mirrored(feature, (cells[at] & _CELL_MASK) - first_cell)
            gradients[code], hessians[code] = cells[at + 1], cells[at + 2]
    gradients[feature.usual_code], hessians[feature.usual_code] = gradient, hessian
    gradient = hessian = 0
    for code in range(len(hessians)):
        gradients[code] = gradient = gradient + gradients[code]
        hessians[code] = hessian = hessian + hessians[code]
    return gradients, hessians
