"""Turning nodes into leaves and dropping what can no longer be reached."""

import numpy as np

from clearwood.ensemble.tree import Tree
from clearwood.runtime.kernel import Flags, Records, kernel
from clearwood.runtime.ranges import concatenated_ranges, starts_of


@kernel
def _mark_reachable(nodes: Records, reachable: Flags) -> None:
    reachable[0] = True
    for index in range(len(nodes)):
        if reachable[index]:
            for branch in range(nodes[index].n_children):
                reachable[nodes[index].first_child + branch] = True


def cut(tree: Tree, to_leaf: Flags | None = None) -> Tree:
    """A copy with the flagged nodes as leaves, and tests and lookups packed in node order."""
    nodes = tree.nodes.copy()
    if to_leaf is not None:
        nodes["n_children"][to_leaf] = 0
    kept = np.zeros(len(nodes), np.bool_)
    _mark_reachable(nodes, kept)
    nodes = nodes[kept]
    nodes["first_child"] = (np.cumsum(kept) - 1)[nodes["first_child"]]
    for field in ("gain", "first_child", "n_tests", "fallback"):
        nodes[field][nodes["n_children"] == 0] = 0

    tests = tree.tests[concatenated_ranges(nodes["first_test"], nodes["n_tests"])]
    nodes["first_test"] = starts_of(nodes["n_tests"])
    lookups = tree.lookups[concatenated_ranges(tests["first_lookup"], tests["n_lookups"])]
    tests["first_lookup"] = starts_of(tests["n_lookups"])
    return Tree(nodes, tree.values[kept], tests, lookups)
