"""The histogram grower: trees for boosting, from binned columns and each row's derivatives."""

import ctypes
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.boosting.histograms.histogram import GROUP, NARROW_CELLS, Rows, new_chunk
from clearwood.boosting.histograms.search import FEATURE, ROOT_SUMS, Searcher, Shared
from clearwood.boosting.histograms.shards import RowNumbers, new_shards
from clearwood.boosting.histograms.splitting import SPLIT, Objective, Ordering
from clearwood.boosting.histograms.tree_kernel import BUD, Growth, Worker, grow_tree
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree, copied
from clearwood.errors import ClearwoodError
from clearwood.features.codes import BLOCK, BYTE_CODES, Codes, aligned_zeros
from clearwood.limits import MAX_HISTOGRAM_BYTES
from clearwood.runtime.kernel import Flags, Floats, Ints, Records
from clearwood.runtime.ranges import starts_of
from clearwood.runtime.team import Team

_ROWS_BY_SHARD = 10_000  # from this size on, a node is summed by rows rather than by features
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_PADDED = 16  # items in a thread's row of a shared array, so that no two share a cache line


class Penalties(NamedTuple):
    reg_lambda: float
    reg_alpha: float
    min_hessian: float
    min_rows: int
    category_smoothing: float


class Chance(NamedTuple):
    """The last fields of `Objective`, which change from tree to tree."""

    category_toll: float
    jitter: float
    n_in_tree: int
    n_in_node: int
    random_share: float
    seed: int


class HistogramGrower:
    """Rows that are held out do not shape the trees. They are only routed."""

    def __init__(
        self,
        dataset: Dataset,
        codes: Codes,
        is_held: Flags,
        growth: Growth,
        penalties: Penalties,
        directions: Ints,
        team: Team,
    ) -> None:
        n_rows, most = dataset.n_rows_in_all, codes.most_categories
        n_leaves = min(growth.max_leaves, n_rows)
        n_nodes, depth = 2 * n_leaves - 1, min(growth.max_depth, n_leaves)
        self._growth, self.penalties = growth._replace(max_leaves=n_leaves), penalties
        self._team, self._peers, self._n_rows = team, dataset.peers, n_rows
        self._failure: BaseException | None = None
        n_histograms = (n_leaves if growth.is_best_first else depth) + 1
        features, n_cells = _features(codes, directions)
        if 16 * n_cells * n_histograms > MAX_HISTOGRAM_BYTES:
            raise ClearwoodError(
                f"The histograms would pass the limit of {MAX_HISTOGRAM_BYTES >> 30} GiB. Lower "
                "max_leaf_nodes, max_depth or max_bins, or leave out columns."
            )
        wide_cells = features["first_cell"][codes.n_codes >= BYTE_CODES]
        leaves = np.empty(dataset.n_rows, np.uint32)
        self._table = Rows(codes.columns, codes.by_row, wide_cells, leaves)
        blocks = _groups(codes, 0, len(features))
        # With a few blocks for each thread, sharing out the features wastes nothing.
        by_shard = n_rows + 1 if team.size == 1 or len(blocks) >= 4 * team.size else _ROWS_BY_SHARD
        self._callback = _CALLBACK(self._exchange) if dataset.peers.size > 1 else None
        self._shared = Shared(
            team.barrier,
            new_shards(team.size, is_held, dataset.first_row, n_nodes),
            features,
            np.zeros(len(features), np.int64),
            codes.values,
            blocks,
            0 if self._callback else by_shard,
            aligned_zeros((team.size, 2 * n_cells), np.int64),
            np.empty((n_histograms, 2, n_cells), np.int64),
            np.zeros((team.size, _PADDED), np.int64),
            np.zeros((team.size, _PADDED), SPLIT),
            (self._callback and ctypes.cast(self._callback, ctypes.c_void_p).value) or 0,
        )
        self.stretches: list[tuple[int, int]] = self._shared.shards.stretches.tolist()
        n_lookups, firsts = min(n_leaves * most, n_rows * depth), _shares(codes, team.size)
        self._workers = [
            Worker(
                Searcher(
                    rank,
                    _groups(codes, firsts[rank], firsts[rank + 1]),
                    new_chunk(),
                    Ordering(*(np.empty(most + 1, kind) for kind in "qqqdqq")),
                ),
                Tree(
                    np.zeros(n_nodes, NODE),
                    np.zeros((n_nodes, 1)),
                    np.zeros(n_leaves, TEST),
                    np.zeros(n_lookups * (rank == 0), LOOKUP),
                ),
                np.zeros(n_nodes, BUD),
                np.zeros(n_nodes, SPLIT),
                np.empty(n_leaves, np.int64),
                np.empty(n_histograms, np.int64),
                np.empty(int(codes.n_codes.max()) + 1, np.uint8),
            )
            for rank in range(team.size)
        ]

    @property
    def leaves(self) -> RowNumbers:
        """Each row's leaf in the latest tree."""
        return self._table.leaves

    def grow(
        self,
        derivatives: Floats,
        peaks: Sequence[float],
        depth: int,
        ridge: float,
        turns: Ints | None,
        seed: int,
        chance: Chance,
    ) -> Tree:
        """`derivatives` has a gradient and a hessian for each row, and `peaks` bounds their
        sizes. `ridge` multiplies reg_lambda, `turns` are those of `Shared`, and the seed picks the
        rows. The nodes' weights are left for the caller."""
        objective, sizes = self._objective(peaks, ridge, chance), [(0, 0)] * self._team.size
        self._shared.turns[:] = 0 if turns is None else turns
        growth = self._growth._replace(max_depth=depth)

        def work(rank: int) -> None:
            arguments = self._table, derivatives, seed, self._shared, self._workers[rank]
            sizes[rank] = grow_tree(growth, objective, *arguments)

        self._team.run(work)
        if self._failure:
            raise self._failure
        (n_nodes, n_lookups), (nodes, values, tests, lookups) = sizes[0], self._workers[0].tree
        parts = nodes[:n_nodes], values[:n_nodes], tests[: n_nodes // 2], lookups[:n_lookups]
        return Tree(*(copied(part) for part in parts))

    def _exchange(self, which: int) -> None:
        """Called from inside the kernel, through which no exception can pass."""
        by_thread = self._shared.root_sums if which == ROOT_SUMS else self._shared.cells
        try:
            by_thread[0], by_thread[1:] = self._peers.sum(by_thread.sum(axis=0)), 0
        except BaseException as error:
            self._failure = error
            self._team.abandon()

    def _objective(self, peaks: Sequence[float], ridge: float, chance: Chance) -> Objective:
        """With the finest units, powers of two, in which no sum can overflow."""
        reg_lambda, reg_alpha, min_hessian, min_rows, smoothing = self.penalties
        row_bits = self._n_rows.bit_length() if min_rows > 1 else 0
        bits = 61 - self._n_rows.bit_length()
        gradient_unit = math.ldexp(1, max(math.frexp(peaks[0])[1] - bits, -1000))
        hessian_unit = math.ldexp(1, max(math.frexp(peaks[1])[1] - bits, -1000))
        return Objective(
            reg_lambda * ridge,
            reg_alpha,
            int(min(max(min_hessian * (1 - 1e-9) / hessian_unit, 1), 2**62)),
            min_rows * (min_rows > 1),
            row_bits,
            gradient_unit,
            hessian_unit,
            smoothing,
            *chance,
        )


def _features(codes: Codes, directions: Ints) -> tuple[Records, int]:
    """What the kernel needs to know of each feature, and the number of cells in a histogram."""
    is_wide = codes.n_codes >= BYTE_CODES
    n_narrow_cells = (int((~is_wide).sum()) + 1) * NARROW_CELLS
    wide_sizes = (codes.n_codes[is_wide] + 4) // 4 * 4
    features = np.zeros(len(is_wide), FEATURE)
    features["n_codes"], features["place"] = codes.n_codes, codes.places
    features["first_edge"], features["is_category"] = codes.first_values, codes.is_category
    features["direction"], features["first_cell"] = directions, codes.places * NARROW_CELLS
    features["first_cell"][is_wide] = n_narrow_cells + starts_of(wide_sizes)
    return features, n_narrow_cells + int(wide_sizes.sum())


def _narrow_before(codes: Codes) -> Ints:
    return np.append(0, np.cumsum(codes.n_codes < BYTE_CODES))


def _shares(codes: Codes, n_threads: int) -> list[int]:
    """Where each thread's features start, for about equal effort, and where the last's end."""
    efforts = codes.n_codes * np.where(codes.is_category, 4, 1) + BYTE_CODES
    before = np.append(0, np.cumsum(efforts))
    allowed = np.flatnonzero(_narrow_before(codes) % 2 == 0)
    wanted = np.arange(n_threads) * before[-1] / n_threads
    return [
        *(int(allowed[np.abs(before[allowed] - each).argmin()]) for each in wanted),
        len(efforts),
    ]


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
    groups["wide"], groups["n_wide"] = (
        bounds[:-1] - groups["narrow"],
        np.diff(bounds) - groups["n_narrow"],
    )
    return groups
