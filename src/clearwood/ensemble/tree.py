"""The flat arrays that hold any tree, and cutting them back."""

from typing import NamedTuple

import numpy as np

from clearwood.runtime.kernel import Flags, Floats, Ints, Records, kernel, record
from clearwood.runtime.ranges import concatenated_ranges, starts_of

# A node's children are adjacent and come after it. A leaf has no children and no tests.
NODE = record(
    weight="f8",  # of the training rows that reach the node; zero in an empty branch
    risk="f8",  # their loss were the node a leaf: misclassified weight, or squared error
    gain="f8",  # the weighted fall in impurity when the split was chosen
    first_child="i4",
    n_children="i4",
    first_test="i4",
    n_tests="i4",  # the split, then its surrogates
    fallback="i8",  # the branch taken when no test answers, or SPREAD
)
# A test with lookups is on categories. One without compares a number with the threshold.
TEST = record(
    threshold="f8",
    feature="i4",
    low_branch="i4",  # taken when value <= threshold; only a surrogate's can be 1
    first_lookup="i4",
    n_lookups="i4",
)
# A test's lookups are sorted by code. A category that is not among them gets no answer.
LOOKUP = record(code="i4", branch="i4")

SPREAD = -1  # down every branch, in proportion to training weight


class Tree(NamedTuple):
    nodes: Records
    values: Floats  # (nodes, outputs): class shares, or the mean
    tests: Records
    lookups: Records

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.nodes["n_children"] == 0))


def copied(array: Records) -> Records:
    """NumPy copies records field by field, which is many times slower."""
    return array.view(np.uint8).copy().view(array.dtype)


def on_used_features(tree: Tree) -> tuple[Ints, Tree]:
    """The features that a tree tests, and the tree with its features numbered among those."""
    tests = copied(tree.tests)
    used, tests["feature"] = np.unique(tests["feature"], return_inverse=True)
    return used, tree._replace(tests=tests)


def parents_of(tree: Tree) -> Ints:
    """Each node's parent. The root is given as its own."""
    nodes = tree.nodes
    parents = np.zeros(len(nodes), np.int64)
    children = concatenated_ranges(nodes["first_child"], nodes["n_children"])
    parents[children] = np.repeat(np.arange(len(nodes)), nodes["n_children"])
    return parents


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
