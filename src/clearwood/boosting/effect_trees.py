"""A table of steps by category, or by pair of categories, as an ordinary multiway tree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree, parents_of
from clearwood.runtime.kernel import Floats, Ints
from clearwood.runtime.ranges import starts_of

_MOST_PAIR_LEAVES = 150_000  # in a model; the smallest effects are left out


class Grouping(NamedTuple):
    """The rows by their categories in one or two features. The last group has those with a gap."""

    features: tuple[int, ...]
    codes: Ints  # (features, groups but the last), sorted
    of_row: Ints

    @classmethod
    def of(cls, features: tuple[int, ...], columns: Sequence[Ints]) -> "Grouping":
        """A gap's code is negative."""
        is_known = np.minimum(columns[0], columns[-1]) >= 0
        keys, groups = np.unique((columns[0] << 32 | columns[-1])[is_known], return_inverse=True)
        of_row = np.full(len(is_known), len(keys))
        of_row[is_known] = groups
        return cls(features, np.array([keys >> 32, keys & 0xFFFFFFFF])[: len(features)], of_row)

    @property
    def n_groups(self) -> int:
        return int(self.codes.shape[1]) + 1


def effect_trees(effects: Sequence[tuple[Grouping, Floats]], weight: Floats) -> list[Tree]:
    """A tree for each output of each effect. `weight` is that of the training rows."""
    weights: list[Any] = [
        np.bincount(each.of_row[: len(weight)], weight, each.n_groups) for each, _ in effects
    ]
    sizes = [(steps**2).sum(axis=0) * own for (_, steps), own in zip(effects, weights, strict=True)]
    of_pairs = [size for (each, _), size in zip(effects, sizes, strict=True) if each.features[1:]]
    least = 0.0
    if of_pairs and len(ranked := np.sort(np.concatenate(of_pairs))) > (
        most := _MOST_PAIR_LEAVES // len(effects[0][1])
    ):
        least = ranked[-most - 1]
    trees = []
    for (grouping, steps), own, size in zip(effects, weights, sizes, strict=True):
        if len(kept := np.flatnonzero(size[:-1] > least * (len(grouping.features) > 1))):
            trees += _trees(grouping, steps, own, kept)
    return trees


def _trees(grouping: Grouping, steps: Floats, weights: Floats, kept: Ints) -> list[Tree]:
    """Each split has a branch for each category kept, and a last one for the rest."""
    firsts, owner, counts = np.unique(
        grouping.codes[0, kept], return_inverse=True, return_counts=True
    )
    is_pair = len(grouping.features) > 1
    n_lookups = np.append(
        len(firsts), counts[: len(counts) * is_pair]
    )  # of each split, in node order
    n_splits, first_children = len(n_lookups), 1 + starts_of(n_lookups + 1)
    nodes = np.zeros(1 + (n_lookups + 1).sum(), NODE)
    splits = nodes[:n_splits]
    splits["first_child"], splits["n_children"] = first_children, n_lookups + 1
    splits["first_test"], splits["n_tests"], splits["fallback"] = np.arange(n_splits), 1, n_lookups
    tests, lookups = np.zeros(n_splits, TEST), np.zeros(n_lookups.sum(), LOOKUP)
    tests["feature"], tests["feature"][0] = grouping.features[-1], grouping.features[0]
    tests["first_lookup"], tests["n_lookups"] = starts_of(n_lookups), n_lookups
    lookups["code"] = np.append(firsts, grouping.codes[-1, kept[: len(kept) * is_pair]])
    lookups["branch"] = np.arange(len(lookups)) - np.repeat(starts_of(n_lookups), n_lookups)

    rest, leaves = 1 + len(firsts), 1 + owner
    if is_pair:
        leaves = first_children[1 + owner] + lookups["branch"][len(firsts) :]
    places = np.full(grouping.n_groups, rest)  # the leaf of each group
    if is_pair:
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
