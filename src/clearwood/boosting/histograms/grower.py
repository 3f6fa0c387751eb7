"""The booster's tree learner: it grows trees from binned columns and each row's derivatives."""

import ctypes
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from clearwood.boosting.histograms.histogram import GROUP, NARROW_CELLS, BinnedRows, new_accumulator
from clearwood.boosting.histograms.search import (
    FEATURE,
    ROOT_SUMS,
    Growth,
    Sampling,
    Shared,
    Task,
    Worker,
)
from clearwood.boosting.histograms.shards import RowNumbers, new_shards
from clearwood.boosting.histograms.splitting import NODE_STATE, SPLIT, Objective, Ordering
from clearwood.boosting.histograms.tree_kernel import grow_tree
from clearwood.boosting.leaf_values import average_and_bound
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree, copied
from clearwood.errors import ClearwoodError
from clearwood.features.codes import BLOCK, BYTE_CODES, Codes, aligned_zeros
from clearwood.limits import MAX_HISTOGRAM_BYTES
from clearwood.runtime.kernel import Flags, Floats, Ints, Records, kernel, signed
from clearwood.runtime.ranges import starts_of
from clearwood.runtime.team import Team
from clearwood.trees.pruning.size import sum_over_leaves

_ROWS_BY_SHARD = 10_000  # From this size on, a node is summed by rows rather than by features.
_ROWS_WORTH_THREADS = 200_000  # when scores are updated
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_PADDED = 16  # items in a thread's row of a shared array, so that no two share a cache line


class HistogramGrower:
    """Call `grow`, and then the other public methods, which refer to the latest tree.

    Rows that are held out do not shape the trees. They are only routed and scored.
    """

    def __init__(
        self, dataset: Dataset, codes: Codes, is_held: Flags, growth: Growth, team: Team
    ) -> None:
        self._dataset = dataset
        self._is_held = is_held
        self._team = team
        self._weight = np.array(dataset.weight) if dataset.is_weighted else np.empty(0)
        self._failure: BaseException | None = None
        n_rows = dataset.n_rows_in_all
        self._weight_unit = _unit_for(dataset.heaviest, n_rows)
        n_leaves = min(growth.max_leaves, n_rows)
        depth = min(growth.max_depth, n_leaves)
        self._growth = growth._replace(max_leaves=n_leaves)
        n_histograms = (n_leaves if growth.is_best_first else depth) + 1
        features, n_cells = _features(codes)
        if 16 * n_cells * n_histograms > MAX_HISTOGRAM_BYTES:
            raise ClearwoodError(
                f"The histograms would pass the limit of {MAX_HISTOGRAM_BYTES >> 30} GiB. Lower "
                "max_leaf_nodes, max_depth or max_bins, or leave out columns."
            )
        wide_cells = features["first_cell"][codes.n_codes >= BYTE_CODES]
        leaves = np.empty(dataset.n_rows, np.uint32)
        self._table = BinnedRows(codes.columns, codes.by_row, wide_cells, np.empty(0), leaves)

        blocks = _groups(codes, 0, len(features))
        min_rows_by_shard, all_reduce = _ROWS_BY_SHARD, 0
        if dataset.peers.size > 1:
            self._callback = _CALLBACK(self._all_reduce)  # The address lives as long as this does.
            all_reduce = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
            min_rows_by_shard = 0
        elif team.size == 1 or len(blocks) >= 4 * team.size:
            # With a few blocks for each thread, sharing out the features wastes nothing.
            min_rows_by_shard = n_rows + 1
        self._shared = Shared(
            barrier=team.barrier,
            shards=new_shards(team.size, is_held, dataset.first_row, 2 * n_leaves - 1),
            features=features,
            edges=codes.values,
            blocks=blocks,
            min_rows_by_shard=min_rows_by_shard,
            cells=aligned_zeros((team.size, 2 * n_cells), np.int64),
            histograms=np.empty((n_histograms, 2, n_cells), np.int64),
            root_sums=np.zeros((team.size, _PADDED), np.int64),
            candidates=np.zeros((team.size, _PADDED), SPLIT),
            all_reduce=all_reduce,
        )
        n_lookups = min(n_leaves * codes.most_categories, n_rows * depth)
        self._workers = [
            self._new_worker(rank, groups, codes, n_lookups if rank == 0 else 0)
            for rank, groups in enumerate(_groups_by_thread(codes, team.size))
        ]

    def _new_worker(self, rank: int, groups: Records, codes: Codes, n_lookups: int) -> Worker:
        n_leaves = self._growth.max_leaves
        n_nodes = 2 * n_leaves - 1
        size = codes.most_categories + 1
        nodes, values = np.zeros(n_nodes, NODE), np.zeros((n_nodes, 1))
        return Worker(
            rank=rank,
            groups=groups,
            states=np.zeros(n_nodes, NODE_STATE),
            accumulator=new_accumulator(self._shared.cells[rank]),
            ordering=Ordering(np.empty(size), *np.empty((5, size), np.int64)),
            tree=Tree(nodes, values, np.zeros(n_leaves, TEST), np.zeros(n_lookups, LOOKUP)),
            splits=np.zeros(n_nodes, SPLIT),
            open_nodes=np.empty(n_leaves, np.int64),
            free_histograms=np.empty(len(self._shared.histograms), np.int64),
            branches=np.empty(int(codes.n_codes.max()) + 1, np.uint8),
        )

    def grow(
        self,
        derivatives: Floats,
        max_abs: Sequence[float],
        max_depth: int,
        objective: Objective,
        sampling: Sampling,
    ) -> Tree:
        """`derivatives` has each row's gradient and then its hessian, and `max_abs` bounds the
        sizes of the two. The nodes get their weights from `add_to_scores`."""
        table = self._table._replace(derivatives=derivatives)
        growth = self._growth._replace(max_depth=max_depth)
        objective = _with_units(objective, max_abs, self._dataset.n_rows_in_all)
        task = Task(table, growth, objective, sampling)
        sizes = {}

        def work(rank: int) -> None:
            sizes[rank] = grow_tree(task, self._shared, self._workers[rank])

        self._team.run(work)
        if self._failure:
            raise self._failure
        n_nodes, n_lookups = sizes[0]
        nodes, values, tests, lookups = self._workers[0].tree
        parts = nodes[:n_nodes], values[:n_nodes], tests[: n_nodes // 2], lookups[:n_lookups]
        return Tree(*(copied(part) for part in parts))

    def leaves_of(self, rows: Ints) -> Ints:
        return self._table.leaves[rows].astype(np.int64)

    def set_leaf_values(self, tree: Tree, values: Floats) -> None:
        """Give the leaves new values, as near to `values` as the monotone constraints allow."""
        self.add_to_scores(tree, 0.0, np.empty(0))  # Inner nodes' values need the weights.
        tree.values[:, 0] = values
        average_and_bound(tree, self._growth.directions, *np.empty((2, len(values))))

    def add_to_scores(self, tree: Tree, learning_rate: float, raw: Floats) -> None:
        """Add each row's leaf value, times the rate, to `raw`. The same pass weighs the nodes."""
        steps = tree.values[:, 0] * learning_rate
        leaf_weights = np.zeros((self._team.size, len(steps) + _PADDED), np.int64)
        bounds = self._shared.shards.bounds.tolist()

        def add(rank: int) -> None:
            own = slice(bounds[rank], bounds[rank + 1])
            rows = raw[own], self._table.leaves[own], self._is_held[own], self._weight[own]
            _add_steps(*rows, 1 / self._weight_unit, steps, leaf_weights[rank])

        self._team.run(add, in_turn=self._dataset.n_rows < _ROWS_WORTH_THREADS)
        in_units = self._dataset.peers.sum(leaf_weights.sum(axis=0))[: len(steps)]
        weights = in_units.astype(np.float64) * self._weight_unit
        sum_over_leaves(tree.nodes, weights)
        tree.nodes["weight"] = weights

    def _all_reduce(self, which: int) -> None:
        """This is called from inside the kernel, through which no exception can pass."""
        by_thread = self._shared.root_sums if which == ROOT_SUMS else self._shared.cells
        try:
            by_thread[0] = self._dataset.peers.sum(by_thread.sum(axis=0))
            by_thread[1:] = 0
        except BaseException as error:
            self._failure = error
            self._team.abandon()


@kernel
def _add_steps(
    raw: Floats,
    leaves: RowNumbers,
    is_held: Flags,
    weight: Floats,
    scale: float,
    steps: Floats,
    leaf_weights: Ints,
) -> None:
    """Weights times `scale` are summed as integers, and are all 1 if `weight` is empty."""
    for row in range(len(leaves)):
        if len(raw):
            raw[row] += steps[leaves[row]]
        units = signed(weight[row] * scale) + 1 if len(weight) else signed(scale)
        leaf_weights[leaves[row]] += units * (not is_held[row])


def _unit_for(max_abs: float, n_rows: int) -> float:
    """The finest power of two in multiples of which the rows' sum cannot overflow."""
    return math.ldexp(1, max(math.frexp(max_abs)[1] + n_rows.bit_length() - 61, -1000))


def _with_units(objective: Objective, max_abs: Sequence[float], n_rows: int) -> Objective:
    hessian_unit = _unit_for(max_abs[1], n_rows)
    counts_rows = objective.min_rows > 1
    return objective._replace(
        gradient_unit=_unit_for(max_abs[0], n_rows),
        hessian_unit=hessian_unit,
        min_hessian=int(min(max(objective.min_child_weight * (1 - 1e-9) / hessian_unit, 1), 2**62)),
        min_rows=objective.min_rows if counts_rows else 0,
        row_bits=n_rows.bit_length() if counts_rows else 0,
    )


def _features(codes: Codes) -> tuple[Records, int]:
    """What the kernel needs to know of each feature, and the number of cells in a histogram."""
    is_wide = codes.n_codes >= BYTE_CODES
    n_narrow_cells = (int((~is_wide).sum()) + 1) * NARROW_CELLS
    wide_sizes = (codes.n_codes[is_wide] + 4) // 4 * 4
    features = np.zeros(len(is_wide), FEATURE)
    features["n_codes"], features["place"] = codes.n_codes, codes.places
    features["first_edge"], features["is_category"] = codes.first_values, codes.is_category
    features["first_cell"] = codes.places * NARROW_CELLS
    features["first_cell"][is_wide] = n_narrow_cells + starts_of(wide_sizes)
    return features, n_narrow_cells + int(wide_sizes.sum())


def _narrow_before(codes: Codes) -> Ints:
    return np.append(0, np.cumsum(codes.n_codes < BYTE_CODES))


def _groups_by_thread(codes: Codes, n_threads: int) -> list[Records]:
    """Share out the features in runs that take about equal effort to search."""
    efforts = codes.n_codes * np.where(codes.is_category, 4, 1) + BYTE_CODES
    before = np.append(0, np.cumsum(efforts))
    allowed = np.flatnonzero(_narrow_before(codes) % 2 == 0)
    wanted = np.arange(n_threads) * before[-1] / n_threads
    firsts = [int(allowed[np.abs(before[allowed] - each).argmin()]) for each in wanted]
    return [_groups(codes, first, end) for first, end in pairwise([*firsts, len(efforts)])]


def _groups(codes: Codes, first: int, end: int) -> Records:
    """The features from `first` to `end`, cut wherever a block of narrow ones starts."""
    narrow = _narrow_before(codes)
    starts_block = np.flatnonzero(
        (narrow[:-1] % BLOCK == 0) & (np.diff(narrow) > 0) & (narrow[:-1] > 0)
    )
    bounds = np.array([first, *(each for each in starts_block if first < each < end), end])
    groups = np.zeros(len(bounds) - 1, GROUP)
    groups["first"], groups["end"] = bounds[:-1], bounds[1:]
    groups["narrow"], groups["n_narrow"] = narrow[bounds[:-1]], np.diff(narrow[bounds])
    groups["wide"] = bounds[:-1] - groups["narrow"]
    groups["n_wide"] = np.diff(bounds) - groups["n_narrow"]
    return groups
