"""Monotone constraints on a binary tree that is already grown.

At a split on a constrained feature, no value below the lower branch may pass the middle of the two
branches' values, and none below the higher may fall short of it.
"""

import math

import numpy as np

from clearwood.dataset.schema import Schema
from clearwood.ensemble.tree import Tree, copied, cut
from clearwood.ensemble.winners import likeliest
from clearwood.errors import ClearwoodError
from clearwood.learners.base import Learner, MonotoneLearner
from clearwood.runtime.kernel import Floats, Ints, Records, kernel


def directions_of(learner: Learner, schema: Schema) -> Ints:
    """For each feature: 1 if predictions must not fall with it, -1 if not rise, and else 0."""
    directions = np.zeros(len(schema.features), np.int64)
    if isinstance(learner, MonotoneLearner):
        for position, direction in learner.monotone_directions(schema.inputs).items():
            directions[position] = direction
    if directions.any() and schema.n_outputs > 2:
        raise ClearwoodError("monotonic_cst needs regression, or two classes.")
    return directions


def bounded(tree: Tree, directions: Ints) -> Tree:
    """With its means, or the second class's shares, moved to meet the constraints."""
    if not directions.any():
        return tree
    values = tree.values[:, -1].copy()
    bound_values(tree, values, directions, *np.empty((2, len(values))))
    if tree.values.shape[1] == 1:
        return tree._replace(values=values[:, None])
    shares = np.column_stack([1 - values, values])
    # A node's risk is the weight outside the class that it predicts, and that class may change.
    nodes = copied(tree.nodes)
    has_changed = likeliest(shares) != likeliest(tree.values)
    nodes["risk"][has_changed] = np.maximum(nodes["weight"] - nodes["risk"], 0)[has_changed]
    return tree._replace(nodes=nodes, values=shares)


def without_flattened_splits(tree: Tree, directions: Ints) -> Tree:
    """Cut the subtrees whose leaves the constraints would give one value."""
    if not directions.any():
        return tree
    lowest, highest = np.tile(bounded(tree, directions).values[:, -1], (2, 1))
    _find_ranges(tree.nodes, lowest, highest)
    return cut(tree, lowest == highest)


@kernel
def _find_ranges(nodes: Records, lowest: Floats, highest: Floats) -> None:
    """Replace each split's value by the least and the greatest of its leaves'."""
    for index in range(len(nodes) - 1, -1, -1):
        if nodes[index].n_children:
            first = nodes[index].first_child
            lowest[index] = min(lowest[first], lowest[first + 1])
            highest[index] = max(highest[first], highest[first + 1])


@kernel
def bound_values(
    tree: Tree, values: Floats, directions: Ints, lowest: Floats, highest: Floats
) -> None:
    """`values` has one for each node, and is changed. `lowest` and `highest` are scratch."""
    nodes = tree.nodes
    lowest[0], highest[0] = -math.inf, math.inf
    for index in range(len(nodes)):
        low, high = lowest[index], highest[index]
        values[index] = min(max(values[index], low), high)
        if nodes[index].n_children:
            first = nodes[index].first_child
            lowest[first] = lowest[first + 1] = low
            highest[first] = highest[first + 1] = high
            middle = min(max(values[first] / 2 + values[first + 1] / 2, low), high)
            test = tree.tests[nodes[index].first_test]
            direction = directions[test.feature] * (1 - 2 * test.low_branch)
            if test.threshold == math.inf:  # "is missing" puts no values in order
                direction = 0
            if direction > 0:
                highest[first] = lowest[first + 1] = middle
            elif direction < 0:
                lowest[first] = highest[first + 1] = middle
