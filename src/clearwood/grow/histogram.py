"""The histogram grower: trees for boosting, from binned columns and each row's derivatives."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearwood.data.codes import BYTE_CODES, Codes
from clearwood.errors import ClearwoodError
from clearwood.grow.histogram_steps import BUD, FEATURE, Growth, Shared, Worker, grow_tree
from clearwood.grow.shards import NARROW_CELLS, RowNumbers, aligned_zeros, new_shard, rows_of
from clearwood.runtime.kernel import Flags, Floats, Ints
from clearwood.runtime.team import Team
from clearwood.split.newton import SPLIT, Objective, Ordering
from clearwood.tree.structure import LOOKUP, NODE, TEST, Tree, copied, starts_of

MAX_HISTOGRAM_BYTES = 8 * 2**30
_PADDED = 16  # items in a thread's row of a shared array, so that no two share a cache line


class Penalties(NamedTuple):
    reg_lambda: float
    reg_alpha: float
    min_hessian: float
    min_rows: int
    category_smoothing: float


class HistogramGrower:
    """The codes' first `n_training` rows shape the trees. The rest are only routed."""

    def __init__(
        self,
        codes: Codes,
        n_training: int,
        growth: Growth,
        penalties: Penalties,
        directions: Ints,
        team: Team,
    ) -> None:
        n_leaves = min(growth.max_leaves, 2 ** min(growth.max_depth, 62), n_training)
        self._growth, self.penalties = growth._replace(max_leaves=n_leaves), penalties
        self._team, self._n_training, self._table = team, n_training, rows_of(codes)
        depth = min(growth.max_depth, n_leaves)
        n_histograms = (n_leaves if growth.is_best_first else depth) + 1
        self._shared = _shared(codes, directions, n_histograms, team)

        # Searching costs about the same for each bin, and more for each category.
        effort = np.cumsum(codes.n_codes * np.where(codes.is_category, 10, 1) + 16)
        firsts = effort.searchsorted(np.arange(team.size + 1) * effort[-1] / team.size, "right")
        n_nodes, most = 2 * n_leaves - 1, codes.most_categories
        n_lookups = min(n_leaves * most, n_training * depth)
        self._workers = [
            Worker(
                rank,
                (int(firsts[rank]), int(firsts[rank + 1]) if rank + 1 < team.size else len(effort)),
                new_shard(rank, team.size, n_training, len(self.leaves), n_nodes),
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
                Ordering(*(np.empty(most, kind) for kind in "qqqdqq")),
            )
            for rank in range(team.size)
        ]
        self.shards = [worker.shard for worker in self._workers]

    @property
    def leaves(self) -> RowNumbers:
        """Each row's leaf in the latest tree."""
        return self._table.leaves

    def grow(
        self, derivatives: Floats, peaks: Sequence[float], is_sampled: Flags | None, seed: int
    ) -> Tree:
        """`derivatives` has a gradient and a hessian for each training row, and `peaks` bounds
        their sizes. The seed picks the rows. The nodes' weights are left for the caller."""
        objective, sizes = self._objective(*peaks), [(0, 0)] * self._team.size
        self._shared.is_sampled[:] = True if is_sampled is None else is_sampled

        def work(rank: int) -> None:
            arguments = self._table, derivatives, seed, self._shared, self._workers[rank]
            sizes[rank] = grow_tree(self._growth, objective, *arguments)

        self._team.run(work)
        (n_nodes, n_lookups), (nodes, values, tests, lookups) = sizes[0], self._workers[0].tree
        parts = nodes[:n_nodes], values[:n_nodes], tests[: n_nodes // 2], lookups[:n_lookups]
        return Tree(*(copied(part) for part in parts))

    def _objective(self, gradient_peak: float, hessian_peak: float) -> Objective:
        """With the finest units, powers of two, in which no sum can overflow."""
        reg_lambda, reg_alpha, min_hessian, min_rows, smoothing = self.penalties
        row_bits = self._n_training.bit_length() if min_rows > 1 else 0
        bits = 61 - self._n_training.bit_length()
        gradient_unit = math.ldexp(1, max(math.frexp(gradient_peak)[1] - bits, -1000))
        hessian_unit = math.ldexp(1, max(math.frexp(hessian_peak)[1] - bits + row_bits, -1000))
        return Objective(
            reg_lambda,
            reg_alpha,
            max(min_hessian * (1 - 1e-9), hessian_unit),
            min_rows * (min_rows > 1),
            row_bits,
            gradient_unit,
            hessian_unit,
            smoothing,
        )


def _shared(codes: Codes, directions: Ints, n_histograms: int, team: Team) -> Shared:
    is_wide = codes.n_codes >= BYTE_CODES
    n_narrow_cells = (len(codes.columns.narrow) + 1) * NARROW_CELLS
    wide_sizes = (codes.n_codes[is_wide] + 4) // 4 * 4
    n_cells = n_narrow_cells + int(wide_sizes.sum())
    if 16 * n_cells * n_histograms > MAX_HISTOGRAM_BYTES:
        raise ClearwoodError(
            f"The histograms would pass the limit of {MAX_HISTOGRAM_BYTES >> 30} GiB. Lower "
            "max_leaf_nodes, max_depth or max_bins, or leave out columns."
        )
    features = np.zeros(len(is_wide), FEATURE)
    features["n_codes"], features["place"] = codes.n_codes, codes.places
    features["first_edge"], features["is_category"] = codes.first_values, codes.is_category
    features["direction"], features["first_cell"] = directions, codes.places * NARROW_CELLS
    features["first_cell"][is_wide] = wide_cells = n_narrow_cells + starts_of(wide_sizes)
    return Shared(
        team.barrier,
        features,
        np.ones(len(features), np.bool_),
        codes.values,
        wide_cells,
        aligned_zeros((team.size, 2 * n_cells)),
        np.empty((n_histograms, 2, n_cells), np.int64),
        np.zeros((team.size, _PADDED), np.int64),
        np.zeros((team.size, _PADDED), SPLIT),
    )
