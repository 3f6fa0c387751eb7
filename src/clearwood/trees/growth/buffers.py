"""A tree being grown, in arrays with room to spare.

Its tests are on codes: a threshold is the code just below the cut, and the code just above it is
kept beside the test.
"""

from typing import Any, NamedTuple

import numpy as np

from clearwood.ensemble.tree import LOOKUP, NODE, TEST, Tree
from clearwood.errors import ClearwoodError
from clearwood.limits import MAX_TREE_BYTES
from clearwood.runtime.kernel import Ints, Records, record, subkernel
from clearwood.trees.growth.partition import enlarged

# The next node to grow, how much of each array is filled, and why the last node stayed a leaf.
_PROGRESS = record(node="i8", n_nodes="i8", n_tests="i8", n_lookups="i8", stop="i8")
_FIRST_LENGTH = 256


class SplitSize(NamedTuple):
    """The most that one split can add to a tree."""

    nodes: int
    tests: int
    lookups: int


class TreeBuffers(NamedTuple):
    tree: Tree
    codes_above: Ints
    progress: Records  # one record, in an array so that kernels can change it
    split_size: SplitSize


def new_buffers(n_outputs: int, split_size: SplitSize) -> TreeBuffers:
    n = _FIRST_LENGTH
    tree = Tree(np.zeros(n, NODE), np.zeros((n, n_outputs)), np.zeros(n, TEST), np.zeros(n, LOOKUP))
    return TreeBuffers(tree, np.zeros(n, np.int64), np.zeros(1, _PROGRESS), split_size)


def with_room_for_split(buffers: TreeBuffers) -> TreeBuffers:
    tree = buffers.tree
    progress = buffers.progress[0]
    n_nodes = progress.n_nodes + buffers.split_size.nodes
    n_tests = progress.n_tests + buffers.split_size.tests
    node_bytes = NODE.itemsize + tree.values[0].nbytes
    if n_nodes * node_bytes + progress.n_lookups * LOOKUP.itemsize > MAX_TREE_BYTES:
        raise ClearwoodError(
            f"The tree would pass the limit of {MAX_TREE_BYTES >> 30} GiB, at {n_nodes:,} nodes. "
            "Set max_depth or min_samples_leaf, or leave out columns with very many categories."
        )
    tree = Tree(
        enlarged(tree.nodes, n_nodes),
        enlarged(tree.values, n_nodes),
        enlarged(tree.tests, n_tests),
        enlarged(tree.lookups, progress.n_lookups + buffers.split_size.lookups),
    )
    return buffers._replace(tree=tree, codes_above=enlarged(buffers.codes_above, n_tests))


@subkernel
def has_room_for_split(buffers: TreeBuffers) -> bool:
    progress = buffers.progress[0]
    return bool(
        progress.n_nodes + buffers.split_size.nodes <= len(buffers.tree.nodes)
        and progress.n_tests + buffers.split_size.tests <= len(buffers.tree.tests)
        and progress.n_lookups + buffers.split_size.lookups <= len(buffers.tree.lookups)
    )


@subkernel
def add_test(buffers: TreeBuffers, node: Any, feature: int, n_lookups: int) -> None:
    """The test's lookups must already be written, after those in use."""
    progress = buffers.progress[0]
    test = buffers.tree.tests[progress.n_tests]
    test.feature = feature
    test.first_lookup, test.n_lookups = progress.n_lookups, n_lookups
    test.threshold = test.low_branch = 0
    if node.n_tests == 0:
        node.first_test = progress.n_tests
    node.n_tests += 1
    progress.n_tests += 1
    progress.n_lookups += n_lookups


@subkernel
def add_threshold_test(
    buffers: TreeBuffers, node: Any, feature: int, code_below: int, code_above: int, low_branch: int
) -> None:
    index = buffers.progress[0].n_tests
    add_test(buffers, node, feature, 0)
    buffers.tree.tests[index].threshold = code_below
    buffers.tree.tests[index].low_branch = low_branch
    buffers.codes_above[index] = code_above
