"""Trying one random cut of each narrow number, straight from a node's rows.

One cut needs no histogram, whose bins would cost more than a small node's rows. Two passes over the
rows serve many features at once: one finds each feature's range, and one sums the rows that lie
below its cut. The sums are those that a histogram would give, so the tree is the same.
"""

from typing import Any

from clearwood.boosting.histograms.shards import rows_in_bag
from clearwood.boosting.histograms.splitting import random_cut, try_cut
from clearwood.boosting.histograms.state import Shared, Task, Worker
from clearwood.boosting.histograms.trials import cut_draw, may_try, trial_of
from clearwood.features.codes import BLOCK, BLOCK_BITS, Bytes
from clearwood.runtime.kernel import Ints, subkernel
from clearwood.runtime.llvm.row_lanes import LANES, add_where_at_most, widen_ranges

# Where each array starts in `Worker.lanes`. The first three are those of `widen_ranges`.
_LOWEST, _HIGHEST, _HAS_MISSING, _CUTS = range(0, 4 * LANES, LANES)


@subkernel
def try_random_cuts(
    task: Task, shared: Shared, worker: Worker, index: int, slots: tuple[int, int], best: Any
) -> None:
    """Improve `best` for the node at `index`, by a run of features that lie in one block."""
    table, shards = shared.table, shared.shards
    node, lanes = worker.states[index], worker.lanes
    left, known = worker.lane_sums, worker.lane_sums[2 * LANES :]
    for first in range(slots[0], slots[1], LANES):
        features = table.features[first : min(first + LANES, slots[1])]
        codes = table.by_row[first >> BLOCK_BITS][first % BLOCK :]
        for lane in range(LANES):
            lanes[_LOWEST + lane] = 255
            lanes[_HIGHEST + lane] = lanes[_HAS_MISSING + lane] = 0
        for shard in range(len(shards.rows)):
            rows, n_rows = rows_in_bag(shards, shard, index, node.depth)
            widen_ranges(lanes, codes, BLOCK, rows, n_rows, table.missing_codes[first:])

        any_missing = 0
        for lane in range(len(features)):
            lanes[_CUTS + lane] = random_cut(
                cut_draw(node, features[lane]),
                lanes[_LOWEST + lane],
                lanes[_HIGHEST + lane],
                lanes[_HAS_MISSING + lane],
            )
            any_missing |= lanes[_HAS_MISSING + lane]
        _sum_up_to(task, shared, index, node.depth, codes, lanes[_CUTS:], left)
        if any_missing:
            _sum_up_to(task, shared, index, node.depth, codes, lanes[_HIGHEST:], known)

        for lane in range(len(features)):
            feature = features[lane]
            if not may_try(task, shared, worker, feature.number, node):
                continue
            if lanes[_LOWEST + lane] == feature.n_codes:  # Every value is missing.
                continue
            trial = trial_of(task, shared, node, first + lane, 0.0)
            below = left[lane], left[LANES + lane]
            all_known = (
                (known[lane], known[LANES + lane]) if any_missing else (node.gradient, node.hessian)
            )
            cuts = lanes[_CUTS + lane] + 0, feature.n_codes - 1
            for missing_left in range(1 + lanes[_HAS_MISSING + lane]):
                try_cut(task.objective, trial, cuts, below, all_known, missing_left, node, best)


@subkernel
def _sum_up_to(
    task: Task, shared: Shared, index: int, depth: int, codes: Bytes, bounds: Bytes, sums: Ints
) -> None:
    for lane in range(2 * LANES):
        sums[lane] = 0
    for shard in range(len(shared.shards.rows)):
        rows, n_rows = rows_in_bag(shared.shards, shard, index, depth)
        add_where_at_most(sums, codes, BLOCK, rows, n_rows, bounds, task.pairs)
