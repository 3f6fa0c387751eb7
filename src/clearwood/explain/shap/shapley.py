"""Each feature's contribution to each row's raw prediction, for a whole ensemble."""

import math
from functools import cache

import numpy as np

from clearwood.ensemble.ensemble import Ensemble, Link
from clearwood.ensemble.tree import Tree
from clearwood.explain.shap.lanes import LANES
from clearwood.explain.shap.quadrature import SPLIT, Plan, Walk, add_contributions, list_splits
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.progress import progress
from clearwood.runtime.threads import map_on_threads, stop_if_abandoned, thread_count

_POINTS_PER_WALK = 16  # more take several walks, which bounds the scratch of a very deep tree
_STEPS_PER_CALL = 1 << 22  # a few hundredths of a second, after which Ctrl-C is heard
_CELLS_PER_PIECE = 1 << 15  # of rows and contributions, which then stay in the cache
_LEAST_BLOCKS_PER_PIECE = 16  # fewer would spend their time in calling the kernel
_CACHE_LINE = 64


class Shapley:
    """An ensemble that predicts a median has no sum to explain, so its weighted mean is used."""

    def __init__(self, ensemble: Ensemble) -> None:
        weights = ensemble.weights
        self.base = ensemble.base.copy()
        if ensemble.link is Link.MEDIAN:
            weights = weights / weights.sum()
            self.base = np.zeros(1)
        self._outputs_per_tree = ensemble.outputs_per_tree
        self._plans: list[Plan] = []
        latest = np.full(len(ensemble.schema.features), -1)
        for index, (tree, weight) in enumerate(zip(ensemble.trees, weights, strict=True)):
            self._add_plans(tree, weight, int(ensemble.first_outputs[index]), latest)
        self._steps = sum(plan.steps for plan in self._plans)

    def _add_plans(self, tree: Tree, weight: float, first_output: int, latest: Ints) -> None:
        splits = np.empty(len(tree.nodes) - tree.n_leaves, SPLIT)
        expected = np.zeros(self._outputs_per_tree)
        list_splits(tree, splits, latest, np.empty((len(splits), 2), np.int64), expected)
        self.base[first_output:][: self._outputs_per_tree] += weight * expected
        if not len(splits):
            return
        points, weights = _quadrature(int(splits["n_features"].max()))
        n_levels = int(splits["depth"].max()) + 1
        for start in range(0, len(points), _POINTS_PER_WALK):
            part = slice(start, start + _POINTS_PER_WALK)
            self._plans.append(
                Plan(tree, splits, points[part], weight * weights[part], first_output, n_levels)
            )

    def contributions(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        """(rows, features, outputs) for encoded rows of shape (rows, features)."""
        values = np.empty((*matrix.shape, len(self.base)))
        n_blocks = math.ceil(len(matrix) / LANES)
        n_threads = thread_count(n_jobs, n_blocks * self._steps // 8)
        n_in_cache = _CELLS_PER_PIECE // (LANES * matrix.shape[1] * (1 + len(self.base)))
        n_per_thread = math.ceil(n_blocks / n_threads)
        size = LANES * max(1, min(max(n_in_cache, _LEAST_BLOCKS_PER_PIECE), n_per_thread))
        pieces = [slice(start, start + size) for start in range(0, len(matrix), size)]

        def fill(piece: slice) -> None:
            values[piece] = self._of_piece(matrix[piece])

        with progress("Explaining", len(pieces)) as advance:
            for done, _ in enumerate(map_on_threads(fill, pieces, n_threads), 1):
                advance(done)
        return values

    def _of_piece(self, rows: Floats) -> Floats:
        n_rows, n_features = rows.shape
        padded = np.pad(rows, ((0, -n_rows % LANES), (0, 0)))
        blocks = _vectors(len(padded) // LANES, n_features)
        blocks[:] = padded.reshape(len(blocks), LANES, -1).transpose(0, 2, 1)
        totals = _vectors(len(blocks), n_features, len(self.base))
        walk = self._scratch()
        for plan in self._plans:
            size = max(1, _STEPS_PER_CALL // plan.steps)
            for start in range(0, len(blocks), size):
                stop_if_abandoned()
                part = slice(start, start + size)
                add_contributions(plan, blocks[part], totals[part], walk)
        by_row = totals.transpose(0, 3, 1, 2).reshape(len(padded), n_features, len(self.base))
        return by_row[:n_rows]

    def _scratch(self) -> Walk:
        levels = max((plan.n_levels for plan in self._plans), default=0)
        points = max((plan.n_levels * len(plan.points) for plan in self._plans), default=0)
        sizes = [levels] * 4 + [points] * 2 + [points * self._outputs_per_tree] * 2
        return Walk(np.empty(levels, np.int64), *map(_vectors, sizes))


def _vectors(*shape: int) -> Floats:
    """Zeros of shape (*shape, LANES). A vector that straddles cache lines is slower to load."""
    size = math.prod(shape) * LANES
    room = np.zeros(size + _CACHE_LINE // 8)
    return room[-room.ctypes.data % _CACHE_LINE // 8 :][:size].reshape(*shape, LANES)


@cache
def _quadrature(n_features: int) -> tuple[Floats, Floats]:
    """Points t, and their weights over t * (1 - t), for paths with so many different features.

    n / 2 points are exact. Fewer do for a long path: the integrand's Bernstein coefficients are
    differences of predictions, so m points err by about exp(-2 m² / n) of their range, which for
    m = 5 sqrt(n) is far below rounding.
    """
    n_points = math.ceil(min(n_features / 2, 5 * math.sqrt(n_features)))
    roots, weights = np.polynomial.legendre.leggauss(n_points)
    points = (roots + 1) / 2
    return points, weights / 2 / (points * (1 - points))
