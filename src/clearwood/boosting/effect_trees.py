"""A table of steps by category, or by pair of categories, as an ordinary multiway tree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree, parents_of
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.ranges import starts_of

_MAX_PAIR_LEAVES = 150_000  # in a model; the smallest effects are left out


class Grouping(NamedTuple):
    """The rows by their categories in one or two features. The last group has any missing."""

    features: tuple[int, ...]
    codes: Ints  # (features, groups but the last), sorted
    of_row: Ints

    @classmethod
    def of(cls, features: tuple[int, ...], columns: Sequence[Ints]) -> "Grouping":
        """A missing value's code is negative."""
        is_known = np.minimum(columns[0], columns[-1]) >= 0
        keys, groups = np.unique((columns[0] << 32 | columns[-1])[is_known], return_inverse=True)
        of_row = np.full(len(is_known), len(keys))
        of_row[is_known] = groups
        return cls(features, np.array([keys >> 32, keys & 0xFFFFFFFF])[: len(features)], of_row)

    @property
    def is_pair(self) -> bool:
        return len(self.features) > 1

    @property
    def n_groups(self) -> int:
        return int(self.codes.shape[1]) + 1


def effect_trees(effects: Sequence[tuple[Grouping, Floats]], weight: Floats) -> list[Tree]:
    """A tree for each output of each effect. `weight` is that of the training rows."""
    weights, sizes, pair_sizes = [], [], [np.empty(0)]
    for grouping, steps in effects:
        weights.append(np.bincount(grouping.of_row[: len(weight)], weight, grouping.n_groups))
        sizes.append((steps**2).sum(axis=0) * weights[-1])
        if grouping.is_pair:
            pair_sizes.append(sizes[-1])
    ranked = np.sort(np.concatenate(pair_sizes))[::-1]
    trees = []
    for (grouping, steps), own, size in zip(effects, weights, sizes, strict=True):
        max_kept = _MAX_PAIR_LEAVES // len(steps)
        threshold = ranked[max_kept] if grouping.is_pair and len(ranked) > max_kept else 0.0
        if len(kept := np.flatnonzero(size[:-1] > threshold)):
            trees += _trees(grouping, steps, own, kept)
    return trees


def _trees(grouping: Grouping, steps: Floats, weights: NDArray[Any], kept: Ints) -> list[Tree]:
    """The root tests the first feature, and for a pair its children test the second. Each split has
    a branch for each category kept, and a last one for the rest."""
    firsts, branches, counts = np.unique(
        grouping.codes[0, kept], return_inverse=True, return_counts=True
    )
    n_lookups, codes = np.array([len(firsts)]), firsts  # of all the splits, in node order
    if grouping.is_pair:
        n_lookups, codes = np.append(n_lookups, counts), np.append(codes, grouping.codes[1, kept])
    n_splits = len(n_lookups)
    first_children = 1 + starts_of(n_lookups + 1)
    nodes = np.zeros(1 + (n_lookups + 1).sum(), NODE)
    splits = nodes[:n_splits]
    splits["first_child"], splits["n_children"] = first_children, n_lookups + 1
    splits["first_test"], splits["n_tests"] = np.arange(n_splits), 1
    splits["fallback"] = n_lookups
    tests = np.zeros(n_splits, TEST)
    tests["feature"][0], tests["feature"][1:] = grouping.features[0], grouping.features[-1]
    tests["first_lookup"], tests["n_lookups"] = starts_of(n_lookups), n_lookups
    lookups = np.zeros(len(codes), LOOKUP)
    lookups["code"] = codes
    lookups["branch"] = np.arange(len(codes)) - np.repeat(starts_of(n_lookups), n_lookups)

    rest = 1 + len(firsts)  # the root's last child
    places = np.full(grouping.n_groups, rest)  # the leaf of each group
    leaves = 1 + branches  # of the groups kept
    if grouping.is_pair:
        leaves = first_children[leaves] + lookups["branch"][len(firsts) :]
        position = np.searchsorted(firsts, grouping.codes[0]).clip(max=len(firsts) - 1)
        own_rest = (first_children + n_lookups)[1 + position]
        places[:-1] = np.where(firsts[position] == grouping.codes[0], own_rest, rest)
    places[kept] = leaves
    shape = Tree(nodes, np.empty(0), tests, lookups)
    np.add.at(nodes["weight"], places, weights)
    nodes["weight"] = _summed_upward(shape, nodes["weight"])

    trees = []
    for own in steps:
        values = np.zeros(len(nodes))
        values[leaves], values[rest] = own[kept], own[-1]
        sums = _summed_upward(shape, values * nodes["weight"])
        values[:n_splits] = sums[:n_splits] / splits["weight"]
        trees.append(shape._replace(values=values[:, None]))
    return trees


def _summed_upward(tree: Tree, of_leaves: Floats) -> Floats:
    """Each node's sum over its leaves, in a tree of depth 2 at most."""
    sums = of_leaves + np.bincount(parents_of(tree), of_leaves, len(of_leaves))
    sums[0] = of_leaves.sum()
    return np.asarray(sums, np.float64)
