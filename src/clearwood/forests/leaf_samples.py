"""The likely target that each leaf of a regression forest keeps, for quantiles and intervals."""

import math

import numpy as np

from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.origin import Unseen
from clearwood.metrics.scores import spaced
from clearwood.runtime.arithmetic import uniform
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, record, unsigned

_LEAF = record(weight="f8", winner="i8", above="f8", below="f8")
_LEAST_MOVE, _MOST_MOVE = 0.1, 0.5


def draw_samples(n_nodes: int, leaves: Ints, target: Floats, weights: Floats, seed: int) -> Floats:
    """For each leaf, the target of a row drawn by weight, moved part of the way to the next target
    on one side. So the model file gives away no target that a leaf's mean hides."""
    samples = np.empty(n_nodes)
    _draw(leaves, target, weights, seed, np.empty(n_nodes, _LEAF), samples)
    return samples


class SampleSpread:
    """How much the samples vary in the leaves that a row reaches while it is out of bag."""

    def __init__(self, n_rows: int) -> None:
        self._sums = np.zeros((n_rows, 2))  # of the samples and their squares
        self._origin: float | None = None  # Measured from one of them, squares keep their digits.

    def add(self, samples: Floats, rows: Ints, leaves: Ints) -> None:
        if len(samples) and len(rows):
            if self._origin is None:
                self._origin = float(samples[leaves[0]])
            _add_powers(samples, self._origin, rows, leaves, self._sums)

    def unseen(self, dataset: Dataset, predictions: Floats, counts: Floats) -> Unseen | None:
        """`predictions` has the sum for each row over its `counts` trees."""
        if self._origin is None:
            return None
        rows = spaced(dataset, np.flatnonzero(counts > 1))
        n_trees = counts[rows]
        sums, squares = self._sums[rows].T
        variances = (squares - sums**2 / n_trees).clip(0) / (n_trees - 1)
        return Unseen(dataset, rows, predictions[rows] / n_trees[:, None], np.sqrt(variances))


@kernel
def _add_powers(samples: Floats, origin: float, rows: Ints, leaves: Ints, sums: Floats) -> None:
    for position in range(len(rows)):
        sample = samples[unsigned(leaves[position])] - origin
        sums[unsigned(rows[position]), 0] += sample
        sums[unsigned(rows[position]), 1] += sample * sample


@kernel
def _draw(
    leaves: Ints, target: Floats, weights: Floats, seed: int, scratch: Records, samples: Floats
) -> None:
    for node in range(len(samples)):
        leaf = scratch[node]
        leaf.weight, leaf.winner, leaf.above, leaf.below = 0.0, -1, math.inf, math.inf
    # A row displaces the winner with a chance that is its share of the leaf's weight so far.
    for row in range(len(leaves)):
        leaf = scratch[unsigned(leaves[row])]
        leaf.weight += weights[row]
        wins = uniform(seed, row) * leaf.weight <= weights[row]
        leaf.winner += (row - leaf.winner) * wins
    for row in range(len(leaves)):
        leaf = scratch[unsigned(leaves[row])]
        gap = target[row] - target[unsigned(leaf.winner)] if row != leaf.winner else math.inf
        leaf.above = min(leaf.above, gap if gap >= 0 else math.inf)
        leaf.below = min(leaf.below, -gap if gap <= 0 else math.inf)

    for node in range(len(samples)):
        leaf = scratch[node]
        samples[node] = target[max(leaf.winner, 0)] * (leaf.winner >= 0)
        if min(leaf.above, leaf.below) < math.inf:
            is_heads = uniform(seed + 1, node) < 0.5
            goes_up = leaf.below == math.inf or (leaf.above < math.inf and is_heads)
            move = _LEAST_MOVE + (_MOST_MOVE - _LEAST_MOVE) * uniform(seed + 2, node)
            samples[node] += move * (leaf.above if goes_up else -leaf.below)
