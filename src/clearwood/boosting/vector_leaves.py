"""One tree a round for many classes, with a step for each class in each leaf.

Its splits are found on a sketch: the classes' gradients, added up with random signs. Rows whose
gradients are alike have alike sketches, and each round draws new signs.
"""

import numpy as np

from clearwood.boosting.histograms.grower import HistogramGrower, unit_for
from clearwood.boosting.histograms.splitting import Objective
from clearwood.boosting.losses.loss import Derivatives
from clearwood.dataset.dataset import Dataset
from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Floats, Ints, Records, kernel, signed, unsigned

_MAX_STEP = 4.0  # A rare class's hessians are tiny, so its Newton step could be huge.


def sketch(derivatives: Derivatives, weight: Floats, seed: int) -> Floats:
    """Each row's sketch and then its weight, so that a tree is a least-squares fit."""
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], len(derivatives.pairs))
    pairs = np.zeros(2 * len(weight))
    _add_signed(derivatives.pairs, signs, pairs)
    pairs[1::2] = weight
    return pairs


def finish_with_vectors(
    grower: HistogramGrower,
    dataset: Dataset,
    derivatives: Derivatives,
    max_abs: list[list[float]],
    objective: Objective,
    learning_rate: float,
    raw: Floats,
) -> Tree:
    """The tree just grown, with each leaf's -G / (H + lambda). They are added to `raw` too."""
    tree, leaves = grower.shape_and_leaves()
    units = np.array([unit_for(each, dataset.n_rows_in_all) for each in np.max(max_abs, axis=0)])
    # As integers, the sums do not depend on the peers. Held-out rows go to a node of their own.
    sums = np.zeros((len(raw), len(tree.nodes) + 1, 2), np.int64)
    nodes = np.where(derivatives.is_held, len(tree.nodes), leaves)
    _sum_by_node(derivatives.pairs, nodes, 1 / units[0], 1 / units[1], sums)
    sums = dataset.peers.sum(sums[:, :-1])
    g, h = sums[..., 0] * units[0], sums[..., 1] * units[1] + objective.reg_lambda
    steps = (-g / np.where(h, h, 1)).clip(-_MAX_STEP, _MAX_STEP)
    _add_by_leaf(steps * learning_rate, leaves, raw)
    values = np.ascontiguousarray(steps.T)
    _average_leaves(tree.nodes, values)
    return tree._replace(values=values)


@kernel
def _add_signed(pairs: Floats, signs: Floats, out: Floats) -> None:
    for output in range(len(pairs)):
        own, sign = pairs[output], signs[output]
        for index in range(len(out)):
            out[index] += sign * own[index]


@kernel
def _sum_by_node(
    pairs: Floats, nodes: Ints, gradient_scale: float, hessian_scale: float, out: Ints
) -> None:
    for output in range(len(pairs)):
        own, sums = pairs[output], out[output]
        for row in range(len(nodes)):
            node = unsigned(nodes[row])
            sums[node, 0] += signed(own[2 * row] * gradient_scale)
            sums[node, 1] += signed(own[2 * row + 1] * hessian_scale)


@kernel
def _add_by_leaf(steps: Floats, leaves: Ints, raw: Floats) -> None:
    for output in range(len(raw)):
        own, scores = steps[output], raw[output]
        for row in range(len(leaves)):
            scores[row] += own[unsigned(leaves[row])]


@kernel
def _average_leaves(nodes: Records, values: Floats) -> None:
    """Give each inner node the mean of its leaves' values."""
    for index in range(len(nodes) - 1, -1, -1):
        if nodes[index].n_children:
            first = nodes[index].first_child
            second_share = nodes[first + 1].weight / nodes[index].weight
            for output in range(values.shape[1]):
                gap = values[first + 1, output] - values[first, output]
                values[index, output] = values[first, output] + second_share * gap
