"""The likely target that each leaf of a regression forest keeps, for quantiles."""

import math

import numpy as np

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
