"""Predicting with a whole ensemble, in pieces of rows and on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from clearwood.ensemble.ensemble import Ensemble, EnsembleKind, Link
from clearwood.predict.links import link_code, linked
from clearwood.predict.packed import BLOCK, Packed, pack, predict_row, tested_features
from clearwood.predict.routing import ROWS_PER_CALL, add_tree, new_visits
from clearwood.predict.vectorised import BinnedTrees, bin_trees
from clearwood.runtime.intrinsics import BYTE_LANES
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.threads import map_on_threads, stop_if_abandoned, thread_count
from clearwood.table.column import Kind
from clearwood.table.float32 import least_meant, singles_of
from clearwood.table.sparse import SparseColumn

# Encoded rows: an array of shape (rows, features), or a column for each feature.
Encoded = Floats | Sequence[Any]

# The share of the weight that marks a median. It is under a half so that rounding decides no tie.
HALF = 0.5 - 1e-12
_CELLS_PER_PIECE = 1 << 18
# Trees are taken in groups with about this many nodes, which stay in the cache for a whole piece.
_NODES_PER_GROUP = 1 << 15
_BINNED_TREES_PER_CALL = 2000


class Predictor:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._is_median = ensemble.link is Link.MEDIAN
        self._weights = np.ones(len(ensemble.trees)) if self._is_median else ensemble.weights
        # For a median, each tree has an output of its own.
        self._base = np.zeros(len(ensemble.trees)) if self._is_median else ensemble.base

    @cached_property
    def _first_outputs(self) -> Ints:
        ensemble = self.ensemble
        return np.arange(len(ensemble.trees)) if self._is_median else ensemble.first_outputs

    @cached_property
    def _packed(self) -> Packed | None:
        """The trees up to the first that is not binary. A single tree is not worth packing, or
        the wait for another kernel to compile."""
        return self._pack() if self.ensemble.trees[1:] else None

    def _pack(self) -> Packed | None:
        return pack(self.ensemble, self._weights, self._first_outputs)

    @cached_property
    def _binned(self) -> BinnedTrees | None:
        return bin_trees(self._packed) if self._packed else None

    @cached_property
    def _group_starts(self) -> list[int]:
        n_nodes = np.cumsum([len(tree.nodes) for tree in self.ensemble.trees])
        return [0, *(np.flatnonzero(np.diff(n_nodes // _NODES_PER_GROUP)) + 1).tolist()]

    @cached_property
    def _ties(self) -> dict[int, Floats]:
        return _tied_thresholds(self.ensemble)

    def snap_to_thresholds(self, encoded: Encoded) -> Encoded:
        """The rows, with each float32 that is a rounded threshold replaced by that threshold.

        The float32 nearest 0.1 is 0.10000000149, so it would fail the test `value <= 0.1`.
        """
        arrays = [encoded] if isinstance(encoded, np.ndarray) else encoded
        if not (any(map(_is_float32, arrays)) and self._ties):
            return encoded
        columns = list(encoded.T if isinstance(encoded, np.ndarray) else encoded)
        for feature, thresholds in self._ties.items():
            if _is_float32(columns[feature]):
                columns[feature] = _snapped(columns[feature], thresholds)
        return columns

    def raw(self, encoded: Encoded, n_jobs: int | None = None) -> Floats:
        """(rows, outputs), before the link."""
        return self._by_piece(encoded, n_jobs, len(self.ensemble.base), self._raw_from_sums)

    def outputs(self, encoded: Encoded, n_jobs: int | None = None) -> Floats:
        """(rows, classes) of probabilities, or (rows, 1) of numbers."""
        return self._by_piece(encoded, n_jobs, self.ensemble.schema.n_outputs, self.outputs_from)

    def sums(self, encoded: Encoded, n_jobs: int | None = None) -> Floats:
        """What the trees add up to, for `outputs_from`."""
        return self._by_piece(encoded, n_jobs, len(self._base), lambda sums: sums)

    def quantiles(self, encoded: Encoded, levels: Floats, n_jobs: int | None = None) -> Floats:
        """(rows, levels), over the samples in the leaves that each row reaches."""
        return self._sample_predictor._by_piece(
            encoded, n_jobs, len(levels), lambda samples: np.quantile(samples, levels, axis=1).T
        )

    @cached_property
    def _sample_predictor(self) -> "Predictor":
        pairs = zip(self.ensemble.trees, self.ensemble.samples, strict=True)
        trees = tuple(tree._replace(values=samples[:, None]) for tree, samples in pairs)
        return Predictor(replace(self.ensemble, trees=trees, link=Link.MEDIAN))

    def staged(self, encoded: Encoded) -> Iterator[Floats]:
        """The outputs after each round. A forest's trees are averaged, not summed."""
        ensemble = self.ensemble
        is_average = ensemble.kind is EnsembleKind.FOREST
        sums = np.tile(self._base, (_n_rows(encoded), 1))
        n_trees = len(ensemble.trees)
        for first in range(0, n_trees, ensemble.trees_per_round):
            last = min(first + ensemble.trees_per_round, n_trees)
            for piece in self._pieces(encoded):
                self._add(encoded, piece, sums[piece], first, last)
            if self._is_median:
                yield weighted_median(sums[:, :last], ensemble.weights[:last])[:, None]
            else:
                yield linked(ensemble, sums * (n_trees / last if is_average else 1))

    def _raw_from_sums(self, sums: Floats) -> Floats:
        return weighted_median(sums, self.ensemble.weights)[:, None] if self._is_median else sums

    def outputs_from(self, sums: Floats) -> Floats:
        return linked(self.ensemble, self._raw_from_sums(sums))

    def _pieces(self, encoded: Encoded) -> list[slice]:
        width = max(len(self.ensemble.schema.features), len(self._base))
        affordable = _CELLS_PER_PIECE // width // BYTE_LANES * BYTE_LANES
        size = min(ROWS_PER_CALL, max(4 * BLOCK, affordable))
        return [slice(start, start + size) for start in range(0, _n_rows(encoded), size)]

    def _by_piece(
        self, encoded: Encoded, n_jobs: int | None, width: int, finish: Callable[[Floats], Floats]
    ) -> Floats:
        encoded = self.snap_to_thresholds(encoded)
        results = np.empty((_n_rows(encoded), width))
        n_trees = len(self.ensemble.trees)

        def fill(piece: slice) -> None:
            sums = np.tile(self._base, (len(results[piece]), 1))
            self._add(encoded, piece, sums, 0, n_trees)
            results[piece] = finish(sums)

        n_threads = thread_count(n_jobs, len(results) * n_trees // 8)
        if n_threads > 1:
            _ = self._binned  # Build the layouts here, or each thread would.
        list(map_on_threads(fill, self._pieces(encoded), n_threads))
        return results

    def _add(self, encoded: Encoded, piece: slice, sums: Floats, first: int, last: int) -> None:
        packed = self._packed
        n_packed = len(packed.trees) if packed else 0
        rows = self._rows(encoded, piece, len(sums))
        if packed and first < n_packed:
            end = min(last, n_packed)
            binned = self._binned if len(rows) >= BYTE_LANES else None
            starts = range(first, end, _BINNED_TREES_PER_CALL) if binned else self._group_starts
            bounds = [first, *(each for each in starts if first < each < end), end]
            for start, stop in pairwise(bounds):
                stop_if_abandoned()
                (binned or packed).add_trees(start, stop, rows, sums)
        if last > n_packed:
            self.add_routed(range(max(first, n_packed), last), np.ascontiguousarray(rows.T), sums)

    def add_routed(self, trees: Iterable[int], columns: Floats, sums: Floats) -> None:
        """Add some trees to `sums` by plain routing, for `columns` of shape (features, rows)."""
        for index in trees:
            tree = self.ensemble.trees[index]
            weight, first_output = float(self._weights[index]), int(self._first_outputs[index])
            add_tree(tree, weight, columns, sums, first_output, new_visits(tree))

    @cached_property
    def _used_features(self) -> list[int]:
        return list(tested_features(self.ensemble.trees).tolist())

    def _rows(self, encoded: Encoded, piece: slice, n_rows: int) -> Floats:
        if isinstance(encoded, np.ndarray):
            return np.require(encoded[piece], np.float64, ("C", "W"))
        rows = np.empty((n_rows, len(encoded)))
        for feature in self._used_features:
            rows[:, feature] = encoded[feature][piece]
        return rows

    @cached_property
    def one_row(self) -> Callable[[Floats], Floats | None] | None:
        """A function that gives the outputs for one row quickly, if every feature is a number.
        It returns None for a missing value that needs a warning, which the usual route gives."""
        ensemble = self.ensemble
        n_outputs = ensemble.schema.n_outputs
        if any(feature.kind is not Kind.NUMBER for feature in ensemble.schema.features):
            return None
        packed = None if self._is_median else self._packed or self._pack()
        if packed is None or len(packed.trees) < len(ensemble.trees):
            return None
        arrays = packed.trees, packed.features, packed.thresholds, packed.slots, packed.children
        arguments = (*arrays, packed.values, ensemble.base, link_code(ensemble))
        size = 3 * len(packed.features) + len(ensemble.base) + BLOCK

        def outputs(row: Floats) -> Floats | None:
            result = np.empty((1, n_outputs))
            return None if predict_row(*arguments, row, np.empty(size), result) else result

        return outputs


def _n_rows(encoded: Encoded) -> int:
    return len(encoded if isinstance(encoded, np.ndarray) else encoded[0])


def weighted_median(values: Floats, weights: Floats) -> Floats:
    """For each row, the least value with at least half of the weight at or below it."""
    order = np.argsort(values, axis=1, kind="stable")
    below = np.cumsum(weights[order], axis=1)
    rows = np.arange(len(values))
    return np.asarray(values[rows, order[rows, (below >= below[:, -1:] * HALF).argmax(axis=1)]])


def _tied_thresholds(ensemble: Ensemble) -> dict[int, Floats]:
    """For each feature, the thresholds whose nearest float32 lies just above them."""
    tests = np.concatenate([tree.tests for tree in ensemble.trees])
    thresholds = tests["threshold"]
    rounded = singles_of(thresholds)
    tests = tests[(least_meant(rounded) <= thresholds) & (thresholds < rounded)]
    return {
        feature: np.unique(tests["threshold"][tests["feature"] == feature])
        for feature in np.unique(tests["feature"]).tolist()
    }


def _is_float32(column: Any) -> bool:
    """A streamed column is left alone: it is the training table's, and is read only in pieces."""
    values = column.stored if isinstance(column, SparseColumn) else column
    return isinstance(values, np.ndarray) and values.dtype == np.float32


def _snapped(column: Any, thresholds: Floats) -> Any:
    if isinstance(column, SparseColumn):
        return replace(column, stored=_snapped(column.stored, thresholds))
    rounded = singles_of(thresholds)
    places = rounded.searchsorted(column).clip(max=len(rounded) - 1)
    return np.where(rounded[places] == column, thresholds[places], column)
