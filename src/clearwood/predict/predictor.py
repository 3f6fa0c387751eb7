"""Predicting with a whole ensemble, in pieces of rows and on threads.

There are three ways to add up the trees, which give the same bits: plain routing, which needs no
preparation, and the layouts of `packed` and `bitsets`. A layout is built once the rows so far
would have paid for it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from clearwood.dataset.encoding.matrices import Encoded, count_rows
from clearwood.ensemble.ensemble import Ensemble, EnsembleKind, Link
from clearwood.ensemble.joined import TreeViews
from clearwood.ensemble.tree import copied
from clearwood.predict.bitsets import MOST_LEAVES, Bitsets, are_binary, as_bitsets
from clearwood.predict.links import linker
from clearwood.predict.packed import KEY_BITS, Packed, pack
from clearwood.predict.pieces import PieceReader, has_float32, snapped, tied_thresholds
from clearwood.predict.routing import ROWS_PER_CALL, Summands, add_routed
from clearwood.predict.row_sets import BLOCK
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.threads import map_on_threads, stop_if_abandoned, thread_count

# Adds the trees from a first up to a last, for columns of shape (tested features, rows), to sums.
Adder = Callable[[int, int, Floats, Floats], None]

# The share of the weight that marks a median. It is under a half so that rounding decides no tie.
HALF = 0.5 - 1e-12
_CELLS_PER_PIECE = 1 << 17
_LEAST_ROWS_PER_PIECE = 64
_VISITS_PER_CALL = 1 << 23  # of a row to a tree; kernels ignore Ctrl-C
_LEAST_VISITS_FOR_LAYOUT = 10_000  # Fewer would not pay for loading its kernels.

# Rough costs of each layout's steps, in nanoseconds. Only their ratios matter.
_WALKING_A_LEVEL = 0.8  # in a small tree
_MISSING_THE_CACHE = 4  # the more, at each level of a large one
_STOPPING = 50
_BINNING_A_VALUE = 2
_FINDING_A_LEAF = 0.3  # and adding its value
_COMBINING_SETS = 3.5  # for a whole block, for each split
_LAYING_OUT_A_SPLIT = 50
_LOOKUPS_PER_SPLIT = 4  # So many listed categories cost as much as a split.
_CACHED_LEVELS = 9
_PACKING_A_NODE = 15
_SLOWNESS_OF_PLAIN_ROUTING = 15


class Predictor:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._n_trees = len(ensemble.trees)
        self._is_median = ensemble.link is Link.MEDIAN
        # For a median, each tree has an output of its own.
        self._base = np.zeros(self._n_trees) if self._is_median else ensemble.base
        self._n_rows = 0  # so far
        self._n_rows_in_batches = 0  # so far, in those that would suit `bitsets`

    def raw(self, encoded: Encoded, n_jobs: int | None = None) -> Floats:
        """(rows, outputs), before the link."""
        return self._by_piece(encoded, n_jobs, self._raw_from_sums)

    def outputs(self, encoded: Encoded, n_jobs: int | None = None) -> Floats:
        """(rows, classes) of probabilities, or (rows, 1) of numbers."""
        return self._by_piece(encoded, n_jobs, self.outputs_from)

    def sums(self, encoded: Encoded, n_jobs: int | None = None) -> Floats:
        """What the trees add up to, for `outputs_from`."""
        return self._by_piece(encoded, n_jobs, lambda sums: sums)

    def outputs_from(self, sums: Floats) -> Floats:
        return self._linked(self._raw_from_sums(sums))

    def quantiles(self, encoded: Encoded, levels: Floats, n_jobs: int | None = None) -> Floats:
        """(rows, levels), over the samples in the leaves that each row reaches."""
        return self._sample_predictor._by_piece(
            encoded, n_jobs, lambda samples: np.quantile(samples, levels, axis=1).T
        )

    def staged(self, encoded: Encoded) -> Iterator[Floats]:
        """The outputs after each round. A forest's trees are averaged, not summed."""
        ensemble = self.ensemble
        is_average = ensemble.kind is EnsembleKind.FOREST
        sums = np.tile(self._base, (count_rows(encoded), 1))
        add = self._adder_in_order(len(sums))
        for first in range(0, self._n_trees, ensemble.trees_per_round):
            last = min(first + ensemble.trees_per_round, self._n_trees)
            for start in range(0, len(sums), self._piece_size):
                own = sums[start : start + self._piece_size]
                add(first, last, self._reader.read(encoded, start, start + len(own)), own)
            if self._is_median:
                yield weighted_median(sums[:, :last], ensemble.weights[:last])[:, None]
            else:
                yield self._linked(sums * (self._n_trees / last if is_average else 1))

    def add_routed(self, trees: Sequence[int], columns: Floats, sums: Floats) -> None:
        """Add some trees to `sums` by plain routing, for `columns` of shape (features, rows)."""
        summands = self._summands._replace(trees=self.ensemble.joined)
        add_routed(summands, np.array(trees, np.int64), columns, sums, summands.new_visits())

    def snap_to_thresholds(self, encoded: Encoded) -> Encoded:
        """Rows that take the same branches as these even once they are float64, as explanations
        need. A float32 that is a rounded threshold becomes that threshold."""
        return snapped(encoded, self._ties) if has_float32(encoded) and self._ties else encoded

    @cached_property
    def _linked(self) -> Callable[[Floats], Floats]:
        return linker(self.ensemble)

    def _raw_from_sums(self, sums: Floats) -> Floats:
        return weighted_median(sums, self.ensemble.weights)[:, None] if self._is_median else sums

    def _by_piece(
        self, encoded: Encoded, n_jobs: int | None, finish: Callable[[Floats], Floats]
    ) -> Floats:
        n_rows = count_rows(encoded)
        add = self._adder(n_rows)
        size = self._piece_size

        def result_from(start: int) -> Floats:
            stop = min(start + size, n_rows)
            columns = self._reader.read(encoded, start, stop)
            sums = self._base[None].repeat(stop - start, axis=0)
            n_trees = _VISITS_PER_CALL // max(stop - start, 1)
            for first in range(0, self._n_trees, n_trees):
                stop_if_abandoned()
                add(first, min(first + n_trees, self._n_trees), columns, sums)
            return finish(sums)

        if n_rows <= size:
            return result_from(0)
        starts = range(0, n_rows, size)
        n_threads = thread_count(n_jobs, n_rows * self._n_trees // 8)
        for start, part in zip(starts, map_on_threads(result_from, starts, n_threads), strict=True):
            if start == 0:
                results = np.empty((n_rows, part.shape[1]))
            results[start : start + size] = part
        return results

    # Choosing and building the layouts

    def _adder(self, n_rows: int) -> Adder:
        """The quickest way to add all the trees for so many rows."""
        if n_rows * self._n_trees >= _LEAST_VISITS_FOR_LAYOUT and self._n_trees > 1 and n_rows > 1:
            saving = self._saving_by_bitsets(min(n_rows, self._piece_size))
            self._n_rows_in_batches += n_rows if saving > 0 else 0
            is_paid = saving * self._n_rows_in_batches > _LAYING_OUT_A_SPLIT * self._n_splits
            if is_paid and self._bitsets:
                return self._bitsets.add_trees
        return self._adder_in_order(n_rows)

    def _adder_in_order(self, n_rows: int) -> Adder:
        """One that counts the trees as the ensemble does."""
        self._n_rows += n_rows
        return self._add_packed if self._n_rows > self._rows_that_pay_to_pack else self._add_plainly

    def _add_plainly(self, first: int, last: int, columns: Floats, sums: Floats) -> None:
        summands = self._summands
        add_routed(summands, np.arange(first, last), columns, sums, summands.new_visits())

    @cached_property
    def _add_packed(self) -> Adder:
        return partial(self._packed.add_trees, self._summands)

    @cached_property
    def _rows_that_pay_to_pack(self) -> float:
        saving = (_SLOWNESS_OF_PLAIN_ROUTING - 1) * self._cost_of_walking
        n_rows = _PACKING_A_NODE * len(self.ensemble.joined.nodes) / saving
        return max(n_rows, _LEAST_VISITS_FOR_LAYOUT / self._n_trees)

    def _saving_by_bitsets(self, n_rows: int) -> float:
        """For each row, against `packed`."""
        by_lane = _BINNING_A_VALUE * len(self._reader.features) + _FINDING_A_LEAF * self._n_trees
        by_block = _COMBINING_SETS * self._n_splits + BLOCK * by_lane
        return self._cost_of_walking + self._cost_of_stops - by_block * -(-n_rows // BLOCK) / n_rows

    @cached_property
    def _cost_of_walking(self) -> float:
        """For one row through all the trees."""
        levels = self._levels
        uncached = np.maximum(levels - _CACHED_LEVELS, 0)
        return float(_WALKING_A_LEVEL * levels.sum() + _MISSING_THE_CACHE * uncached.sum())

    @cached_property
    def _cost_of_stops(self) -> float:
        """For one row, at the splits on more categories than `packed` can ask about."""
        is_wide = self._n_labels[self._summands.trees.tests["feature"]] > KEY_BITS
        return float(_STOPPING * is_wide.sum() / max(len(is_wide), 1) * self._levels.sum())

    @cached_property
    def _levels(self) -> Floats:
        """Of a usual path through each tree, which is a fifth longer than in a balanced one."""
        return np.asarray(1.2 * np.log2(np.diff(self.ensemble.joined.node_starts) + 1))

    @property
    def _n_splits(self) -> int:
        joined = self.ensemble.joined
        return len(joined.tests) + len(joined.lookups) // _LOOKUPS_PER_SPLIT

    @cached_property
    def _reader(self) -> PieceReader:
        return PieceReader(self.ensemble.joined.tests, len(self.ensemble.schema.features))

    @cached_property
    def _piece_size(self) -> int:
        """Whole blocks, unless the rows are so wide that one block would take too much memory."""
        width = max(len(self._reader.features), len(self._base))
        affordable = _CELLS_PER_PIECE // width
        if affordable < BLOCK // 16:
            return _LEAST_ROWS_PER_PIECE
        return min(max(affordable // BLOCK, 1) * BLOCK, ROWS_PER_CALL)

    @cached_property
    def _summands(self) -> Summands:
        """With the features numbered as the reader gives them."""
        ensemble = self.ensemble
        trees = ensemble.joined
        if len(self._reader.features) < len(self._reader.places):
            trees = trees._replace(tests=copied(trees.tests))
            trees.tests["feature"] = self._reader.places[trees.tests["feature"]]
        most_nodes = int(np.diff(trees.node_starts).max())
        if self._is_median:
            return Summands(trees, np.ones(self._n_trees), np.arange(self._n_trees), most_nodes)
        return Summands(trees, ensemble.weights, ensemble.first_outputs, most_nodes)

    @cached_property
    def _n_labels(self) -> Ints:
        """Of each tested feature."""
        columns = self.ensemble.schema.features
        return np.array([len(columns[each].labels) for each in self._reader.features.tolist()])

    @cached_property
    def _packed(self) -> Packed:
        return pack(self._summands, self._n_labels)

    @cached_property
    def _bitsets(self) -> Bitsets | None:
        summands = self._summands
        if summands.most_nodes >= 2 * MOST_LEAVES or not are_binary(summands):
            return None
        return as_bitsets(summands, len(self._reader.features))

    @cached_property
    def _ties(self) -> dict[int, Floats]:
        return tied_thresholds(self.ensemble.joined.tests)

    @cached_property
    def _sample_predictor(self) -> "Predictor":
        samples = np.concatenate(self.ensemble.samples)[:, None]
        trees = TreeViews(self.ensemble.joined._replace(values=samples))
        return Predictor(replace(self.ensemble, trees=trees, link=Link.MEDIAN))


def weighted_median(values: Floats, weights: Floats) -> Floats:
    """For each row, the least value with at least half of the weight at or below it."""
    order = np.argsort(values, axis=1, kind="stable")
    below = np.cumsum(weights[order], axis=1)
    rows = np.arange(len(values))
    return np.asarray(values[rows, order[rows, (below >= below[:, -1:] * HALF).argmax(axis=1)]])
